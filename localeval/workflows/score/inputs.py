"""Opens a run's input as its options ask."""

import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from localeval.core.errors import InputError
from localeval.data.fields import standard_field
from localeval.data.readers.predictions import Join
from localeval.data.readers.sources import open_source
from localeval.data.records import ReadOptions, Record, Source, sample
from localeval.store.runs import Store
from localeval.utils.paths import home_path
from localeval.workflows.runs.rows import complete_run, stored_source


@dataclass(frozen=True)
class InputOptions:
    column_map: Mapping[str, str] = field(default_factory=dict)
    encoding: str | None = None
    split: str | None = None
    config: str | None = None
    revision: str | None = None
    predictions: Any = None
    on: str | None = None
    limit: int | None = None
    sample: int | None = None
    seed: int = 0
    strict: bool = False

    def __post_init__(self) -> None:
        for name in ("limit", "sample"):
            if (value := getattr(self, name)) is not None and (not isinstance(value, int) or value < 1):
                raise InputError(f"{name}={value!r} is not valid. Give 1 or more, or None for all rows.")
        if self.on and self.predictions is None:
            raise InputError("--on names the column that joins a --predictions file. Add one, or leave it out.")

    def open(self, data: Any) -> tuple[Source, Mapping[str, str], Join | None]:
        """The rows, the column map that applies to them, and the join if there is one."""
        named = {part for path in self.column_map.values() for part in (path, path.partition(".")[0])}
        options = ReadOptions(self.encoding, tuple(named), self.split, self.config, self.revision)
        column_map = self.column_map
        if isinstance(data, str) and data.startswith("run:"):
            with Store(home_path()) as store:
                data, own = stored_source(complete_run(store, data.removeprefix("run:")))
            column_map = own | {standard_field(field): column for field, column in column_map.items()}
        source = open_source(data, options)
        if self.predictions is None:
            return source, column_map, None
        join = Join(source, self.predictions, options, self.on or "id", column_map, self.strict)
        return source, join.column_map, join

    def select(self, records: Iterator[Record]) -> Iterator[Record]:
        first = islice(records, self.limit and min(self.limit, sys.maxsize))
        return sample(first, self.sample, self.seed) if self.sample else first

    def expected_rows(self, source: Source) -> int | None:
        try:
            count = source.count()
        except Exception:  # The reader reports it properly on reaching that row.
            count = None
        return min(filter(None, (count, self.limit, self.sample)), default=None)
