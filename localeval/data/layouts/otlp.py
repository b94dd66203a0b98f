"""OpenTelemetry's spans in OTLP JSON, with or without their envelopes."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from localeval.data.cells import first_of
from localeval.data.layouts.attributes import with_attributes
from localeval.data.layouts.layout import Layout, Values
from localeval.data.layouts.spans import Span, trace_rows


def _spans(values: Values) -> Iterator[Span]:
    if "spanId" in values:
        return iter([_span(values)])
    batches = values["resourceSpans"] if "resourceSpans" in values else [{"scopeSpans": values["scopeSpans"]}]
    return (_span(one) for batch in batches for scope in batch.get("scopeSpans", ()) for one in scope.get("spans", ()))


def _span(given: Values) -> Span:
    parent = given.get("parentSpanId") or ""
    where = (given["traceId"], given["spanId"], parent if parent.strip("0") else None, given.get("startTimeUnixNano"))
    span = Span(*where, "", given.get("name", ""))
    if first_of(given.get("status"), "code") in (2, "STATUS_CODE_ERROR"):
        span.error = given["status"].get("message") or "its span has the status error"
    return with_attributes(span, _pairs(given.get("attributes")))


def _pairs(attributes: Any) -> dict[str, Any]:
    return {one["key"]: _value(one.get("value")) for one in attributes or ()}


def _value(typed: Any) -> Any:
    kind, value = next(iter((typed or {}).items()), (None, None))
    if kind == "arrayValue":
        return [*map(_value, value.get("values", ()))]  # type: ignore[union-attr]
    if kind == "kvlistValue":
        return _pairs(first_of(value, "values"))
    return int(value or 0) if kind == "intValue" else value


def _fits(values: Values) -> bool:
    return bool(values.keys() & {"resourceSpans", "scopeSpans"}) or {"traceId", "spanId", "name"} <= {*values}


LAYOUT = Layout("OTLP traces", _fits, rows=partial(trace_rows, _spans))
