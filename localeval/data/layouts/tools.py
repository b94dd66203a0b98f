"""Recognises which tool wrote a source, and reads it in that tool's layout."""

from collections.abc import Mapping
from functools import partial

from localeval.data.layouts import (
    deepeval,
    inspect_ai,
    langfuse,
    langsmith,
    lm_eval,
    mtrag,
    otlp,
    phoenix,
    promptfoo,
    trec,
)
from localeval.data.layouts.layout import Layout, changed_columns, forget_types, with_columns
from localeval.data.records import Source, columns_of, peek

SCORE_PREFIXES = ("deepeval_", "promptfoo_", "inspect_", "langfuse_")

_LAYOUTS = (
    otlp.LAYOUT, phoenix.LAYOUT, langfuse.LAYOUT, langsmith.RUNS, langsmith.DATASET, deepeval.LAYOUT, promptfoo.LAYOUT,
    lm_eval.LAYOUT, inspect_ai.LAYOUT, mtrag.LAYOUT, trec.RUN, trec.QRELS, trec.BEIR,
)  # fmt: skip


def read_layout(source: Source, column_map: Mapping[str, str]) -> Layout | None:
    """Changes the source's rows, unless the column map reaches into what that would take away."""
    head = peek(source)
    layout = next((one for one in _LAYOUTS if any(one.fits(record.values) for record in head[:10])), None)
    if layout is None:
        return None
    if layout.columns:
        read = partial(with_columns, columns=layout.columns)
        changed = changed_columns(head, map(read, head))
        if any(path.startswith(f"{column}.") for path in column_map.values() for column in changed):
            return None
        source.records = map(read, source.records)
        forget_types(source, changed)
    elif layout.rows:
        path = column_map.get("response", "")
        if any(path == column or path.startswith(f"{column}.") for column in columns_of(head)):
            return None
        source.records, source.schema, source.count = layout.rows(source.records), None, lambda: None
    source.layout = layout.name
    return layout
