"""What every reader yields, and the limits that all of them keep."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from localeval.core.errors import InputError

MAX_ROW_CHARACTERS = 20_000_000
MAX_FIELD_CHARACTERS = 5_000_000
MAX_LIST_ITEMS = 1000
MAX_NESTING = 50


@dataclass(slots=True)
class Record:
    """One row as it was read. `error` says why it is broken, if it is."""

    values: dict[str, Any]
    origin: str  # Such as "data.csv, line".
    number: int
    error: str | None = None

    @property
    def place(self) -> str:
        return f"{self.origin} {self.number}"


@dataclass(frozen=True)
class ReadOptions:
    encoding: str | None = None
    mapped_columns: tuple[str, ...] = ()  # They help to find a table's header.


@dataclass
class Source:
    name: str
    records: Iterator[Record]
    count: Callable[[], int | None] = lambda: None  # For the progress bar, so it may be an estimate.
    paths: list[Path] = field(default_factory=list)


def past_limit(place: str, what: str, limit: int, fix: str) -> InputError:
    return InputError(f"{place}: past the limit of {limit:,} {what}. {fix}")


def row_too_large(place: str) -> InputError:
    return past_limit(place, "characters in a row", MAX_ROW_CHARACTERS, "Check the file's format, or shorten the row.")


def nested_too_deep(place: str) -> InputError:
    return past_limit(place, "levels of nesting", MAX_NESTING, "Flatten the row.")


def check_nesting(record: Record) -> None:
    level: list[Any] = [record.values]
    for _ in range(MAX_NESTING):
        inner = (item for value in level for item in (value.values() if isinstance(value, dict) else value))
        if not (level := [item for item in inner if isinstance(item, dict | list | tuple)]):
            return
    raise nested_too_deep(record.place)
