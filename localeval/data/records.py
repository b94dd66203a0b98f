"""What every reader yields, the limits that all of them enforce, and how records are sampled and kept on disk."""

import heapq
import os
import pickle
import random
import tempfile
from array import array
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from itertools import chain, groupby, islice
from operator import itemgetter
from pathlib import Path
from typing import Any, TypeVar

from localeval.core.errors import InputError
from localeval.core.serialization import to_json
from localeval.utils.sqlite import open_database, transaction

MAX_ROW_CHARACTERS = 20_000_000
MAX_FIELD_CHARACTERS = 5_000_000
MAX_LIST_ITEMS = 1000
HEAD_ROWS = 1000  # The first rows, which decide what fields the data has.
MAX_NESTING = 50

Item = TypeVar("Item")


class WrittenNumber(float):
    """A number that remembers how it was written, since as an answer 1.10 is not 1.1."""

    __slots__ = ("text",)

    def __init__(self, text: str) -> None:
        self.text = text

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return WrittenNumber, (self.text,)


class ClassNumber(int):
    """A class label: kept as its number, and read as its name."""

    text: str


@dataclass(slots=True)
class Record:
    """One row as it was read. `error` says why it is broken, if it is."""

    values: dict[str, Any]
    origin: str  # Such as "data.csv, line".
    number: int
    error: str | None = None
    flat: bool = False  # From a table, where a list can only be written as text.
    unmatched: str | None = None  # Why an otherwise valid row has no prediction.

    @property
    def place(self) -> str:
        return f"{self.origin} {self.number}"


@dataclass(frozen=True)
class ReadOptions:
    encoding: str | None = None
    mapped_columns: tuple[str, ...] = ()  # They help to find a table's header.
    split: str | None = None
    config: str | None = None
    revision: str | None = None
    key: str | None = None  # In a file of predictions, the column that joins them.


@dataclass
class Source:
    name: str
    records: Iterator[Record]
    count: Callable[[], int | None] = lambda: None  # For the progress bar, so it may be an estimate.
    paths: list[Path] = field(default_factory=list)  # Its files, and the folder or glob that they were found by.
    schema: Any = None  # The Arrow types of its columns, if it declares them. A file's is known once it is read.
    layout: str | None = None  # The tool or form whose layout it was read in.

    def add_schema(self, schema: Any) -> None:
        self.schema = self.schema or schema


def peek(source: Source) -> list[Record]:
    """The first rows that are not broken. They stay in the source."""
    first = list(islice(source.records, 100))
    source.records = chain(first, source.records)
    return [record for record in first if not record.error]


def columns_of(records: Iterable[Record]) -> list[str]:
    return list(dict.fromkeys(column for record in records for column in record.values))


def past_limit(location: str, what: str, limit: int, fix: str) -> InputError:
    return InputError(f"{location}: past the limit of {limit:,} {what}. {fix}")


def row_too_large(location: str) -> InputError:
    return past_limit(
        location, "characters in a row", MAX_ROW_CHARACTERS, "Check the file's format, or shorten the row."
    )


def nested_too_deep(location: str) -> InputError:
    return past_limit(location, "levels of nesting", MAX_NESTING, "Flatten the row.")


def value_json(value: Any) -> str:
    return value.text if type(value) is WrittenNumber else to_json(value)


def record_json(record: Record) -> str:
    """A row as the store keeps it. This is where the limits on a whole row hold for every source."""
    try:
        if WrittenNumber in map(type, record.values.values()):
            members = (f"{to_json(name)}: {value_json(value)}" for name, value in record.values.items())
            text = f"{{{', '.join(members)}}}"
        else:
            text = to_json(record.values)
    except RecursionError:
        raise nested_too_deep(record.place) from None
    if len(text) > MAX_ROW_CHARACTERS:
        raise row_too_large(record.place)
    if text.count("[") + text.count("{") > MAX_NESTING:
        level: list[Any] = [record.values]
        for _ in range(MAX_NESTING):
            inner = (item for value in level for item in (value.values() if isinstance(value, dict) else value))
            level = [item for item in inner if isinstance(item, dict | list | tuple)]
        if level:
            raise nested_too_deep(record.place)
    return text


class Spool:
    """A list of records on disk. Its file has no name, so no copy of the rows outlives the process."""

    def __init__(self, records: Iterable[Record]) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._ends = array("q", [0])
        for record in records:
            self._ends.append(self._ends[-1] + self._file.write(pickle.dumps(record)))
        self._file.flush()

    def __len__(self) -> int:
        return len(self._ends) - 1

    def __getitem__(self, position: int) -> Record:
        start, end = self._ends[position], self._ends[position + 1]
        record: Record = pickle.loads(os.pread(self._file.fileno(), end - start, start))
        return record

    def __iter__(self) -> Iterator[Record]:
        return map(self.__getitem__, range(len(self)))

    def close(self) -> None:
        self._file.close()


def sample(records: Iterable[Record], count: int, seed: int) -> Iterator[Record]:
    """The rows that draw the highest numbers, in input order. With one seed, a sample holds every smaller one."""
    draw = random.Random(seed).random
    chosen: list[tuple[float, int]] = []
    with closing(open_database("", ["CREATE TABLE chosen (position INTEGER PRIMARY KEY, record BLOB)"])) as waiting:
        waiting.execute("BEGIN")
        for position, record in enumerate(records):
            entry = (draw(), position)
            if len(chosen) < count:
                heapq.heappush(chosen, entry)
            elif entry > chosen[0]:
                waiting.execute("DELETE FROM chosen WHERE position = ?", (heapq.heapreplace(chosen, entry)[1],))
            else:
                continue
            waiting.execute("INSERT INTO chosen VALUES (?, ?)", (position, pickle.dumps(record)))
        for (stored,) in waiting.execute("SELECT record FROM chosen ORDER BY position"):
            yield pickle.loads(stored)


def grouped(pairs: Iterable[tuple[str, Item]]) -> Iterator[list[Item]]:
    """The items of each key, in the order in which the keys first came. They wait on disk."""
    tables = """
    CREATE TABLE keys (key BLOB UNIQUE);
    CREATE TABLE items (rank INTEGER, item BLOB);
    CREATE INDEX by_rank ON items (rank)
    """
    with closing(open_database("", [tables])) as waiting, transaction(waiting):
        for key, run in groupby(pairs, itemgetter(0)):
            name = (key.encode(errors="surrogatepass"),)
            waiting.execute("INSERT OR IGNORE INTO keys VALUES (?)", name)
            [rank] = waiting.execute("SELECT rowid FROM keys WHERE key = ?", name).fetchone()
            waiting.executemany("INSERT INTO items VALUES (?, ?)", ((rank, pickle.dumps(item)) for _, item in run))
        for _, found in groupby(waiting.execute("SELECT rank, item FROM items ORDER BY rank, rowid"), itemgetter(0)):
            yield [pickle.loads(item) for _, item in found]
