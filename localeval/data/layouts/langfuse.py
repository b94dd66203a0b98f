"""Langfuse's traces with their observations, or its observations alone."""

from collections.abc import Iterator, Mapping
from functools import partial

from localeval.data.cells import first_of
from localeval.data.layouts.layout import Layout, Values, present, score_column
from localeval.data.layouts.payloads import decoded
from localeval.data.layouts.spans import Span, free_form_span, trace_rows

_TRACE = "\0trace"  # The trace itself stands above its observations.


def _spans(values: Values) -> Iterator[Span]:
    if _is_observation(values):
        yield _observation(values, None)
        return
    trace = first_of(values, "trace") or values
    root = Span(str(trace["id"]), _TRACE, None, "", "", "", trace.get("input"), trace.get("output"))
    scores = [one for one in decoded(trace.get("scores") or values.get("scores")) or () if isinstance(one, Mapping)]
    root.columns = present(session_id=first_of(trace, "sessionId", "session_id")) | {
        score_column("langfuse", one["name"]): first_of(one, "value", "stringValue") for one in scores
    }
    yield root
    for one in decoded(values.get("observations") or trace.get("observations")) or ():
        if isinstance(one, Mapping):  # A list of traces gives only their ids.
            yield _observation({**one, "traceId": root.trace}, _TRACE)


def _observation(one: Values, above: str | None) -> Span:
    parent = None if one.get("isRootObservation") else first_of(one, "parentObservationId", "parent_observation_id")
    where = (first_of(one, "traceId", "trace_id"), one["id"], parent or above, first_of(one, "startTime", "start_time"))
    kind = "llm" if one.get("type") == "GENERATION" else one.get("type")
    error = (one.get("statusMessage") or "its level is error") if one.get("level") == "ERROR" else None
    span = free_form_span(*where, kind, one.get("name"), one.get("input"), one.get("output"), error)
    span.columns = present(session_id=one.get("sessionId"))
    return span


def _is_observation(values: Values) -> bool:
    return bool(values.keys() & {"parentObservationId", "parent_observation_id", "isRootObservation"})


def _fits(values: Values) -> bool:
    is_trace = "trace" in values or bool(values.keys() & {"sessionId", "session_id", "htmlPath", "timestamp"})
    return _is_observation(values) or (is_trace and "observations" in values and bool({"id", "trace"} & {*values}))


LAYOUT = Layout("Langfuse traces", _fits, rows=partial(trace_rows, _spans))
