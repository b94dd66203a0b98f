"""Opens whatever a user gives as data."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sized
from dataclasses import asdict, is_dataclass
from pathlib import Path
from typing import Any

from localeval.core.errors import InputError
from localeval.data.delimited import read_delimited
from localeval.data.json_files import read_json_lines
from localeval.data.records import ReadOptions, Record, Source
from localeval.data.text_lines import TextFile

_JSON_LINES = (".jsonl", ".ndjson")
_DELIMITED = (".csv", ".tsv")


def open_source(data: Any, options: ReadOptions) -> Source:
    if isinstance(data, str | os.PathLike):
        path = Path(data).expanduser()
        if not path.is_file():
            raise InputError(f"There is no file {data}. Check the path.")
        if path.suffix.lower() not in (*_JSON_LINES, *_DELIMITED):
            raise InputError(f"Cannot tell the format of {data}. Give a .jsonl, .csv or .tsv file.")
        return Source(str(data), _read_file(path, options), lambda: sum(1 for _ in _read_file(path, options)), [path])
    if hasattr(data, "itertuples"):
        return Source("the DataFrame", _read_objects(_frame_rows(data)), lambda: len(data))
    if isinstance(data, Mapping) or not isinstance(data, Iterable):
        raise InputError(f"Cannot read rows from a {type(data).__name__}. Give a list of dicts, or a path.")
    return Source("the data", _read_objects(data), lambda: len(data) if isinstance(data, Sized) else None)


def as_values(item: Any) -> dict[str, Any] | None:
    """The columns of a row that is given as a Python object."""
    if isinstance(item, Mapping):
        return {str(name): value for name, value in item.items()}
    if hasattr(item, "model_dump"):
        return {name: value for name, value in item.model_dump().items() if value is not None}
    return asdict(item) if is_dataclass(item) and not isinstance(item, type) else None


def _read_file(path: Path, options: ReadOptions) -> Iterator[Record]:
    try:
        with path.open("rb", buffering=0) as binary:
            file = TextFile(binary, str(path), options.encoding)
            yield from read_json_lines(file) if path.suffix.lower() in _JSON_LINES else read_delimited(file, options)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def _read_objects(items: Iterable[Any]) -> Iterator[Record]:
    for number, item in enumerate(items, 1):
        values = as_values(item)
        yield Record(
            values or {}, "row", number, f"a {type(item).__name__}, and not a dict" if values is None else None
        )


def _frame_rows(frame: Any) -> Iterator[dict[str, Any]]:
    for start in range(0, len(frame), 1000):
        part = frame.iloc[start : start + 1000].astype(object)
        yield from part.where(part.notna(), None).to_dict("records")
