"""Finds the stored labels of rows, by their text."""

import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from localeval.core.conversation import calls_in, lines_of
from localeval.core.row import Row
from localeval.core.run import Run, StoredRow
from localeval.core.serialization import digest, to_json
from localeval.report.plain_words import label_question
from localeval.store.labels import Label, LabelStore
from localeval.store.runs import Store
from localeval.utils.paths import home_path
from localeval.workflows.runs.rows import stored_fields, stored_record


def row_key(row: Row, values: Mapping[str, Any]) -> str:
    """Labels are stored under this, so what goes into it must stay as it is."""
    calls = [one for one in lines_of(row.messages or ()) if one[0] != "user"] if calls_in(row.messages or ()) else []
    given = [row.response, row.retrieved_contexts, row.retrieved_context_ids, calls]
    expected = [
        row.references,
        row.reference_context_ids,
        [(one.name, one.args) for one in row.reference_tool_calls or ()],
    ]
    # What a metric of the user's own has judged may lie in any other column.
    is_call = {"call_id", "inputs", "outputs"} <= values.keys()
    rest = [values["inputs"], values["outputs"]] if is_call else None if any(given) else values
    return digest(
        [row.user_input, lines_of(row.history or ()), given, expected, rest if row.response is None else None]
    )[:24]


def stored_key(run: Run, stored: StoredRow) -> str:
    return row_key(stored_fields(run, stored), stored_record(stored).values)


def all_labels(metric: str | None = None) -> list[Label]:
    """With a metric, those of all the metrics that put the same question to a labeller."""
    with LabelStore(home_path()) as store:
        return store.find(label_question(metric)[1] if metric else None)


def votes_by_key(labels: Iterable[Label]) -> dict[str, list[int]]:
    """Each person's last word on each row. It is empty for a row of which nobody could tell."""
    latest: dict[str, dict[str, int | None]] = defaultdict(dict)
    for label in labels:
        if not label.statement:
            latest[label.row_key][label.labeller] = label.passed
    return {key: [one for one in own.values() if one is not None] for key, own in latest.items()}


def votes_by_position(labels: Iterable[Label], keys: Iterable[tuple[int, str]]) -> dict[int, list[int]]:
    """One label is for one row, however many others have the same text."""
    left = votes_by_key(labels)
    return {position: votes for position, key in (keys if left else ()) if (votes := left.pop(key, None))}


def random_order(run: Run, rows: int) -> Any:
    """The order in which all labellers get a run's random rows."""
    import numpy as np

    return np.random.default_rng(zlib.crc32(run.id.encode())).permutation(rows)


def random_sample(store: Store, run: Run, labels: Iterable[Label]) -> dict[int, bool]:
    """People's verdicts on the start of the random order, as far as no row lacks a label.

    It does not matter how those came by their labels. But labels elsewhere are no fair sample: they may be on doubtful
    rows, or on just those rows that have not changed since an earlier run.
    """
    votes, sample = votes_by_key(labels), {}
    for position in map(int, random_order(run, run.summary["rows"]) if run.summary and votes else ()):
        if (own := votes.get(stored_key(run, store.row(run, position)))) is None:
            break
        if (verdict := majority(own)) is not None:
            sample[position] = verdict
    return sample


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
    free = {name: name for name in run.metrics}
    for name in free:
        while {f"{free[name]}_label", f"{free[name]}_labels"} & {*run.columns, *run.metrics}:
            free[name] = f"viewer_{free[name]}"
    cells: dict[int, dict[str, Any]] = defaultdict(dict)
    for stored in store.rows(run) if by_key else ():
        given = by_key.get(stored_key(run, stored), ())
        for name, info in run.metrics.items() if given else ():
            if own := [label for label in given if label.metric in label_question(info.metric)[1]]:
                votes = votes_by_key(own).get(own[0].row_key, [])
                listed = [_exported(label, no_text) for label in own if not (no_text and label.statement)]
                cells[stored.position] |= {f"{free[name]}_label": majority(votes), f"{free[name]}_labels": listed}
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
