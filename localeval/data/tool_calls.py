"""Reads tool calls in any library's form."""

import json
from collections.abc import Mapping
from typing import Any

from localeval.core.conversation import ToolCall
from localeval.core.row import is_null
from localeval.data.cells import BadCell, as_structure, as_text, first_of

_ARGUMENT_KEYS = ("args", "arguments", "input", "input_parameters", "inputParameters", "parameters")


def as_tool_calls(value: Any) -> tuple[ToolCall, ...] | None:
    if is_null(value) or (isinstance(value, str) and not value.strip()):
        return None
    found = as_structure(value)
    if isinstance(found, str) and found.lstrip().startswith(("{", "[")):
        raise BadCell("has a tool call that is not JSON")
    return tuple(map(as_tool_call, found if isinstance(found, list | tuple) else [found]))


def as_tool_call(item: Any) -> ToolCall:
    item = as_structure(item)
    if isinstance(item, ToolCall):
        return item
    if not isinstance(item, Mapping):
        raise BadCell('has a tool call that is not an object; write it as {"name": ..., "args": {...}}')
    item = item["tool_call"] if isinstance(item.get("tool_call"), Mapping) else item
    function = item["function"] if isinstance(item.get("function"), Mapping) else item
    if not isinstance(name := first_of(function, "name", "function", "tool"), str) or not name.strip():
        raise BadCell("has a tool call with no name")
    call_id = as_text(first_of(item, "call_id", "tool_call_id", "id"))
    return ToolCall(name, _arguments(name, first_of(function, *_ARGUMENT_KEYS)), call_id)


def _arguments(name: str, given: Any) -> dict[str, Any]:
    try:
        found = json.loads(given.strip() or "null", strict=False) if isinstance(given, str) else given
    except (ValueError, RecursionError):
        raise BadCell(f"calls {name[:80]} with arguments that are not JSON") from None
    if found is not None and not isinstance(found, Mapping):
        raise BadCell(f"calls {name[:80]} with arguments that are not a JSON object")
    return dict(found or {})
