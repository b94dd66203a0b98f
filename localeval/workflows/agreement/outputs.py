"""Every judge's score for every row, as a file."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from localeval.core.row import FIELDS
from localeval.core.run import MetricInfo, Run, StoredRow, StoredScore, output_columns
from localeval.core.serialization import to_json
from localeval.data.records import record_json
from localeval.store.runs import Store
from localeval.utils.paths import home_path
from localeval.workflows.agreement.entries import Entry
from localeval.workflows.agreement.labels import Labels
from localeval.workflows.agreement.table import Table
from localeval.workflows.runs.redact import write_rows


def write_scores(table: Table, entries: Sequence[Entry], path: Path, no_text: bool) -> None:
    """As `score --out` does, with a judge instead of each metric."""
    named: dict[str, Entry] = {}
    for entry in entries:
        name = entry.name
        if entry.runs or entry.error or no_text or name not in table.columns:  # Else the input's column is used.
            while any(column in table.columns for column in output_columns(name)):
                name = f"judge_{name}"
            named[name] = entry

    def rows() -> Iterator[StoredRow]:
        with Store(home_path()) as store:
            stored = {name: [store.rows(run) for run in entry.runs] for name, entry in named.items()}
            for position, record in enumerate(table.records):
                scores = {
                    name: _score(entry, position, [one for side in stored[name] for one in next(side).scores.values()])
                    for name, entry in named.items()
                }
                yield StoredRow(position, record_json(record), scores, None)

    metrics = {name: MetricInfo(name, {}) for name in named}
    write_rows(Run("", None, "", table.name, metrics, table.mapping, table.columns), rows, path, no_text)


def describe_rows(
    table: Table, positions: Sequence[int], entries: Sequence[Entry], labels: Labels | None, no_text: bool
) -> list[dict[str, Any]]:
    fields = () if no_text else FIELDS

    def number(value: float) -> float | None:
        return float(value) if np.isfinite(value) else None

    return [
        {
            "row": position + 1,
            "question": row.user_input,
            "responses": [table.row(record, fields, side).response for side in range(len(table.column_maps))],
            "references": row.references,
            "contexts": row.retrieved_contexts or (),
            "label": number(labels.values[position]) if labels else None,
            "scores": {entry.name: number(entry.graded[position]) for entry in entries},
        }
        for position in positions
        for record in [table.records[position]]
        for row in [table.row(record, fields)]
    ]


def _score(entry: Entry, position: int, sides: list[StoredScore]) -> StoredScore:
    if len(sides) == 1:
        return sides[0]
    details: dict[str, Any] = {
        side: {"value": score.value, "status": score.status, "details": json.loads(score.details)}
        for side, score in zip("ab", sides, strict=False)
    }
    if entry.scored[position]:
        return StoredScore("scored", float(entry.values[position]), to_json(details))
    skipped = sides and all(score.status != "failed" for score in sides)
    details["reason"] = entry.error or ("a response has no score" if sides else "the cell is blank")
    return StoredScore("skipped" if skipped else "failed", None, to_json(details))
