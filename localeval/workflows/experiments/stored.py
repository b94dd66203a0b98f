"""An experiment's rows in the store. Every planned call has a row, whether or not the app got to it."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from localeval.core.errors import InputError
from localeval.core.run import Run, StoredRow
from localeval.store.datasets import Example
from localeval.store.runs import Store
from localeval.workflows.experiments.attempts import Attempt

_BATCH_ROWS = 1000
_BATCH_CHARACTERS = 4_000_000


def save_in_batches(store: Store, run: Run, rows: Iterable[StoredRow]) -> None:
    batch: list[StoredRow] = []
    size = 0
    for row in rows:
        batch.append(row)
        size += len(row.input)
        if len(batch) >= _BATCH_ROWS or size >= _BATCH_CHARACTERS:
            store.save_rows(run, batch)
            batch, size = [], 0
    store.save_rows(run, batch)


def stored_attempts(store: Store, run: Run) -> Iterator[Attempt]:
    return (Attempt.from_stored(row.position, json.loads(row.input)) for row in store.rows(run))


def planned_attempts(examples: Sequence[Example], repetitions: int) -> Iterator[Attempt]:
    for position in range(len(examples) * repetitions):
        repetition, index = divmod(position, len(examples))
        yield Attempt.not_run(position, examples[index], repetition + 1)


def check_rescorable(store: Store, run: Run) -> None:
    if run.experiment is None and not run.from_experiment:
        raise InputError(f"Run {run.id} is no experiment. Score its rows again with evaluate('run:{run.id}', ...).")
    if store.count_rows(run) < (run.experiment or {}).get("calls", 1):
        raise InputError(f"Run {run.id} stopped before its rows were stored. Repeat the call that started it.")


def with_missing_rows(store: Store, run: Run, examples: Sequence[Example], repetitions: int) -> Iterator[Attempt]:
    """The rows of a run that `may_lack_rows`, given what it was meant to run. A mismatch is refused at once."""
    positions = {(one.example.id, one.repetition): one.position for one in stored_attempts(store, run)}
    ids = {example.id for example in examples}
    for example_id, repetition in positions:
        if example_id not in ids or repetition > repetitions:
            raise InputError(
                f"Run {run.id} has a row for example {example_id}, repetition {repetition}, which this call lacks. "
                "Give the data= and num_repetitions= of its original call."
            )

    def attempt_at(planned: Attempt) -> Attempt:
        if (position := positions.get((planned.example.id, planned.repetition))) is None:
            return planned
        return replace(Attempt.from_stored(0, json.loads(store.row(run, position).input)), position=planned.position)

    return map(attempt_at, planned_attempts(examples, repetitions))
