"""A run's numbers without its text: all that a comparison needs, and all that a baseline file holds."""

import hashlib
import json
from array import array
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt

from localeval.core.errors import InputError
from localeval.core.run import MetricInfo, Run, StoredRow
from localeval.core.serialization import digest, to_json
from localeval.data.fields import readable_part
from localeval.data.writers.output import check_document, write_document
from localeval.stats.arrays import Array
from localeval.store.runs import Store
from localeval.utils.config import read_json, validated
from localeval.workflows.runs.rows import complete_run, stored_fields, stored_record

FORMAT = 2
_IDENTIFYING = ("id", "user_input", "reference", "references", "conversation")
_MIX = np.uint64(0x9E3779B97F4A7C15)  # Any odd number keeps combined hashes distinct.


@dataclass(frozen=True)
class Snapshot:
    """Each array has one item per row. Texts are hashed, and a missing text is 0."""

    name: str
    metrics: dict[str, MetricInfo]
    ids: Array
    questions: Array  # The question, or else the reference.
    contents: Array  # Other text that can identify a row. It is read only if questions repeat or are missing.
    groups: Array  # Copies of one row have the same value.
    distinct: int  # The number of groups if rows that differ only in their id were copies too.
    values: dict[str, Array]  # NaN for no score.
    repeated: bool
    run_id: str | None  # Unknown for a baseline file of format 1.
    finished: str | None
    conversations: Array  # The turns of one conversation have the same value, and other rows have 0.
    run: Run | None = None

    @property
    def label(self) -> str:
        """A name for messages, which tells runs of one name apart."""
        return f"{self.name} ({self.run_id})" if self.run and not self.name.endswith(self.run.id) else self.name

    @property
    def ids_with_questions(self) -> Array:
        return _combined(self.ids, self.questions)

    def is_same_run(self, other: "Snapshot") -> bool:
        return self.run_id is not None and self.run_id == other.run_id


class _Metric(BaseModel):
    signature: dict[str, str] = Field(min_length=1)
    higher_is_better: bool


