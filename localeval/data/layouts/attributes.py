"""Reads a span from its attributes: OpenInference's first, and then those of OpenTelemetry's GenAI conventions."""

from collections.abc import Mapping
from typing import Any

from localeval.data.cells import as_text, first_of
from localeval.data.layouts.layout import present
from localeval.data.layouts.payloads import decoded
from localeval.data.layouts.spans import Span, as_document

_KINDS = {
    "chat": "llm", "text_completion": "llm", "generate_content": "llm", "retrieval": "retriever",
    "execute_tool": "tool", "embeddings": "embedding",
}  # fmt: skip
_READ = ("openinference", "input", "output", "retrieval", "reranker", "llm", "tool", "session", "gen_ai")


def with_attributes(span: Span, attributes: Mapping[str, Any]) -> Span:
    tree = _nested({key: value for key, value in attributes.items() if key.startswith(_READ)})

    def at(*paths: str) -> Any:
        for path in paths:
            found: Any = tree
            for key in path.split("."):
                found = first_of(found, key)
            if found is not None:
                return found
        return None

    kind = str(at("openinference.span.kind", "gen_ai.operation.name") or span.kind).lower()
    span.kind = _KINDS.get(kind, kind)
    span.prompt = _messages(at("llm.input_messages", "gen_ai.input.messages", "gen_ai.prompt"))
    reply = _messages(at("llm.output_messages", "gen_ai.output.messages", "gen_ai.completion"))
    span.input = at("input.value", "gen_ai.tool.call.arguments", "gen_ai.retrieval.query.text") or span.prompt
    span.output = reply[:1] if reply and span.kind == "llm" else at("output.value", "gen_ai.tool.call.result") or reply
    if span.kind == "tool":
        span.name = as_text(at("tool.name", "gen_ai.tool.name")) or span.name
    documents = decoded(at("reranker.output_documents", "retrieval.documents", "gen_ai.retrieval.documents"))
    if isinstance(documents, list):
        span.documents = [as_document(_nested(one)) for one in documents]
    span.columns = present(session_id=as_text(at("session.id", "gen_ai.conversation.id")))
    return span


def _messages(value: Any) -> list[Any] | None:
    if not isinstance(found := decoded(value), list):
        return None
    messages = [first_of(one, "message") or one for one in map(_nested, found)]
    for message in messages:
        if parts := first_of(message, "contents"):
            message["content"] = [first_of(part, "message_content") for part in parts]
    return messages


def _nested(flat: Any) -> Any:
    """Undoes the flattening: `a.0.b` is the key b of the first item of the list a."""
    if isinstance(flat, list):
        return [*map(_nested, flat)]
    if not isinstance(flat, Mapping):
        return flat
    branches: dict[str, Any] = {}
    for path, value in flat.items():
        key, dot, rest = path.partition(".")
        if value is None or value == "":
            continue
        if dot and isinstance(inner := branches.setdefault(key, {}), dict):
            inner[rest] = value
        elif not dot:
            branches[key] = dict(value) if isinstance(value, Mapping) else value
    if branches and all(key.isdecimal() for key in branches):
        return [_nested(branches[key]) for key in sorted(branches, key=int)]
    # Arguments and results are the user's own data, whose keys may hold dots.
    return {key: one if key in ("value", "arguments", "result") else _nested(one) for key, one in branches.items()}
