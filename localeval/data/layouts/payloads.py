"""Finds the question, the answer and the passages in what an app was given or returned, which has no fixed form."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from localeval.core.conversation import Message, turns_of
from localeval.core.serialization import to_json
from localeval.data.cells import BadCell, as_structure, as_text, first_of
from localeval.data.fields import columns_for
from localeval.data.messages import as_history, holds_messages


def decoded(value: Any) -> Any:
    """Tools often store a payload as JSON inside a string, and some do so twice."""
    if isinstance(value, str) and value.startswith('"'):
        with suppress(ValueError):
            value = json.loads(value)
    with suppress(BadCell):
        found = as_structure(value)
        return value if isinstance(value, str) and not _has_text(found) else found
    return value


def _has_text(found: Any) -> bool:
    """An answer such as "[1, 2]" is no payload."""
    return isinstance(found, Mapping) or (
        isinstance(found, list) and all(isinstance(one, str | Mapping | list) for one in found)
    )


def field_in(payload: Any, field: str, *others: str) -> Any:
    payload = decoded(payload)
    return first_of(payload, *columns_for(field, payload), *others) if isinstance(payload, Mapping) else None


def said_in(payload: Any) -> tuple[Message, ...]:
    """What was said, if the payload is a conversation."""
    payload = decoded(payload)
    for one in (payload, field_in(payload, "user_input")):
        if holds_messages(one):
            return as_history(one) or ()
    return ()


def question_in(payload: Any) -> str | None:
    if turns := turns_of(said_in(payload)):
        return turns[-1].question
    payload = decoded(payload)
    found = field_in(payload, "user_input", "query_str", "message", "text", "problem", "content")
    if found is None and isinstance(payload, Mapping):
        found = payload.get("args") or payload.get("kwargs") or _only(payload)
    elif found is None and isinstance(payload, list):
        found = next((one for one in payload if isinstance(one, str)), None) or _only(dict(enumerate(payload)))
    return _text(payload) if found is None else question_in(found)


def answer_in(payload: Any) -> str | None:
    payload = decoded(payload)
    found = first_of(payload, "answer", "final_answer")
    if found is None and isinstance(payload, Mapping) and "answer" in payload:
        return None
    found = field_in(payload, "response", "result", "content", "text") if found is None else found
    if found is None and holds_messages(payload):
        said = as_history(payload) or ()
        return said[-1].content if said and said[-1].role == "assistant" else None
    if isinstance(found, str):
        return found
    if found is None and isinstance(payload, Mapping):
        if payload.get("role") or payload.get("tool_calls"):
            return None
        found = first_of(next(iter(payload.get("choices") or ()), payload), "message") or _only(payload)
    elif found is None and isinstance(payload, list):
        found = _only(dict(enumerate(payload)))
    return _text(payload) if found is None else answer_in(found)


def _only(payload: Mapping[Any, Any]) -> Any:
    return next(iter(payload.values())) if len(payload) == 1 else None


def _text(payload: Any) -> str | None:
    if isinstance(payload, Mapping | list | tuple):
        values = payload.values() if isinstance(payload, Mapping) else payload
        return to_json(payload) if any(one not in (None, [], {}) for one in values) else None
    return as_text(payload)
