"""Reads a list of messages in any library's form, and writes it in ours."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from localeval.core.conversation import Message, Role, ToolCall, spoken
from localeval.core.row import is_null
from localeval.core.serialization import to_json
from localeval.data.cells import BadCell, as_structure, as_text, as_texts, first_of
from localeval.data.tool_calls import as_tool_call, as_tool_calls

_ROLE_KEYS = ("role", "from", "speaker", "type")
_NAMES: dict[Role, str] = {
    "system": "system developer",
    "user": "user human",
    "assistant": "assistant ai gpt agent bot model chatgpt function_call file_search_call reasoning",
    "tool": "tool function observation ipython function_call_output",
}
_ROLES = {name: role for role, names in _NAMES.items() for name in names.split()}
_TEXT_PARTS = (None, "text", "input_text", "output_text", "refusal")
_CALL_PARTS = ("tool_use", "tool_call", "server_tool_use", "mcp_tool_use")
_RESULT_PARTS = ("tool_result", "tool_call_response", "mcp_tool_result", "web_search_tool_result")


def holds_messages(value: Any) -> bool:
    """Whether a value is meant as a list of messages, even if one of them is broken."""
    try:
        return any(isinstance(one := _fields(item), Mapping) and _role_name(one) in _ROLES for item in _items(value))
    except BadCell:
        return False


def as_messages(value: Any) -> tuple[Message, ...] | None:
    if (messages := _read(value)) is None:
        return None
    paired: list[Message] = []
    by_id: dict[str | None, ToolCall] = {}
    waiting: list[ToolCall] = []
    for number, message in messages:
        if message.role == "tool":
            named = message.call.id if message.call else None
            if named and by_id:
                call = by_id.get(named)
            else:  # With no ids, results come in the order of the calls, and the last call may have several.
                call = waiting.pop(0) if waiting else paired[-1].call if paired else None
            if call is None:
                raise BadCell(f"has a tool result with no call, in message {number}")
            message = replace(message, call=call)
        elif message.tool_calls:
            waiting = [*(waiting if paired and paired[-1].tool_calls else ()), *message.tool_calls]
            by_id |= {call.id: call for call in message.tool_calls if call.id}
        elif message.role == "user":
            waiting = []
        paired.append(message)
    return tuple(paired)


def as_history(value: Any) -> tuple[Message, ...] | None:
    """It may start anywhere, even at a tool's result, since only what was said is kept."""
    messages = _read(value)
    return None if messages is None else tuple(spoken([message for _, message in messages]))


def written(messages: Sequence[Message]) -> list[dict[str, Any]]:
    """Plain data, which `as_messages` reads back as it was."""

    def one(message: Message) -> dict[str, Any]:
        more = {
            "tool_calls": [{"id": call.id, "name": call.name, "args": call.args} for call in message.tool_calls],
            "tool_call_id": message.call and message.call.id,
            "is_error": message.is_error,
        }
        contexts = {} if message.contexts is None else {"contexts": list(message.contexts)}
        return {"role": message.role, "content": message.content, **{k: v for k, v in more.items() if v}, **contexts}

    return [*map(one, messages)]


def result_text(value: Any) -> str:
    """A tool's result, which is text, parts of text, or any data."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, list | tuple) and value and all(_is_part(one) for one in value):
        return "\n".join(result_text(first_of(one, "text", "content")) for one in value)
    return to_json(value) if isinstance(value, Mapping | list | tuple) else as_text(value) or ""


def _is_part(value: Any) -> bool:
    return isinstance(value, Mapping) and value.get("type") in ("text", "input_text", "output_text", "search_result")


def _items(value: Any) -> Sequence[Any]:
    found = as_structure(value)
    found = as_structure(found.get("messages")) if isinstance(found, Mapping) else found
    if not isinstance(found, list | tuple):
        raise BadCell("holds no list of messages")
    return found


def _read(value: Any) -> list[tuple[int, Message]] | None:
    if is_null(value) or (isinstance(value, str) and not value.strip()):
        return None
    # Azure may give one context for a whole conversation.
    shared = _contexts(whole) if isinstance(whole := as_structure(value), Mapping) else None
    found = []
    for number, item in enumerate(_items(whole), 1):
        try:
            for message in _messages(_fields(item)):
                is_bare = shared and message.role == "user" and message.contexts is None
                found.append((number, replace(message, contexts=shared) if is_bare else message))
        except BadCell as error:
            raise BadCell(f"{error}, in message {number}") from None
    return found


def _fields(item: Any) -> Any:
    """A message's own keys, without the envelopes that LangChain saves it in."""
    item = item.model_dump() if hasattr(item, "model_dump") else item.tolist() if hasattr(item, "tolist") else item
    if isinstance(item, Message):
        return written([item])[0]
    if isinstance(item, Mapping) and isinstance(inner := first_of(item, "kwargs", "data"), Mapping):
        return {"type": item.get("type"), **inner}
    if isinstance(item, list | tuple) and len(item) == 2 and str(item[0]).lower() in _ROLES:
        return {"role": item[0], "content": item[1]}
    return item


