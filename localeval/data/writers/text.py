"""A stored run as a flat table: JSON Lines, CSV or TSV."""

import csv
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeAlias

from localeval.core.run import Run, StoredRow, output_columns
from localeval.core.serialization import to_json
from localeval.data.readers.json_stream import decoder
from localeval.data.records import value_json

Rows: TypeAlias = Callable[[], Iterable[StoredRow]]  # Each call reads a run's rows from the start.

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-]?\d+(?:[.,]\d+)*(?:[eE][+-]?\d+)?")
_LINE_BREAKS = re.compile("[\x85\u2028\u2029]")  # Valid inside JSON, but many programs end a line at them.


def flat_columns(run: Run) -> list[str]:
    return [*run.columns, *(column for metric in run.metrics for column in output_columns(metric))]


def flat_row(run: Run, row: StoredRow) -> dict[str, Any]:
    """The input's columns and then each metric's three, with the details as a JSON string."""
    values: dict[str, Any] = decoder.decode(row.input)
    for metric in run.metrics:
        score = row.scores[metric]
        values.update(zip(output_columns(metric), (score.value, score.status, score.details), strict=True))
    return values


def write_json_lines(run: Run, rows: Rows, path: Path) -> None:
    keys = {metric: [to_json(column) for column in output_columns(metric)] for metric in run.metrics}
    with path.open("w", encoding="utf-8", newline="") as file:
        for row in rows():
            # The store holds JSON already, so the line is put together without parsing it.
            members = [row.input[1:-1]] if row.input != "{}" else []
            for metric, (value, status, details) in keys.items():
                score = row.scores[metric]
                number = "null" if score.value is None else repr(score.value)
                members.append(f'{value}: {number}, {status}: "{score.status}", {details}: {score.details}')
            line = f"{{{', '.join(members)}}}\n"
            file.write(line if line.isascii() else _LINE_BREAKS.sub(lambda found: f"\\u{ord(found[0]):04x}", line))


def write_delimited(run: Run, rows: Rows, path: Path) -> None:
    columns = flat_columns(run)
    with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
        writer = csv.writer(file, delimiter="\t" if path.suffix == ".tsv" else ",")
        writer.writerow(map(csv_cell, columns))
        for row in rows():
            values = flat_row(run, row)
            writer.writerow([csv_cell(values.get(column)) for column in columns])


def csv_cell(value: Any) -> str:
    if not isinstance(value, str):
        return "" if value is None else value_json(value)
    # A spreadsheet would run this as a formula. After an apostrophe it is text.
    return f"'{value}" if _FORMULA.match(value) and not _NUMBER.fullmatch(value) else value