class _File(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    format: int
    run: str | None = None
    finished: str | None = None
    repeated: bool
    metrics: dict[str, _Metric]
    conversations: list[NonNegativeInt] = []
    rows: list[list[Any]] = Field(min_length=1)


def take_snapshot(store: Store, run: Run) -> Snapshot:
    mapping = {field: path for field, path in run.mapping.items() if field in _IDENTIFYING}
    keys, values = array("Q"), array("d")
    for stored in store.rows(run):
        record = stored_record(stored)
        row = readable_part(record, mapping)
        # Rows with their own ids are copies only if all else is equal. Without ids, the response may differ.
        ignored = run.mapping.get("id" if row.id else "response")
        rest = digest({key: value for key, value in record.values.items() if key != ignored}) if row.user_input else "0"
        keys.extend([_hashed(row.id), _hashed(row.user_input or row.reference), int(rest[:16], 16)])
        keys.append(_hashed(row.conversation))
        scores = (stored.scores[name].value for name in run.metrics)
        values.extend(np.nan if value is None else value for value in scores)
    ids, questions, rests, conversations = np.array(keys, np.uint64).reshape(-1, 4).T
    table = np.array(values).reshape(len(ids), len(run.metrics))
    contents = np.zeros_like(ids)
    if not tells_rows_apart(questions):
        contents[:] = np.fromiter((_content(run, stored) for stored in store.rows(run)), np.uint64)
    elif len(np.unique(questions)) < len(questions):
        contents[:] = np.fromiter((_given_content(run, stored) for stored in store.rows(run)), np.uint64)
    return Snapshot(
        name=run.name or run.id,
        metrics=run.metrics,
        ids=ids,
        questions=questions,
        contents=contents,
        groups=_copy_groups(ids, questions, np.where(ids == 0, rests, 0)),
        distinct=len(np.unique(_copy_groups(ids, questions, rests))),
        values=dict(zip(run.metrics, table.T, strict=True)),
        repeated=run.has_repetitions,
        run_id=run.id,
        finished=store.finished(run),
        conversations=conversations,
        run=run,
    )


def open_snapshot(store: Store, given: str, strict: bool = False) -> Snapshot:
    """The snapshot of a run, or the one in a baseline file."""
    if given.lower().endswith(".json"):
        return _read_baseline(given)
    return take_snapshot(store, complete_run(store, given, strict))


def open_baseline(store: Store, given: str, run: Run | None, strict: bool = False) -> Snapshot:
    """The snapshot to compare a run with. If its own name would stand for itself, it means the run before."""
    if run and given == run.series and store.resolve(given).id == run.id:
        return take_snapshot(store, store.history(run, 2)[0])
    return open_snapshot(store, given, strict)


def tells_rows_apart(questions: Array) -> bool:
    """False if the rows have no question, or all have the same one."""
    return len(np.unique(questions[questions != 0])) >= min(2, len(questions))


def _read_baseline(path: str) -> Snapshot:
    if not Path(path).exists():
        raise InputError(f"There is no baseline {path}. Make one with `localeval gate RUN --save-baseline {path}`.")
    file = validated(_File, read_json(Path(path), "baseline", FORMAT), path)
    rows = file.rows if file.format > 1 else [[*row[:2], "0", *row[2:]] for row in file.rows]
    try:
        ids, questions, contents = (np.array([int(row[index], 16) for row in rows], np.uint64) for index in range(3))
        table = np.array([row[3:] for row in rows], float).reshape(len(rows), len(file.metrics))
        conversations = np.array(file.conversations or [0] * len(rows), np.uint64).reshape(len(rows))
    except (ValueError, TypeError, LookupError, OverflowError):
        raise InputError(f"{path}: its rows are damaged. Restore the file, or save the baseline again.") from None
    return Snapshot(
        name=path,
        metrics={name: MetricInfo(name, one.signature, one.higher_is_better) for name, one in file.metrics.items()},
        ids=ids,
        questions=questions,
        contents=contents,
        groups=(groups := _copy_groups(ids, questions, np.zeros_like(ids))),
        distinct=len(np.unique(groups)),
        values=dict(zip(file.metrics, table.T, strict=True)),
        repeated=file.repeated,
        run_id=file.run,
        finished=file.finished,
        conversations=conversations,
    )


def check_baseline_path(path: Path) -> None:
    check_document(path, [".json"], option="--save-baseline")
    if path.resolve().exists():
        read_json(path.resolve(), "baseline", FORMAT)  # Only a baseline may be overwritten.


def save_baseline(snapshot: Snapshot, path: Path) -> None:
    """Writes one row per line, so that diffs are readable."""
    metrics = {
        name: {"signature": info.signature, "higher_is_better": info.higher_is_better}
        for name, info in snapshot.metrics.items()
    }
    about = {"run": snapshot.run_id, "finished": snapshot.finished, "repeated": snapshot.repeated, "metrics": metrics}
    head = json.dumps({"kind": "baseline", "format": FORMAT, **about}, indent=1)
    columns = (snapshot.ids, snapshot.questions, snapshot.contents, *snapshot.values.values())
    rows = (
        json.dumps([*(f"{key:x}" for key in row[:3]), *(None if np.isnan(one) else float(one) for one in row[3:])])
        for row in zip(*columns, strict=True)
    )
    numbers: dict[int, int] = {0: 0}
    turns = [numbers.setdefault(one, len(numbers)) for one in snapshot.conversations.tolist()]
    head = head[:-2] + f',\n "conversations": {json.dumps(turns)}' * any(turns)
    write_document(head + ',\n "rows": [\n' + ",\n".join(rows) + "\n]}\n", path)


def _given_content(run: Run, stored: StoredRow) -> int:
    """The hash of what the dataset gives besides the question. Baseline files hold it, so it must not change."""
    record = stored_record(stored)
    if run.from_experiment:
        return _hashed(to_json(record.values.get("inputs")))
    row = readable_part(record, run.mapping)
    return _hashed(row.user_input and row.reference)  # With no question, the reference is in the question's place.


def _content(run: Run, stored: StoredRow) -> int:
    """The same, or else the hash of what the system produced, which often stays the same between runs."""
    row = stored_fields(run, stored)
    return _given_content(run, stored) or _hashed(" ".join(row.retrieved_contexts or ()) or row.response)


def _combined(ids: Array, questions: Array) -> Array:
    return np.where(ids == 0, ids, ids * _MIX + questions)


def _copy_groups(ids: Array, questions: Array, rests: Array) -> Array:
    """Groups rows that share an id and a question, and rows whose other columns are equal."""
    _, index, counts = np.unique(ids, return_inverse=True, return_counts=True)
    alone = np.arange(len(ids), dtype=np.uint64)
    return np.where((ids != 0) & (counts[index] > 1), _combined(ids, questions), np.where(rests == 0, alone, rests))


def _hashed(text: str | None) -> int:
    """It keeps case, since it must tell rows apart. Baseline files hold these hashes, so it must never change."""
    plain = " ".join((text or "").split())
    return int.from_bytes(hashlib.sha256(plain.encode()).digest()[:8]) if plain else 0
