"""One page of a run's rows, as the table asks for it."""

from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache, partial
from typing import Any, Literal, TypeVar

import numpy as np
from pydantic import BaseModel, Field

from localeval.core.run import Run
from localeval.report.plain_words import label_question
from localeval.scoring.diagnosis import LOW
from localeval.store.labels import LabelStore
from localeval.store.search import Positions, RowSearch
from localeval.workflows.comparison.report import shown_row
from localeval.workflows.runs.labels import stored_key

Found = TypeVar("Found")

PAGE_ROWS = 50
_MOST_WORDS = 20


class RowQuery(BaseModel):
    q: str = Field("", max_length=500)
    metric: str = ""
    filter: str = "all"
    sort: str = ""
    down: Literal["", "1"] = ""
    page: int = Field(0, ge=0, le=10**9)


def remembered(store: RowSearch, run: Run, key: Hashable, find: Callable[[], Found]) -> Found:
    """A complete run never changes, so what was found in it is kept."""
    slot: list[Found] = _slot(store.home, run.id, key) if run.summary else []
    if not slot:
        slot.append(find())
    return slot[0]


@lru_cache(maxsize=48)
def _slot(*key: Hashable) -> list[Any]:
    return []


def find_rows(store: RowSearch, run: Run, query: RowQuery) -> dict[str, Any]:
    order = store.every(run)
    size = int(order[-1]) + 1 if len(order) else 0
    if query.sort in run.metrics:
        scored = with_status(store, run, query.sort, "scored")
        order = np.r_[scored[:: -1 if query.down else 1], order[~_marked([scored], size)[order]]]
        order = order[order < size]
    elif query.down:
        order = order[::-1]
    if query.filter != "all":
        names = [query.metric] if query.metric in run.metrics else [*run.metrics]
        order = order[_marked(_filtered(store, run, query.filter, names), size)[order]]
    if words := tuple(query.q.replace("\0", " ").split()[:_MOST_WORDS]):
        order = order[_marked([remembered(store, run, words, lambda: store.holding_words(run, words))], size)[order]]
    first = query.page * PAGE_ROWS
    return {"total": len(order), "rows": with_labels(store, run, order[first : first + PAGE_ROWS].tolist())}


def with_labels(store: RowSearch, run: Run, positions: Sequence[int]) -> list[dict[str, Any]]:
    keys = [stored_key(run, store.row(run, position)) for position in positions]
    with LabelStore(store.home) as labels:
        given = labels.find(row_keys=keys)

    def of(key: str) -> dict[str, Any]:
        own = [vars(label) for label in given if label.row_key == key]
        alike = {name: label_question(info.metric)[1] for name, info in run.metrics.items()}
        return {name: [label for label in own if label["metric"] in alike[name]] for name in alike}

    return [shown_row(store, run, one, False) | {"labels": of(key)} for one, key in zip(positions, keys, strict=True)]


def with_status(store: RowSearch, run: Run, metric: str, status: str) -> Positions:
    return remembered(store, run, (metric, status, None), lambda: store.with_status(run, metric, status))


def _filtered(store: RowSearch, run: Run, kind: str, names: Sequence[str]) -> list[Positions]:
    if kind in ("failed", "skipped"):
        raised = [store.with_error(run)] if kind == "failed" and run.from_experiment else []
        return [*raised, *(with_status(store, run, name, kind) for name in names)]
    if kind != "low":
        return [remembered(store, run, kind, lambda: store.with_diagnosis(run, kind))]

    def low(name: str) -> Positions:
        info = run.metrics[name]
        worst, best = (info.bounds or ())[:: 1 if info.higher_is_better else -1]
        return store.worse_than(run, name, round(worst + LOW * (best - worst), 12))

    return [
        remembered(store, run, (name, kind, None), partial(low, name)) for name in names if run.metrics[name].bounds
    ]


def _marked(groups: Sequence[Positions], size: int) -> Any:
    marks = np.zeros(size, bool)
    for positions in groups:
        marks[positions[positions < size]] = True  # An unfinished run may have gained rows meanwhile.
    return marks
