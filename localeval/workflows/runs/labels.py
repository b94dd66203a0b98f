"""Finds the stored labels of rows, by their text."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from localeval.core.conversation import lines_of
from localeval.core.row import Row
from localeval.core.run import Run, StoredRow
from localeval.core.serialization import digest, to_json
from localeval.report.plain_words import label_question
from localeval.store.labels import Label, LabelStore
from localeval.store.runs import Store
from localeval.utils.paths import home_path
from localeval.workflows.runs.rows import stored_fields


def row_key(row: Row, otherwise: object = None) -> str:
    """Labels are stored under this, so what goes into it must stay as it is."""
    said = [lines_of(row.history or ()), [one for one in lines_of(row.messages or ()) if one[0] == "call"]]
    texts = [row.user_input, row.response, row.references, row.retrieved_contexts, row.retrieved_context_ids, *said]
    return digest(texts if any(texts) else otherwise)[:24]


def stored_key(run: Run, stored: StoredRow) -> str:
    fields = replace(run, mapping={name: path for name, path in run.mapping.items() if name != "id"})
    return row_key(stored_fields(fields, stored), json.loads(stored.input))


def all_labels(metric: str | None = None) -> list[Label]:
    """With a metric, those of all the metrics that put the same question to a labeller."""
    with LabelStore(home_path()) as store:
        return store.find(label_question(metric)[1] if metric else None)


@dataclass(frozen=True)
class RowLabels:
    """Each person's last word on the rows that have one."""

    votes: dict[int, list[int]]  # By position.
    at_random: set[int]

    @classmethod
    def of(cls, labels: Sequence[Label], keys: Iterable[tuple[int, str]]) -> "RowLabels":
        """One label is for one row, however many others have the same text."""
        latest: dict[str, dict[str, Label]] = defaultdict(dict)
        for label in labels:
            if not label.statement:
                latest[label.row_key][label.labeller] = label
        votes, at_random = {}, set()
        for position, key in keys if latest else ():
            own = latest.pop(key, {}).values()
            if given := [label.passed for label in own if label.passed is not None]:
                votes[position] = given
                at_random |= {position for label in own if label.drawn == "random"}
        return cls(votes, at_random)


def majority(votes: Sequence[int]) -> bool | None:
    return None if 2 * sum(votes) == len(votes) else 2 * sum(votes) > len(votes)


def erase_labels(store: Store, run: Run) -> None:
    if keys := {label.row_key for label in all_labels()}:
        own = keys.intersection(stored_key(run, stored) for stored in store.rows(run))
        with LabelStore(store.home) as labels:
            labels.erase(own)


def label_columns(store: Store, run: Run, no_text: bool) -> tuple[list[str], Callable[[int], dict[str, Any]]]:
    """For each metric that has labels, people's verdict and all that they gave. The function takes a position."""
    by_key: dict[str, list[Label]] = defaultdict(list)
    for label in all_labels():
        by_key[label.row_key].append(label)
    cells: dict[int, dict[str, Any]] = defaultdict(dict)
    for stored in store.rows(run) if by_key else ():
        given = by_key.get(stored_key(run, stored), ())
        for name, info in run.metrics.items() if given else ():
            if own := [label for label in given if label.metric in label_question(info.metric)[1]]:
                votes = RowLabels.of(own, [(0, own[0].row_key)]).votes.get(0, [])
                listed = [_exported(label, no_text) for label in own if not (no_text and label.statement)]
                cells[stored.position] |= {f"{name}_label": majority(votes), f"{name}_labels": listed}
    names = [*dict.fromkeys(name for own in cells.values() for name in own)]
    return names, lambda position: dict.fromkeys(names) | cells.get(position, {})


def with_cells(stored: StoredRow, cells: dict[str, Any]) -> StoredRow:
    """They go into the text as it is, since reading and writing it would respell its numbers."""
    if not cells:
        return stored
    return replace(stored, input=f"{stored.input[:-1]}{', ' * (stored.input != '{}')}{to_json(cells)[1:]}")


def _exported(label: Label, no_text: bool) -> dict[str, Any]:
    texts = {"labeller": label.labeller, "note": label.note or None, "statement": label.statement or None}
    passed = None if label.passed is None else bool(label.passed)
    return {"label": passed, "drawn": label.drawn, "created": label.created, **({} if no_text else texts)}
