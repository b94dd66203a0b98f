"""A stored run as Arrow data: Parquet, a Hugging Face dataset, or its folder."""

import base64
import datetime
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from localeval.core.run import Run, output_columns
from localeval.core.serialization import to_json
from localeval.data.cells import as_text
from localeval.data.writers.text import Rows, flat_columns, flat_row

_BATCH_ROWS = 10_000
_BATCH_CHARACTERS = 16_000_000
_MAX_SLOTS_PER_VALUE = 50
_ALWAYS_ALLOWED_SLOTS = 100_000
_CONVERSION_ERRORS = (pa.ArrowException, ValueError, TypeError, OverflowError, AttributeError, ArithmeticError)


def write_parquet(run: Run, rows: Rows, path: Path) -> None:
    schema, batches = _table(run, rows)
    with pq.ParquetWriter(path, schema) as writer:
        for batch in batches:
            writer.write_batch(batch)


def write_dataset_folder(run: Run, rows: Rows, path: Path) -> None:
    import datasets

    schema, batches = _table(run, rows)
    bars = datasets.is_progress_bar_enabled()
    datasets.disable_progress_bars()
    try:
        with tempfile.TemporaryDirectory(prefix=".", dir=path.parent) as scratch:
            with pa.ipc.new_stream(f"{scratch}/rows.arrow", schema) as writer:
                for batch in batches:
                    writer.write_batch(batch)
            datasets.Dataset.from_file(f"{scratch}/rows.arrow").save_to_disk(path)
    finally:
        if bars:
            datasets.enable_progress_bars()


def as_dataset(run: Run, rows: Rows) -> Any:
    import datasets

    schema, batches = _table(run, rows)
    return datasets.Dataset(pa.Table.from_batches(batches, schema), fingerprint=run.id)


def input_schema(run: Run) -> Any:
    """The column types that the input declared, if it did."""
    return pa.ipc.read_schema(pa.py_buffer(base64.b64decode(run.schema))) if run.schema else pa.schema([])


def restorer(kind: Any) -> Callable[[Any], Any] | None:
    """Turns a stored JSON value back into one of this type. None if it needs no change."""
    types = pa.types
    restore: Callable[[Any], Any] | None = None
    if types.is_binary(kind) or types.is_large_binary(kind) or types.is_fixed_size_binary(kind):
        restore = base64.b64decode
    elif types.is_timestamp(kind) or types.is_date(kind):
        restore = lambda text: pa.scalar(text).cast(kind).as_py()  # noqa: E731
    elif types.is_time(kind):
        restore = datetime.time.fromisoformat
    elif types.is_duration(kind):
        restore = lambda seconds: datetime.timedelta(seconds=seconds)  # noqa: E731
    elif types.is_decimal(kind):
        restore = Decimal
    elif types.is_map(kind):
        item = restorer(kind.item_type) or (lambda value: value)
        restore = lambda pairs: [(key, item(value)) for key, value in pairs]  # noqa: E731
    elif types.is_struct(kind):
        if inner := {field.name: found for field in kind if (found := restorer(field.type))}:
            restore = lambda value: value | {name: back(value.get(name)) for name, back in inner.items()}  # noqa: E731
    elif hasattr(kind, "value_field") and (each := restorer(kind.value_type)):
        restore = lambda values: [each(value) for value in values]  # noqa: E731
    return restore and (lambda value: None if value is None else restore(value))


class _Shape:
    """Counts the values at each path of a column.

    An Arrow struct has a slot in every row for every key of any row, so keys that differ by row cost quadratic space.
    """

    def __init__(self) -> None:
        self.count = 0
        self.members: defaultdict[str, _Shape] = defaultdict(_Shape)
        self.items: _Shape | None = None

    def add(self, value: Any) -> None:
        self.count += 1
        if isinstance(value, dict):
            for key, member in value.items():
                self.members[key].add(member)
        elif isinstance(value, list):
            self.items = self.items or _Shape()
            for item in value:
                self.items.add(item)

    def is_sparse(self) -> bool:
        slots, values = self._size(self.count)
        return slots > max(_MAX_SLOTS_PER_VALUE * values, _ALWAYS_ALLOWED_SLOTS)

    def _size(self, length: int) -> tuple[int, int]:
        """The slots that Arrow would allocate for an array of this length, and the values that would fill them."""
        parts = [member._size(length) for member in self.members.values()]
        if self.items:
            parts.append(self.items._size(self.items.count))
        return length + sum(slots for slots, _ in parts), self.count + sum(values for _, values in parts)


def _table(run: Run, rows: Rows) -> tuple[Any, Iterator[Any]]:
    """Reads the run twice: a column's type has to suit every row before the first is written."""
    declared = input_schema(run)
    kinds = {name: declared.field(name).type if name in declared.names else pa.null() for name in run.columns}
    shapes = {name: _Shape() for name in run.columns}
    as_json: set[str] = set()
    for batch in _batches(run, rows):
        for name in kinds.keys() - as_json:
            try:
                values = [row.get(name) for row in batch]
                if name in declared.names:
                    _array(values, kinds[name])
                    continue
                for value in values:
                    shapes[name].add(value)
                if shapes[name].is_sparse():
                    as_json.add(name)
                else:
                    both = [pa.schema([("column", kind)]) for kind in (kinds[name], pa.array(values).type)]
                    kinds[name] = pa.unify_schemas(both, promote_options="permissive").field(0).type
            except _CONVERSION_ERRORS:
                as_json.add(name)
    as_json |= {name for name, kind in kinds.items() if "struct<>" in str(kind)}  # Parquet has no empty object.
    kinds |= dict.fromkeys(as_json, pa.string())
    for metric in run.metrics:
        kinds.update(zip(output_columns(metric), (pa.float64(), pa.string(), pa.string()), strict=True))
    features = {key: value for key, value in (declared.metadata or {}).items() if key == b"huggingface"}
    schema = pa.schema([(as_text(name), kinds[name]) for name in flat_columns(run)], features)

    def column(batch: list[dict[str, Any]], name: str) -> Any:
        values = [row.get(name) for row in batch]
        if name in as_json:
            values = [
                value if value is None else as_text(value) if isinstance(value, str) else to_json(value)
                for value in values
            ]
        return _array(values, kinds[name])

    return schema, (
        pa.record_batch([column(batch, name) for name in kinds], schema=schema) for batch in _batches(run, rows)
    )


def _array(values: list[Any], kind: Any) -> Any:
    restore = restorer(kind)
    return pa.array(list(map(restore, values)) if restore else values, kind)


def _batches(run: Run, rows: Rows) -> Iterator[list[dict[str, Any]]]:
    batch: list[dict[str, Any]] = []
    size = 0
    for row in rows():
        batch.append(flat_row(run, row))
        size += len(row.input)
        if len(batch) == _BATCH_ROWS or size > _BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
