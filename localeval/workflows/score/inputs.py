"""Opens a run's input as its options ask."""

import logging
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from localeval.core.errors import InputError
from localeval.data.fields import name_columns, standard_field
from localeval.data.layouts.contexts import add_context_ids, split_contexts
from localeval.data.layouts.conversations import read_conversations
from localeval.data.layouts.tools import SCORE_PREFIXES, read_layout
from localeval.data.readers.predictions import Join
from localeval.data.readers.sources import open_source
from localeval.data.records import ReadOptions, Record, Source, columns_of, peek, sample
from localeval.store.runs import Store
from localeval.utils.paths import home_path
from localeval.workflows.runs.rows import complete_run, stored_source

logger = logging.getLogger(__name__)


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
    each_turn: bool = False
    context_separator: str | None = None

    def __post_init__(self) -> None:
        for name in ("limit", "sample"):
            if (value := getattr(self, name)) is not None and (not isinstance(value, int) or value < 1):
                raise InputError(f"{name}={value!r} is not valid. Give 1 or more, or None for all rows.")
        if self.context_separator == "":
            raise InputError("--context-separator is empty. Give the text between two contexts, such as '\\n\\n'.")
        if self.on and self.predictions is None:
            raise InputError("--on names the column that joins a --predictions file. Add one, or leave it out.")

    def open(self, data: Any) -> tuple[Source, Mapping[str, str], Join | None]:
        """The rows, the column map that applies to them, and the join if there is one."""
        named = {part for path in self.column_map.values() for part in (path, path.partition(".")[0])}
        options = ReadOptions(self.encoding, tuple(named), self.split, self.config, self.revision)
        column_map = {standard_field(field): column for field, column in self.column_map.items()}
        if isinstance(data, str) and data.startswith("run:"):
            with Store(home_path()) as store:
                data, own = stored_source(complete_run(store, data.removeprefix("run:")))
            column_map = own | column_map
        source, join = open_source(data, options), None
        is_new = source is not data  # A stored run's rows, or a table's, have been through their layout.
        layout = read_layout(source, column_map) if is_new else None
        if self.predictions is not None:
            join = Join(source, self.predictions, options, self.on or "id", column_map, self.strict)
            column_map, source.layout = join.column_map, " and ".join(filter(None, [source.layout, join.layout]))
        if separator := self.context_separator or (layout and layout.separator):
            separator = separator.replace("\\n", "\n").replace("\\t", "\t")
            split_contexts(source, column_map, separator, is_asked=bool(self.context_separator))
        if is_new or self.each_turn:
            add_context_ids(source, column_map)
            column_map = read_conversations(source, column_map, self.each_turn)
        if source.layout:
            columns = [name for name in columns_of(peek(source)) if name.startswith(SCORE_PREFIXES)]
            scores = f" Their scores are the columns {name_columns(columns)}." if columns else ""
            logger.info("Read %s as %s.%s", source.name, source.layout, scores)
        return source, column_map, join

    def select(self, records: Iterator[Record]) -> Iterator[Record]:
        first = islice(records, self.limit and min(self.limit, sys.maxsize))
        return sample(first, self.sample, self.seed) if self.sample else first

    def expected_rows(self, source: Source) -> int | None:
        try:
            count = source.count()
        except Exception:  # The reader reports it properly on reaching that row.
            count = None
        return min(filter(None, (count, self.limit, self.sample)), default=None)
