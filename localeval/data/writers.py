"""Writes a run's rows to a file, whole or not at all."""

import csv
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

from localeval.core.encoding import to_json
from localeval.core.errors import InputError, RunIncomplete
from localeval.core.run import Run, StoredRow, output_columns

Rows: TypeAlias = Callable[[], Iterable[StoredRow]]

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-]?\d+(?:[.,]\d+)*(?:[eE][+-]?\d+)?")


def check_output(path: Path, inputs: Iterable[Path]) -> None:
    """Refuses, before any work, a path that cannot or must not be written."""
    if path.suffix.lower() not in _WRITERS:
        raise InputError(f"Cannot tell which format to write to {path}. End its name with {', '.join(_WRITERS)}.")
    if path.exists() and any(source.exists() and path.samefile(source) for source in inputs):
        raise InputError(f"--out {path} is the input. Choose another name, so that nothing is lost.")
    if path.is_dir():
        raise InputError(f"--out {path} is a folder. Choose another name.")
    parent = next(folder for folder in path.absolute().parents if folder.exists())
    if not parent.is_dir() or not os.access(parent, os.W_OK):
        raise InputError(f"Cannot write {path}: {parent} is not a writable folder. Choose another place.")


def write_run(run: Run, rows: Rows, path: Path) -> None:
    try:
        with _replacing(path) as draft:
            _WRITERS[path.suffix.lower()](run, rows, draft)
    except OSError as error:
        raise RunIncomplete(
            f"Cannot write {path}: {error.strerror}. The scores are kept: `localeval export {run.id} --out FILE`."
        ) from None


def flat_columns(run: Run) -> list[str]:
    return [*run.columns, *(column for metric in run.metrics for column in output_columns(metric))]


def flat_row(run: Run, row: StoredRow) -> dict[str, Any]:
    """The input's columns and then each metric's three, with the details as a JSON string."""
    values: dict[str, Any] = json.loads(row.input)
    for metric in run.metrics:
        score = row.scores[metric]
        values.update(zip(output_columns(metric), (score.value, score.status, score.details), strict=True))
    return values


@contextmanager
def _replacing(path: Path) -> Iterator[Path]:
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.stem}-{os.getpid()}.partial")
    try:
        yield draft
        with draft.open("rb") as written:
            os.fsync(written.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _write_json_lines(run: Run, rows: Rows, path: Path) -> None:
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


def _write_delimited(run: Run, rows: Rows, path: Path, separator: str = ",") -> None:
    columns = flat_columns(run)
    with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
        writer = csv.writer(file, delimiter=separator)
        writer.writerow(map(csv_cell, columns))
        for row in rows():
            values = flat_row(run, row)
            writer.writerow([csv_cell(values.get(column)) for column in columns])


def csv_cell(value: Any) -> str:
    if not isinstance(value, str):
        return "" if value is None else to_json(value)
    # A spreadsheet would run this as a formula. After an apostrophe it is text.
    return f"'{value}" if _FORMULA.match(value) and not _NUMBER.fullmatch(value) else value


_LINE_BREAKS = re.compile("[\x85\u2028\u2029]")  # Valid inside JSON, but many programs end a line at them.
_WRITERS: dict[str, Callable[[Run, Rows, Path], None]] = {
    ".jsonl": _write_json_lines,
    ".csv": _write_delimited,
    ".tsv": lambda run, rows, path: _write_delimited(run, rows, path, "\t"),
}
