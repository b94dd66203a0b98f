"""Phoenix's spans, as JSON or as the frame that its client gives."""

from collections.abc import Iterator
from functools import partial

from localeval.data.cells import as_text, first_of
from localeval.data.fields import value_at
from localeval.data.layouts.attributes import with_attributes
from localeval.data.layouts.layout import Layout, Values
from localeval.data.layouts.payloads import decoded
from localeval.data.layouts.spans import Span, trace_rows


def _spans(values: Values) -> Iterator[Span]:
    trace, name = (as_text(value_at(values, f"context.{key}")) for key in ("trace_id", "span_id"))
    if not trace or not name:
        raise ValueError
    parent, kind = as_text(values.get("parent_id")), as_text(values.get("span_kind")) or ""
    span = Span(trace, name, parent, values.get("start_time"), kind, str(values.get("name")))
    if "ERROR" in (values.get("status_code"), first_of(values.get("status"), "status_code")):
        span.error = values.get("status_message") or "its span has the status error"
    flat = {key.removeprefix("attributes."): one for key, one in values.items() if key.startswith("attributes.")}
    yield with_attributes(span, {**(decoded(values.get("attributes")) or {}), **flat})


def _fits(values: Values) -> bool:
    return "parent_id" in values and bool(values.get("context.span_id") or first_of(values.get("context"), "span_id"))


LAYOUT = Layout("Phoenix spans", _fits, rows=partial(trace_rows, _spans))
