"""Reads Parquet and Arrow."""

import json
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from localeval.data.records import MAX_ROW_CHARACTERS, ClassNumber, Record, row_too_large

_BATCH_ROWS = 1000
_BATCH_BYTES = 8_000_000


def open_batches(binary: IO[bytes], name: str) -> tuple[Any, Iterable[Any]]:
    """A file's schema, and its rows in batches."""
    magic = binary.read(6)
    binary.seek(0)
    if magic.startswith(b"PAR1"):
        file = pq.ParquetFile(binary, buffer_size=1 << 20, pre_buffer=False)
        return file.schema_arrow, _parquet_batches(file, name)
    path = getattr(binary, "name", None)
    source = pa.memory_map(path) if isinstance(path, str) else binary
    if magic == b"ARROW1":
        reader = pa.ipc.open_file(source)
        return reader.schema, map(reader.get_batch, range(reader.num_record_batches))
    reader = pa.ipc.open_stream(source)
    return reader.schema, reader


def read_batches(batches: Iterable[Any], origin: str) -> Iterator[Record]:
    number = 0
    for batch in batches:
        step = _rows_that_fit(batch.num_rows, batch.nbytes)
        converters = _converters(batch.schema)
        for start in range(0, batch.num_rows, step):
            for values in batch.slice(start, step).to_pylist():
                number += 1
                for name, convert in converters.items():
                    values[name] = None if values[name] is None else convert(values[name])
                yield Record(values, origin, number)


def _converters(schema: Any) -> dict[str, Callable[[Any], Any]]:
    """For the columns whose numbers would otherwise make the wrong text."""
    converters: dict[str, Callable[[Any], Any]] = {
        field.name: _shortest_float for field in schema if field.type == pa.float32()
    }
    features = json.loads((schema.metadata or {}).get(b"huggingface", "{}")).get("info", {}).get("features", {})
    for name, feature in features.items():
        if name in schema.names and isinstance(feature, dict) and feature.get("_type") == "ClassLabel":
            converters[name] = partial(_class_label, feature["names"])
    return converters


def _shortest_float(number: float) -> float:
    """1.1, and not 1.100000023841858."""
    return float(str(np.float32(number)))


def _class_label(names: list[str], number: int) -> int:
    label = ClassNumber(number)
    label.text = names[number] if 0 <= number < len(names) else ""
    return label


def _parquet_batches(file: Any, name: str) -> Iterator[Any]:
    for index in range(file.num_row_groups):
        group = file.metadata.row_group(index)
        if group.total_byte_size > 4 * MAX_ROW_CHARACTERS * max(group.num_rows, 1):
            raise row_too_large(f"{name}, row group {index + 1}")
        yield from file.iter_batches(_rows_that_fit(group.num_rows, group.total_byte_size), [index], use_threads=False)


def _rows_that_fit(rows: int, size: int) -> int:
    return max(1, min(_BATCH_ROWS, _BATCH_BYTES * rows // max(size, 1)))
