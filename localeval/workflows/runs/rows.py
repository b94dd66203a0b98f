"""A stored run's rows, read as input again."""

import json
import logging
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from localeval.core.errors import InputError, LocalevalError
from localeval.core.row import FIELDS, LENIENT, Row
from localeval.core.run import NOT_RUN, Run, StoredRow
from localeval.core.serialization import to_json
from localeval.data.fields import readable_part
from localeval.data.readers.json_stream import decoder
from localeval.data.records import Record, Source
from localeval.store.labels import LabelStore
from localeval.store.runs import Store
from localeval.utils.paths import home_path
from localeval.workflows.runs.turns import drawn_turns

logger = logging.getLogger(__name__)


def complete_run(store: Store, id_or_name: str, strict: bool = False) -> Run:
    run = store.find(id_or_name, strict)
    if not run.summary and run.experiment is not None:
        raise InputError(
            f"Experiment {run.id} is unfinished. Repeat its call to resume it, or score the outputs that it has with "
            f'client.evaluate("{run.id}", evaluators=[...]), where the missing ones count as failed.'
        )
    if not run.summary:
        raise InputError(f"Run {run.id} is unfinished. Run its command again to finish it.")
    if may_lack_rows(store, run):
        logger.warning(
            'Run %s scored an interrupted experiment, and may lack rows. client.evaluate("%s", ...) counts them.',
            *[run.id] * 2,
        )
    return run


def named_run(data: object) -> Run | None:
    """The run that a command's data names, unless a file has that name."""
    if not isinstance(data, str) or os.path.exists(data):  # noqa: PTH110
        return None
    with Store(home_path()) as store:
        is_known = any(data in (run.id, run.name, run.series) for run in store.runs())
        return complete_run(store, data) if is_known else None


def labelled_metric(run: Run, asked: object) -> str:
    """The one of a run's metrics that is asked for, or else its only one, or else the only one with labels."""
    with LabelStore(home_path()) as store:
        labels = store.find()
    labelled = {one.metric for one in labels if one.run == run.id} or {one.metric for one in labels}
    names = [*run.metrics]
    found = [name for name in names if name == asked] if asked else names
    found = found if len(found) < 2 else [name for name in names if run.metrics[name].metric in labelled]
    if len(found) != 1:
        raise InputError(f"Pick one of the metrics of run {run.id} with -m: {', '.join(names)}.")
    return found[0]


def note_start(name: str | None) -> None:
    """Comes before all that can be refused, so that a gate on the name cannot pass on the run before a failed one."""
    if name and isinstance(name, str):
        with suppress(LocalevalError), Store(home_path()) as store:  # The run itself reports a store that is unusable.
            store.note_start(name)


def may_lack_rows(store: Store, run: Run) -> bool:
    """Earlier versions stored a row only after its call, and the column mapping only after the last call."""
    about = run.experiment
    if about is None or "calls" in about:
        return False
    if not run.summary and not run.mapping:
        return True
    return any(one.id == about.get("outputs_of") and may_lack_rows(store, one) for one in store.runs())


def stored_record(stored: StoredRow) -> Record:
    return Record(decoder.decode(stored.input), "row", stored.position + 1, flat=stored.flat)


def stored_fields(run: Run, stored: StoredRow) -> Row:
    return readable_part(stored_record(stored), run.mapping)


def describe_row(run: Run, stored: StoredRow) -> dict[str, Any]:
    scores = {
        name: {"value": score.value, "status": score.status, "details": json.loads(score.details)}
        for name in run.metrics
        if (score := stored.scores.get(name))
    }
    row = stored_fields(run, stored)
    fields = {name: getattr(row, name) for name in (*FIELDS, "unanswerable") if name not in LENIENT}
    more: dict[str, Any] = {"turns": drawn_turns(row), "conversation": row.conversation}
    more |= {name: getattr(row, name) for name in ("retrieved_context_ids", "reference_context_ids")}
    more["expected_calls"] = [f"{call.name} {to_json(call.args)}" for call in row.reference_tool_calls or ()]
    fields |= {name: value for name, value in more.items() if value}
    return {"row": stored.position + 1, **fields, "diagnosis": stored.diagnosis, "scores": scores}


def stored_source(run: Run) -> tuple[Source, dict[str, str]]:
    """The rows, and the column map that the run had."""

    def records() -> Iterator[Record]:
        with Store(home_path()) as store:
            for record in map(stored_record, store.rows(run)):
                if run.from_experiment and record.values.get("error"):
                    record.unmatched = target_failure(record.values["error"])
                yield record

    source = Source(f"run {run.id}", records(), lambda: (run.summary or {}).get("rows"), [*map(Path, run.input_paths)])
    present = {field: path for field, path in run.mapping.items() if {path, path.partition(".")[0]} & {*run.columns}}
    return source, present


def target_failure(error: str) -> str:
    return "the experiment stopped before this call" if error == NOT_RUN else f"the target raised {error}"
