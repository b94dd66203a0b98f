"""Makes a row of each trace, from spans that may come in any order."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

from localeval.core.conversation import Message, ToolCall, spoken, turns_of
from localeval.data.cells import BadCell, as_text, first_of
from localeval.data.ids import ID_KEYS
from localeval.data.layouts.layout import Values, present, with_columns
from localeval.data.layouts.payloads import answer_in, decoded, field_in, question_in, said_in
from localeval.data.messages import as_messages, holds_messages, result_text, written
from localeval.data.records import Record, grouped

Document: TypeAlias = tuple[str | None, str | None]  # Its id and its text.

_STEPS = ("llm", "retriever", "reranker", "tool", "embedding", "guardrail", "evaluator")  # These are never the app.


@dataclass(slots=True)
class Span:
    trace: str
    id: str
    parent: str | None
    start: Any  # A number or an ISO 8601 time, of one kind throughout a file.
    kind: str  # In lower case.
    name: str
    input: Any = None
    output: Any = None
    error: Any = None
    documents: list[Document] | None = None
    prompt: Any = None  # A model's input messages, where they are recorded apart.
    columns: dict[str, Any] = field(default_factory=dict)  # For the row.


def free_form_span(
    trace: Any, name: Any, parent: Any, start: Any, kind: Any, title: Any, given: Any, returned: Any, error: Any
) -> Span:
    """A span whose payloads are whatever the app's functions took and returned."""
    span = Span(str(trace), str(name), as_text(parent), start, str(kind).lower(), str(title), given, returned, error)
    if span.kind == "retriever":
        found = decoded(field_in(returned, "retrieved_contexts", "output", "nodes") or returned)
        span.documents = [*map(as_document, found)] if isinstance(found, list) else None
    return span


def as_document(item: Any) -> Document:
    if not isinstance(item, Mapping):
        return None, as_text(item)
    item = first_of(item, "document", "node", "kwargs") or item
    if isinstance(item, str):
        return None, item
    return as_text(first_of(item, *ID_KEYS)), as_text(first_of(item, "content", "page_content", "pageContent", "text"))


def trace_rows(spans_in: Callable[[Values], Iterable[Span]], records: Iterator[Record]) -> Iterator[Record]:
    def keyed() -> Iterator[tuple[str, tuple[Record, Span | None]]]:
        for record in records:
            read = with_columns(record, lambda values: {"_spans": list(spans_in(values))})
            if read.error:
                yield f"\0{read.place}", (read, None)
            else:
                yield from ((one.trace, (replace(record, values={}), one)) for one in read.values["_spans"])

    for group in grouped(keyed()):
        first = group[0][0]
        spans = list({span.id: span for _, span in group if span}.values())  # An exporter may send a span twice.
        yield from _rows(first, spans) if spans else [first]


def _rows(first: Record, spans: list[Span]) -> Iterator[Record]:
    name = spans[0].trace
    row = replace(first, values={"id": name})
    spans.sort(key=lambda span: (len(str(span.start)) if str(span.start).isdigit() else 0, str(span.start), span.id))
    if not (root := next((span for span in spans if not span.parent), None)):
        yield replace(row, error=f"the trace {name} has no root span, so the export may be incomplete")
        return
    known = {span.id for span in spans}
    children: dict[str, list[Span]] = defaultdict(list)
    for span in spans:
        if span is not root:
            children[span.parent if span.parent and span.parent in known else root.id].append(span)

    def below(top: Span, stop: Callable[[Span], object] = lambda _: False) -> list[Span]:
        """The span and those under it, in the order of their calls, but none under one to `stop` at."""
        found, waiting = [], [top]
        while waiting:
            found.append(span := waiting.pop())
            waiting += [] if stop(span) else children[span.id][::-1]
        return found

    apps = [span for span in below(root, lambda span: _is_app(span) or span.kind in _STEPS) if _is_app(span)]
    # Under a root that only wraps them, calls of one function are separate questions, and others are steps of one.
    separate = len(apps) > 1 and len({app.name for app in apps}) == 1
    for number, top in enumerate(apps if separate else [root], 1):
        own = [top] if separate else apps
        steps = below(top, lambda span: span.documents)
        columns = {key: value for span in reversed([root, *below(top)]) for key, value in span.columns.items()}
        values = {"id": f"{name}:{number}" if separate else name, **columns}
        holding = {span.id for span in steps if span.kind == "tool" and any(one.documents for one in below(span))}
        yield with_columns(replace(row, values=values), lambda _: _columns(top, own, steps, holding))  # noqa: B023


