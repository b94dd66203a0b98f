"""The queues of rows to label, the saving of a label, and how far the judge agrees so far."""

import threading
import time
from collections.abc import Iterator
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, Field, StringConstraints

from localeval.core.errors import InputError
from localeval.core.run import Run, StoredRow
from localeval.report.plain_words import label_question
from localeval.stats.agreement import kappa
from localeval.stats.prediction_powered import pass_rate
from localeval.store.labels import Drawn, Label, LabelStore
from localeval.store.search import RowSearch
from localeval.workflows.comparison.report import shown_row
from localeval.workflows.runs.labels import (
    all_labels,
    majority,
    random_order,
    random_sample,
    stored_key,
    votes_by_position,
)
from localeval.workflows.runs.manage import check_metric
from localeval.workflows.viewer.rows import remembered, with_labels, with_status

Labeller = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=80)]

_HIDDEN = ("scores", "diagnosis", "trace", "id")
_HELD_SECONDS = 300
_FEWEST_FOR_FIGURES = 10

_choosing = threading.Lock()
_held: dict[tuple[str, str, str], tuple[int, float]] = {}  # The row that each labeller has open, and since when.


class QueueQuery(BaseModel):
    metric: str
    queue: Literal["random", "doubtful"] = "random"
    labeller: Labeller


class Renaming(BaseModel):
    guest: str = Field(pattern=r"^guest-\w{1,8}$")
    labeller: Labeller


class GivenLabel(BaseModel):
    row: int = Field(ge=1, le=10**12)
    metric: str
    labeller: Labeller
    passed: bool | None = None
    note: str = Field("", max_length=2000)
    statement: str = Field("", max_length=10_000)
    drawn: Drawn = "chosen"
    remove: bool = False


def next_row(store: RowSearch, run: Run, query: QueueQuery) -> dict[str, Any]:
    with _choosing:
        return _next_row(store, run, query)


def _next_row(store: RowSearch, run: Run, query: QueueQuery) -> dict[str, Any]:
    """First the rows that nobody has labelled or has open, and then the others, for a second opinion."""
    check_metric(run, query.metric)
    labels = [one for one in all_labels(run.metrics[query.metric].metric) if not one.statement]
    mine, taken = {one.row_key for one in labels if one.labeller == query.labeller}, {one.row_key for one in labels}
    own = (run.id, query.metric, query.labeller)
    busy = {
        position
        for key, (position, since) in [*_held.items()]
        if key[:2] == own[:2] and key != own and time.monotonic() - since < _HELD_SECONDS
    }
    chosen = None
    for position in _queue(store, run, query):
        key = stored_key(run, store.row(run, position))
        if key not in mine and (chosen is None or (key not in taken and position not in busy)):
            chosen = position
            if key not in taken and position not in busy:
                break
    if chosen is None:
        return {"row": None}
    _held[own] = chosen, time.monotonic()
    return {
        "row": {
            key: value for key, value in shown_row(store, run, chosen, False, whole=True).items() if key not in _HIDDEN
        }
    }


def save_label(store: RowSearch, run: Run, given: GivenLabel) -> dict[str, Any]:
    """The row again, now with its verdict and everyone's labels."""
    check_metric(run, given.metric)
    position = given.row - 1
    if (stored := next(store.rows(run, position), None)) is None or stored.position != position:
        raise InputError(f"The run has no row {given.row}.")
    identity = (stored_key(run, stored), run.metrics[given.metric].metric, given.statement, given.labeller)
    with LabelStore(store.home) as labels:
        earlier = [
            one for one in labels.find([identity[1]], [identity[0]]) if (one.statement, one.labeller) == identity[2:]
        ]
        if given.remove:
            labels.remove(*identity)
        else:
            labels.put(Label(*identity, given.passed, given.note, given.drawn, run.id, position))
    [row] = with_labels(store, run, [position])
    verdict = _verdict(store, run, given.metric, stored)
    said = "It has no verdict from the judge." if verdict is None else f"The judge said {'yes' if verdict else 'no'}."
    answer = {True: "You said yes.", False: "You said no.", None: "You could not tell."}[given.passed]
    return row | {
        "scores": {name: score for name, score in row.get("scores", {}).items() if name == given.metric},
        "comparison": f"{answer} {said}",
        "replaced": next(({key: getattr(one, key) for key in ("passed", "note", "drawn")} for one in earlier), None),
    }


