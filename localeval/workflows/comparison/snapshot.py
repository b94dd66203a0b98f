"""A run's numbers without its text: all that a comparison needs, and all that a baseline file holds."""

import hashlib
import json
from array import array
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from localeval.core.errors import InputError
from localeval.core.run import MetricInfo, Run
from localeval.data.fields import readable_part
from localeval.data.writers.output import check_document, write_document
from localeval.stats.arrays import Array
from localeval.store.runs import Store
from localeval.utils.config import read_json, validated
from localeval.workflows.runs.rows import complete_run, stored_record

FORMAT = 1


@dataclass(frozen=True)
class Snapshot:
    name: str
    metrics: dict[str, MetricInfo]
    ids: Array  # Hashes, with 0 for none.
    questions: Array
    values: dict[str, Array]  # NaN for no score.
    repeated: bool
    run: Run | None = None


class _Metric(BaseModel):
    signature: dict[str, str] = Field(min_length=1)
    higher_is_better: bool


class _File(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    format: int
    repeated: bool
    metrics: dict[str, _Metric]
    rows: list[list[Any]] = Field(min_length=1)


def take_snapshot(store: Store, run: Run) -> Snapshot:
    mapping = {field: path for field, path in run.mapping.items() if field not in ("response", "retrieved_contexts")}
    keys, values = array("Q"), array("d")
    for stored in store.rows(run):
        row = readable_part(stored_record(stored), mapping)
        keys.extend([_hashed(row.id), _hashed(row.user_input or row.reference)])
        scores = (stored.scores[name].value for name in run.metrics)
        values.extend(np.nan if value is None else value for value in scores)
    table = np.array(values).reshape(len(keys) // 2, len(run.metrics))
    named = dict(zip(run.metrics, table.T, strict=True))
    ids, questions = np.array(keys[::2]), np.array(keys[1::2])
    return Snapshot(run.name or run.id, run.metrics, ids, questions, named, run.has_repetitions, run)


def open_snapshot(store: Store, given: str) -> Snapshot:
    """Of a run, or from a baseline file."""
    if not given.lower().endswith(".json"):
        return take_snapshot(store, complete_run(store, given))
    if not Path(given).exists():
        raise InputError(f"There is no baseline {given}. Make one with `localeval gate RUN --save-baseline {given}`.")
    file = validated(_File, read_json(Path(given), "baseline", FORMAT), given)
    try:
        ids, questions = (np.array([int(row[place], 16) for row in file.rows], np.uint64) for place in (0, 1))
        table = np.array([row[2:] for row in file.rows], float).reshape(len(file.rows), len(file.metrics))
    except (ValueError, TypeError, LookupError, OverflowError):
        raise InputError(f"{given}: its rows are damaged. Restore the file, or save the baseline again.") from None
    metrics = {name: MetricInfo(name, one.signature, one.higher_is_better) for name, one in file.metrics.items()}
    return Snapshot(given, metrics, ids, questions, dict(zip(metrics, table.T, strict=True)), file.repeated)


def check_baseline_path(path: Path) -> None:
    check_document(path, [".json"], option="--save-baseline")
    if path.resolve().exists():
        read_json(path.resolve(), "baseline", FORMAT)  # Nothing else is written over.


def save_baseline(snapshot: Snapshot, path: Path) -> None:
    """A row to a line, for the sake of diffs."""
    metrics = {
        name: {"signature": info.signature, "higher_is_better": info.higher_is_better}
        for name, info in snapshot.metrics.items()
    }
    head = json.dumps(
        {"kind": "baseline", "format": FORMAT, "repeated": snapshot.repeated, "metrics": metrics}, indent=1
    )
    rows = (
        json.dumps([f"{row_id:x}", f"{question:x}", *(None if np.isnan(value) else float(value) for value in values)])
        for row_id, question, *values in zip(snapshot.ids, snapshot.questions, *snapshot.values.values(), strict=True)
    )
    write_document(head[:-2] + ',\n "rows": [\n' + ",\n".join(rows) + "\n]}\n", path)


def _hashed(text: str | None) -> int:
    """It keeps case, since it must tell rows apart. Baseline files hold these hashes, so it must never change."""
    plain = " ".join((text or "").split())
    return int.from_bytes(hashlib.sha256(plain.encode()).digest()[:8]) if plain else 0
