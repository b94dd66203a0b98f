"""Joins a file of predictions to a dataset's rows, on disk."""

import logging
import pickle
import re
from collections.abc import Iterator, Mapping
from typing import Any

from localeval.core.errors import InputError
from localeval.core.row import FIELDS
from localeval.data.cells import BadCell, as_text
from localeval.data.fields import existing_column, map_columns, name_columns, standard_field, value_at
from localeval.data.layouts.tools import read_layout
from localeval.data.readers.json import PREDICTION
from localeval.data.readers.sources import open_source
from localeval.data.records import ReadOptions, Record, Source, columns_of, peek
from localeval.utils.sqlite import open_database

logger = logging.getLogger(__name__)


_TABLES = """
CREATE TABLE predictions (id TEXT PRIMARY KEY, place TEXT, columns BLOB);
CREATE TABLE seen (id TEXT PRIMARY KEY, place TEXT)
"""
_OWN_FIELDS = [field for field, declared in FIELDS.items() if declared.from_system]  # The dataset decides the rest.


class Join:
    """Adds the predictions' columns to a source. `column_map` then says which of them hold the fields."""

    def __init__(
        self, data: Source, predictions: Any, options: ReadOptions, on: str, column_map: Mapping[str, str], strict: bool
    ) -> None:
        if isinstance(predictions, Mapping) and not any(isinstance(value, list) for value in predictions.values()):
            predictions = ({on: key, PREDICTION: text} for key, text in predictions.items())
        given = open_source(predictions, ReadOptions(options.encoding, (*options.mapped_columns, on), key=on))
        self._name = given.name if given.paths else "the predictions"
        self._database = open_database("", [_TABLES])  # A temporary file, which SQLite removes.
        self._database.execute("BEGIN")
        self.extras: dict[str, Any] = {"extra": None, "extra_ids": []}  # Known once all the rows have been read.

        data_columns = columns_of(peek(data))
        key = existing_column(on, data_columns, data.name, "--on") if data_columns else on
        read_layout(given, column_map)
        self.layout = given.layout
        columns = columns_of(peek(given))
        if not columns:
            raise InputError(f"{self._name} holds no readable prediction. Check that it is the right file.")
        own_key = existing_column(on, columns, self._name, "--on")
        self._load(given.records, own_key, strict)

        columns = [column for column in columns if column != own_key]
        self.column_map = {standard_field(field): column for field, column in column_map.items()}
        fields = self._own_fields(columns, data_columns)
        # A column that both files have keeps the dataset's value, and the predictions' comes beside it.
        self._taken = set(data_columns)
        self._names = {column: self._beside(column) for column in columns}
        for field, path in fields.items():
            column = next(column for column in columns if path == column or path.startswith(f"{column}."))
            self.column_map[field] = self._names[column] + path[len(column) :]
        data.records, data.paths = self._joined(data.records, key), data.paths + given.paths

    def _own_fields(self, columns: list[str], data_columns: list[str]) -> dict[str, str]:
        asked = {
            field: path
            for field, path in self.column_map.items()
            if field in _OWN_FIELDS and (field == "response" or path.partition(".")[0] in columns)
        }
        found = map_columns(columns, asked, ["response"], self._name)
        if "response" not in found and "reference_context_ids" in found:
            raise InputError(f"{self._name} says what is relevant. Give it as the data, and the run as --predictions.")
        if "response" not in found and found.keys() & {"messages", "retrieved_context_ids"}:
            return {field: found[field] for field in _OWN_FIELDS if field in found}
        if "response" not in found and len(columns) != 1:
            raise InputError(
                f"{self._name} has no response column. Its columns: {name_columns(columns)}. Add --map response=COLUMN."
            )
        column = found.setdefault("response", columns[0])
        if "response" not in asked and column.lower() == "answer" and column in data_columns and len(columns) > 1:
            raise InputError(
                f"{self._name}: {column} may be a copy of the dataset's own. Its columns: {name_columns(columns)}. "
                "Name the response with --map response=COLUMN."
            )
        return {
            field: found[field]
            for field in _OWN_FIELDS
            if field in found and (field in asked or field not in self.column_map)
        }

    def _load(self, records: Iterator[Record], key: str, strict: bool) -> None:
        broken = 0
        for record in records:
            name = None if record.error else _id(record, key)
            if name is None:
                problem = f"{record.place}: {record.error or f'no {key}'}"
                if strict:
                    raise InputError(f"{problem}.")
                if (broken := broken + 1) <= 10:
                    logger.warning("%s. This prediction is left out.", problem)
            else:
                record.values.pop(key, None)
                self._insert_once("predictions", name, record, pickle.dumps(record.values))

    def _joined(self, records: Iterator[Record], key: str) -> Iterator[Record]:
        try:
            for record in records:
                if not record.error:
                    self._add_prediction(record, key)
                yield record
            unused = "FROM predictions WHERE id NOT IN (SELECT id FROM seen)"
            self.extras["extra"] = self._database.execute(f"SELECT count(*) {unused}").fetchone()[0]
            self.extras["extra_ids"] = [name for (name,) in self._database.execute(f"SELECT id {unused} LIMIT 5")]
        finally:
            self._database.close()

    def _add_prediction(self, record: Record, key: str) -> None:
        found = None
        if (name := _id(record, key)) is not None:
            # pandas writes the id 1 as 1.0 once its column has a gap. An exact match comes first.
            whole = re.fullmatch(r"(-?\d+)(\.0)?", name)
            other = whole and (whole[1] if whole[2] else f"{name}.0")
            found = self._prediction(name) or (other and self._prediction(other))
            self._insert_once("seen", found[1] if found else name, record)
        if found:
            added = pickle.loads(found[0])
            record.values |= {self._beside(column): value for column, value in added.items()}
        else:
            record.values |= dict.fromkeys(self._names.values())
            record.unmatched = f"{self._name} has no prediction for {key} {name}" if name else f"no {key}"

    def _prediction(self, name: str) -> Any:
        return self._database.execute("SELECT columns, id FROM predictions WHERE id = ?", (name,)).fetchone()

    def _beside(self, column: str) -> str:
        while column in self._taken:
            column = f"predicted_{column}"
        return column

    def _insert_once(self, table: str, name: str, record: Record, *more: bytes) -> None:
        values = (name, record.place, *more)
        if not self._database.execute(
            f"INSERT OR IGNORE INTO {table} VALUES ({', '.join('?' * len(values))})", values
        ).rowcount:
            [earlier] = self._database.execute(f"SELECT place FROM {table} WHERE id = ?", (name,)).fetchone()
            raise InputError(
                f"{record.place}: the id {name} is repeated from {earlier}. "
                f"Make each id unique, or join --on another column."
            )


def _id(record: Record, key: str) -> str | None:
    """As text, so that the 7 of a JSON file meets the "7" of a CSV."""
    value = value_at(record.values, key)
    try:
        text = as_text(int(value) if isinstance(value, float) and value.is_integer() else value)
    except BadCell:
        return None
    return (text or "").strip() or None
