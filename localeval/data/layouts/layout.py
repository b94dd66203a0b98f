"""What a layout declares, and how its columns join a row's own."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from localeval.data.cells import BadCell
from localeval.data.records import Record, Source

Values: TypeAlias = Mapping[str, Any]


@dataclass(frozen=True)
class Layout:
    """It gives either the `columns` to add to each row, or the `rows` that several records make together."""

    name: str
    fits: Callable[[Values], object]  # By keys that only it has.
    columns: Callable[[Values], dict[str, Any]] | None = None
    rows: Callable[[Iterator[Record]], Iterator[Record]] | None = None
    separator: str | None = None  # What it joins contexts with in a table.


def with_columns(record: Record, columns: Callable[[Values], dict[str, Any]]) -> Record:
    """A record that cannot be read this way fails alone."""
    if record.error:
        return record
    try:
        added = columns(record.values)
    except BadCell as error:
        return replace(record, error=str(error))
    except (AttributeError, LookupError, TypeError, ValueError):
        return replace(record, error="its values are not of the kinds that this layout has")
    displaced = {
        f"original_{name}": value
        for name, value in record.values.items()
        if name in added and isinstance(value, Mapping | list) and value and value != added[name]
    }
    return replace(record, values=record.values | displaced | added)


def changed_columns(before: Iterable[Record], after: Iterable[Record]) -> set[str]:
    pairs = zip(before, after, strict=True)
    return {name for old, new in pairs for name, value in old.values.items() if new.values.get(name) is not value}


def forget_types(source: Source, columns: Iterable[str]) -> None:
    for name in columns if source.schema else ():
        if name in source.schema.names:
            source.schema = source.schema.remove(source.schema.get_field_index(name))


def score_column(tool: str, name: object) -> str:
    """With the tool's name before it, so that it stands beside our metric of the same name."""
    return "_".join([tool, *re.findall(r"[^\W_]+", str(name).casefold())])


def present(**columns: Any) -> dict[str, Any]:
    return {name: value for name, value in columns.items() if value is not None}
