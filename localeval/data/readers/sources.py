"""Opens whatever a user gives as data."""

import os
import sys
import time
from collections.abc import Iterable, Iterator, Mapping, Sized
from dataclasses import asdict, is_dataclass, replace
from pathlib import Path
from typing import IO, Any

from localeval.core.errors import InputError
from localeval.data.readers.files import find_files, named_format, read_file, search_path
from localeval.data.readers.json import rows_of_columns
from localeval.data.records import ReadOptions, Record, Source

_COUNTING_SECONDS = 0.2
_SMALL_WORKBOOK = 200_000


def open_source(data: Any, options: ReadOptions) -> Source:
    if isinstance(data, Source):
        return data
    on_hub = isinstance(data, str) and data.startswith("hf:")
    if (options.config or options.revision) and not on_hub:
        raise InputError("--config and --revision apply to a hub dataset, written as hf:ORG/NAME.")
    if on_hub:
        from localeval.data.readers.huggingface import open_hub_dataset

        return open_hub_dataset(data.removeprefix("hf:").removeprefix("//datasets/"), options)
    if isinstance(data, str | os.PathLike):
        return _open_standard_input(options) if data == "-" else _open_files(os.fspath(data), options)
    if any(base.__module__.startswith("datasets.") for base in type(data).__mro__):
        from localeval.data.readers.huggingface import open_dataset

        return open_dataset(data, options)
    if hasattr(data, "itertuples"):
        return _open_frame(data)
    if isinstance(data, Mapping):
        data = rows_of_columns(dict(data)) or data
    if isinstance(data, Mapping | bytes) or not isinstance(data, Iterable) or hasattr(data, "model_dump"):
        raise InputError(f"Cannot read rows from one {type(data).__name__}. Give a list of rows, a dataset or a path.")
    return Source("the data", _read_objects(data), lambda: len(data) if isinstance(data, Sized) else None)


def as_values(item: Any) -> dict[str, Any] | None:
    """The columns of a row that is given as a Python object."""
    if isinstance(item, Mapping):
        return {str(name): value for name, value in item.items()}
    if hasattr(item, "model_dump"):
        return {name: value for name, value in item.model_dump().items() if value is not None}
    return asdict(item) if is_dataclass(item) and not isinstance(item, type) else None


def _open_standard_input(options: ReadOptions) -> Source:
    if sys.stdin is None or sys.stdin.isatty():
        raise InputError(
            "Nothing is piped to standard input. Give a file, or pipe rows in: cat rows.jsonl | localeval ..."
        )
    # The path is there so that `--out rows.jsonl < rows.jsonl` is refused.
    source = Source("standard input", iter(()), paths=[Path("/dev/stdin")])
    source.records = read_file(sys.stdin.buffer, source.name, options, source.add_schema)
    return source


def _open_files(name: str, options: ReadOptions) -> Source:
    files, split_used = find_files(name, options.split)
    if split_used:
        options = replace(options, split=None)
    elif options.split and named_format(name) not in ("xlsx", "JSON"):
        raise InputError(f"{name} has no splits or sheets. Leave out --split.")
    paths = [*files, *filter(None, [search_path(name)])]
    source = Source(name, iter(()), lambda: _estimate_rows(files, options), paths)

    def records() -> Iterator[Record]:
        for file in files:
            with _open_binary(file) as binary:
                yield from read_file(binary, str(file), options, source.add_schema)

    source.records = records()
    return source


def _open_binary(file: Path) -> IO[bytes]:
    try:
        return file.open("rb", buffering=1 << 16)
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}.") from None


def _estimate_rows(files: list[Path], options: ReadOptions) -> int | None:
    """Exact for small input. Otherwise it is extrapolated from the bytes read in a short time."""
    if not all(file.is_file() for file in files):  # A pipe can be read only once.
        return None
    total = sum(file.stat().st_size for file in files)
    if all(file.suffix.lower() == ".parquet" for file in files):
        from pyarrow.parquet import read_metadata

        return sum(read_metadata(file).num_rows for file in files)
    if named_format(files[0].name) == "xlsx" and total > _SMALL_WORKBOOK:
        return None
    deadline = time.monotonic() + _COUNTING_SECONDS
    rows = done = 0
    for file in files:
        with _open_binary(file) as binary:
            for _ in read_file(binary, str(file), options, lambda _: None):
                rows += 1
                if time.monotonic() > deadline and named_format(file.name) not in ("xlsx", "Arrow"):
                    return rows * total // max(done + binary.tell(), 1)
                if time.monotonic() > deadline + 1:
                    return None
        done += file.stat().st_size
    return rows


def _open_frame(frame: Any) -> Source:
    import pyarrow as pa

    if not frame.columns.is_unique:
        raise InputError(
            f"The DataFrame has two columns called {frame.columns[frame.columns.duplicated()][0]}. Rename one."
        )
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index()  # Users think of a named index as a column.

    # One blank turns a column of whole numbers into floats, and the answer 1969 into 1969.0.
    floats = frame.select_dtypes("float")
    whole = (floats.fillna(0) % 1 == 0).all() & (floats.fillna(0).abs() < 2**53).all() & floats.isna().any()
    frame = frame.astype(dict.fromkeys(floats.columns[whole.to_numpy(dtype=bool)], "Int64"))

    def rows() -> Iterator[dict[str, Any]]:
        for start in range(0, len(frame), 1000):
            part = frame.iloc[start : start + 1000].astype(object)
            yield from part.where(part.notna(), None).to_dict("records")

    times = frame.head(1).select_dtypes(["datetime", "datetimetz", "timedelta"])
    schema = pa.Schema.from_pandas(times, preserve_index=False).remove_metadata()
    return Source("the DataFrame", _read_objects(rows()), lambda: len(frame), schema=schema)


def _read_objects(items: Iterable[Any]) -> Iterator[Record]:
    for number, item in enumerate(items, 1):
        values = as_values(item)
        yield Record(
            values or {}, "row", number, f"a {type(item).__name__}, and not a dict" if values is None else None
        )