def _is_app(span: Span) -> bool:
    return span.input not in (None, "") and span.kind not in _STEPS


def _columns(top: Span, apps: Sequence[Span], steps: Sequence[Span], searching: set[str]) -> dict[str, Any]:
    """`searching` names the tools whose results are documents that a span under them lists."""
    models = [span for span in steps if span.kind == "llm"]
    asking = [*apps, *(span for span in steps if span.kind == "retriever"), *models]
    question = next(filter(None, (question_in(span.prompt or span.input) for span in asking)), None)
    said = next(filter(None, (said_in(span.prompt or span.input) for span in [*apps[:1], *models[:1]])), ())
    history = spoken(said[: turns[-1].start]) if (turns := turns_of(said)) else []
    answering = apps[-1:] if apps and apps[-1].output is not None else models[-1:]
    if failure := next(filter(None, (span.error for span in [top, *apps[-1:]])), None):
        raise BadCell(f"the app failed: {failure!s:.200}")
    response = next((answer_in(span.output) for span in answering), None)

    used = [message for span in steps if span.kind == "tool" for message in _tool_messages(span)]
    if not used and models and holds_messages(prompt := decoded(models[-1].prompt or models[-1].input)):
        last = turns_of(as_messages(prompt) or ())[-1:]
        used = [one for turn in last for one in turn.messages if one.tool_calls or one.role == "tool"]
    documents = _documents(steps)
    results = [one.content for one in used if one.call and one.call.id not in searching]
    texts = [text or "" for _, text in documents or ()]
    # A trace that names its documents and leaves out their text says nothing of what supports the answer.
    has_texts = any(texts) if documents else bool(results) or documents is not None
    answer = [Message("assistant", response)] if response is not None else []
    return {
        "user_input": question,
        "response": response,
        "retrieved_contexts": [*texts, *results] if has_texts else None,
        **present(
            retrieved_context_ids=[name for name, _ in documents] if _all_named(documents) else None,  # type: ignore[union-attr]
            history=written(history) or None,
        ),
        "messages": written([Message("user", question or ""), *used, *answer]),
    }


def _all_named(documents: Sequence[Document] | None) -> bool:
    return documents is not None and all(name for name, _ in documents)


def _documents(steps: Sequence[Span]) -> list[Document] | None:
    """Of what was retrieved before a reranker, the model saw only what that kept."""
    listing: list[Span] = []
    for span in (one for one in steps if one.documents is not None):
        listing = [one for one in listing if span.kind != "reranker" or one.kind == "reranker"] + [span]
    return list(dict.fromkeys(one for span in listing for one in span.documents or ())) if listing else None


def _tool_messages(span: Span) -> list[Message]:
    given = decoded(span.input)
    if isinstance(given, str) and given.lstrip().startswith("{"):
        raise BadCell(f"the tool {span.name} was called with arguments that are not JSON")
    if isinstance(given, Mapping) and {*given} == {"args", "kwargs"} and not given["args"]:
        given = given["kwargs"]
    call = ToolCall(span.name, given if isinstance(given, Mapping) else present(input=given), span.id)
    result = result_text(span.error if span.output is None else span.output)
    answered = [Message("tool", result, call=call, is_error=bool(span.error))] * bool(result or span.error)
    return [Message("assistant", tool_calls=(call,)), *answered]
