"""The rows on which judges are compared."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from localeval.core.errors import InputError
from localeval.core.row import FIELDS, Row
from localeval.core.serialization import digest
from localeval.data.cells import BadCell
from localeval.data.fields import existing_column, map_columns, readable_part, value_at
from localeval.data.records import HEAD_ROWS, Record, Source, Spool, past_limit, record_json
from localeval.workflows.score.inputs import InputOptions

MAX_ROWS = 1_000_000
# Label sheets store a digest of these, so this list stays as it is when a row gains fields.
_KEY_FIELDS = ("user_input", "response", "reference", "references", "retrieved_contexts", "id", "unanswerable")


class Table:
    """Read once, since the input may be a pipe, and then kept on disk for each judge in turn."""

    def __init__(self, source: Source, column_map: Mapping[str, str], pair: Sequence[str] | None = None) -> None:
        self.name, self.paths = source.name, source.paths
        self._columns: dict[str, None] = {}
        self._hash = hashlib.sha256()
        self.records = Spool(self._noted(source.records))
        if not self._columns:
            problem = (
                f"{self.records[0].place}: {self.records[0].error}" if self.records else f"{self.name} has no rows"
            )
            raise InputError(f"{problem}. Check that it is the right file.")
        self.columns, self.content = list(self._columns), self._hash.hexdigest()
        self.pair = [self.column(name, "--pair") for name in pair] if pair else None
        self.column_maps = [{**column_map, "response": side} for side in self.pair] if self.pair else [column_map]
        self.mapping = map_columns(self.columns, self.column_maps[0], (), self.name)
        questions: dict[bytes, int] = {}
        keys = (
            _group_key(self.row(record, ["user_input", "id", "conversation"]), n)
            for n, record in enumerate(self.records)
        )
        self.questions = np.array([questions.setdefault(key, len(questions)) for key in keys])

    @classmethod
    def open(cls, data: Any, inputs: InputOptions, pair: Sequence[str] | None = None) -> "Table":
        source, column_map, _ = inputs.open(data)
        if (inputs.expected_rows(source) or 0) > 1.5 * MAX_ROWS:  # The count may be an estimate.
            raise _too_many(source.name)
        return cls(replace(source, records=inputs.select(source.records)), column_map, pair)

    def __len__(self) -> int:
        return len(self.records)

    def close(self) -> None:
        self.records.close()

    def source(self) -> Source:
        return Source(self.name, iter(self.records), self.__len__, list(map(Path, self.paths)))

    def column(self, path: str, option: str) -> str:
        column = existing_column(path, self.columns, self.name, option)
        if column not in self.columns and all(value is None for _, value in self.cells(column)):
            raise InputError(f"{self.name} has nothing at {path}, which {option} names. Check that name.")
        return column

    def cells(self, column: str) -> Iterator[tuple[Record, Any]]:
        return ((record, value_at(record.values, column)) for record in self.records)

    def row(self, record: Record, fields: Iterable[str] = FIELDS, side: int = 0) -> Row:
        mapping = self.mapping | ({"response": self.pair[side]} if self.pair else {})
        return readable_part(record, {field: mapping[field] for field in fields if field in mapping})

    def filled_fields(self) -> set[str]:
        rows = [self.row(self.records[position]) for position in range(min(len(self), HEAD_ROWS))]
        return {field for row in rows for field in FIELDS if getattr(row, field)}

    def key(self, record: Record) -> str:
        """Finds a row again by its text, in any file. The letter keeps a spreadsheet from making it a number."""
        rows = [replace(self.row(record, _KEY_FIELDS, side), id=None) for side in range(len(self.column_maps))]
        sides = [{name: getattr(row, name) for name in _KEY_FIELDS} for row in rows]
        return f"r{digest(sides if rows[0] != Row() else record.values)[:16]}"

    def _noted(self, records: Iterable[Record]) -> Iterator[Record]:
        for count, record in enumerate(records):
            if count == MAX_ROWS:
                raise _too_many(self.name)
            self._columns.update(dict.fromkeys(record.values))
            self._hash.update(record_json(record).encode())
            yield record


def _group_key(row: Row, position: int) -> bytes:
    """Rows of one conversation, or else with one question in any letter case or one id, are not independent."""
    question = " ".join((row.user_input or "").casefold().split())
    text = question or (f"\0id {row.id}" if row.id else f"\0row {position}")
    text = f"\0conversation {row.conversation}" if row.conversation else text
    return hashlib.sha256(text.encode()).digest()[:12]


def bad_cell(record: Record, column: str, error: BadCell) -> InputError:
    return InputError(f"{record.place}: {column} {error}.")


def _too_many(name: str) -> InputError:
    return past_limit(name, "rows", MAX_ROWS, "Take some of them with --sample N.")