def agreement(store: RowSearch, run: Run, query: QueueQuery) -> dict[str, Any]:
    check_metric(run, query.metric)
    labels = all_labels(run.metrics[query.metric].metric)
    votes = votes_by_position(labels, _places(store, run, labels))
    people = {place: label for place, own in votes.items() if (label := majority(own)) is not None}
    judge = {place: _verdict(store, run, query.metric, store.row(run, place)) for place in people}
    pairs = np.array([(people[place], one) for place, one in judge.items() if one is not None], float).reshape(-1, 2)
    agreed, lenient = int((pairs[:, 0] == pairs[:, 1]).sum()), int((pairs[:, 0] < pairs[:, 1]).sum())
    if len(pairs):
        strict = len(pairs) - agreed - lenient
        lines = [f"The judge agrees with {agreed} of {len(pairs)} labels."]
        lines.append(f"It passed {lenient} that people failed, and failed {strict} that they passed.")
    elif votes:
        lines = [f"Labelled rows: {len(votes)}. None has a pass or a fail from the judge to set beside its label."]
    else:
        lines = ["No row is labelled yet."]
    if len(pairs) >= _FEWEST_FOR_FIGURES and len({*pairs[:, 0]}) > 1:
        [value] = kappa(pairs[:, 0], pairs[:, 1], np.ones((1, len(pairs))))
        lines.append(f"Kappa is {value:.2f}, where 0 is chance and 1 is full agreement.")
    return {"labelled": len(pairs), "agreed": agreed, "lines": [*lines, _pass_rate(store, run, query.metric, labels)]}


def rename_guest(store: LabelStore, given: Renaming) -> dict[str, Any]:
    store.rename(given.guest, given.labeller)
    return {}


def _pass_rate(store: RowSearch, run: Run, metric: str, labels: list[Label]) -> str:
    sample, middle = random_sample(store, run, labels), _middle(store, run, metric)
    if not run.summary or len(sample) < _FEWEST_FOR_FIGURES:
        return f"With {_FEWEST_FOR_FIGURES} random rows, this also tells how many of all rows people would pass."
    if len(sample) == run.summary["rows"]:
        return f"People pass {np.mean([*sample.values()]):.0%} of all rows."
    passes, aside = np.full(run.summary["rows"], 0.5), ""
    if middle is not None and len(scored := with_status(store, run, metric, "scored")):
        passes[scored] = 1
        passes[remembered(store, run, (metric, "failing", None), lambda: store.worse_than(run, metric, middle))] = 0
        aside = f" The judge passes {passes[scored].mean():.0%} of those that it scored."
    labelled = np.array([*sample.values()], float)
    rate, (low, high) = pass_rate(labelled, passes[[*sample]], np.delete(passes, [*sample]))
    return f"Going by {len(sample)} random rows, people would pass {rate:.0%} (from {low:.0%} to {high:.0%}).{aside}"


def question_for(run: Run, metric: str) -> str:
    check_metric(run, metric)
    return label_question(run.metrics[metric].metric)[0]


def _queue(store: RowSearch, run: Run, query: QueueQuery) -> Iterator[int]:
    if query.queue == "doubtful":
        order = remembered(store, run, (query.metric, "doubt", None), lambda: store.most_doubtful(run, query.metric))
    else:
        every = store.every(run)
        order = remembered(store, run, None, lambda: every[random_order(run, len(every))])
    return map(int, order)


def _places(store: RowSearch, run: Run, labels: list[Label]) -> Iterator[tuple[int, str]]:
    """Labels from other runs are found by reading every row, once."""
    yield from ((one.position, one.row_key) for one in labels if one.run == run.id)
    if others := [one.row_key for one in labels if one.run != run.id]:
        keys = remembered(store, run, 0, lambda: np.array([stored_key(run, row) for row in store.rows(run)], "S24"))
        places = store.every(run)
        for index in np.flatnonzero(np.isin(keys, np.array(others, "S24"))):
            yield int(places[index]), keys[index].decode()


def _middle(store: RowSearch, run: Run, metric: str) -> float | None:
    """A score passes from the middle of its range. Of scores on an unknown scale, none is said to pass."""
    if bounds := run.metrics[metric].bounds:
        return sum(bounds) / 2
    low, high = store.extent(run, metric) or (0, 1)
    return 0.5 if low >= 0 and high <= 1 else None


def _verdict(store: RowSearch, run: Run, metric: str, stored: StoredRow) -> bool | None:
    if (
        not (score := stored.scores.get(metric))
        or score.value is None
        or (middle := _middle(store, run, metric)) is None
    ):
        return None
    return score.value >= middle if run.metrics[metric].higher_is_better else score.value <= middle