def _role_name(item: Mapping[str, Any]) -> str:
    return str(first_of(item, *_ROLE_KEYS) or "").strip().lower()


def _messages(item: Any) -> Iterator[Message]:
    if isinstance(item, list | tuple) and len(item) == 2 and all(isinstance(text, str) for text in item):
        yield from (Message("user", as_text(item[0]) or ""), Message("assistant", as_text(item[1]) or ""))
        return
    if not isinstance(item, Mapping) or not (name := _role_name(item)):
        raise BadCell("has a message with no role")
    if name not in _ROLES:
        raise BadCell(f"has the role {name[:40]!r}, which is not system, user, assistant or tool")
    content = first_of(item, "content", "value", "text", "parts", "refusal", "output")
    content = content.tolist() if hasattr(content, "tolist") else content
    if name == "function_call":
        yield Message("assistant", tool_calls=as_tool_calls(item if "name" in item else content) or ())
    elif name == "file_search_call":
        yield Message("assistant", contexts=as_texts(item.get("results")))
    elif _ROLES[name] == "tool" and not (isinstance(content, list) and any(map(_is_result, content))):
        yield _result(item, content)
    elif name != "reasoning":
        yield from _with_parts(_ROLES[name], item, content)


def _is_result(part: Any) -> bool:
    return isinstance(part, Mapping) and part.get("type") in _RESULT_PARTS


def _with_parts(role: Role, item: Mapping[str, Any], content: Any) -> Iterator[Message]:
    """Results inside a message become messages of their own."""
    for used in as_structure(first_of(item, "tools_called", "toolsCalled")) or ():  # DeepEval's hold their results.
        yield Message("assistant", tool_calls=(as_tool_call(used),))
        if (output := first_of(used, "output")) is not None:
            yield Message("tool", result_text(output))
    texts: list[str] = []
    calls: list[ToolCall] = []
    contexts, has_results = _contexts(item), False
    for part in content if isinstance(content, list | tuple) else [content]:
        if not isinstance(part, Mapping):
            texts.append(as_text(part) or "")
        elif _is_result(part):
            yield from [Message(role, "".join(texts), tuple(calls))] * bool(calls)
            yield _result({**item, **part}, first_of(part, "content", "tool_result", "response", "result"))
            texts, calls, has_results = [] if calls else texts, [], True
        elif part.get("type") in _CALL_PARTS:
            calls.append(as_tool_call(part))
        elif part.get("type") == "search_result":
            contexts = (*(contexts or ()), result_text(part.get("content")))
        elif part.get("type") in _TEXT_PARTS:
            text = first_of(part, "text", "content", "refusal")
            if text is None and part.get("type") is None:
                raise BadCell("has a part with neither a type nor text")
            texts.append(as_text(text.get("value") if isinstance(text, Mapping) else text) or "")
    # LangChain repeats the calls that are among Anthropic's parts.
    calls = calls or list(as_tool_calls(first_of(item, "tool_calls", "function_call")) or ())
    if any(texts) or calls or not has_results:
        yield Message(role, _joined(texts), tuple(calls), contexts=contexts)


def _joined(texts: Sequence[str]) -> str:
    """A sentence may be split where a citation starts, and then has its own spaces."""
    parts: list[str] = []
    for text in filter(None, texts):
        runs_on = not parts or parts[-1][-1].isspace() or text[0].isspace() or text[0] in ".,;:!?)"
        parts.append(text if runs_on else f"\n{text}")
    return "".join(parts)


def _result(item: Mapping[str, Any], content: Any) -> Message:
    call_id = as_text(first_of(item, "tool_call_id", "tool_use_id", "call_id"))
    call_id = call_id or (as_text(item.get("id")) if item.get("type") == "tool_call_response" else None)
    failed = bool(first_of(item, "is_error", "error")) or item.get("status") == "error"
    text = result_text(content) or result_text(item.get("error"))
    return Message("tool", text, call=ToolCall("", id=call_id), is_error=failed)


def _contexts(item: Mapping[str, Any]) -> tuple[str, ...] | None:
    given = first_of(item, "contexts", "retrieved_contexts", "retrieval_context", "retrievalContext", "context")
    return as_texts(given.get("citations", to_json(given)) if isinstance(given, Mapping) else given)
