"""Messages, tool calls and turns, in the one form that every layout is read into."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from localeval.core.serialization import to_json

Role: TypeAlias = Literal["system", "user", "assistant", "tool"]


@dataclass(frozen=True, slots=True)
class ToolCall:
    """A call of a tool, as a `Row` holds it.

    Attributes:
        name: The tool's name.
        args: Its arguments, by name.
        id: What its result refers to it by, if anything.
    """

    name: str
    args: Mapping[str, Any] = field(default_factory=dict)
    id: str | None = None


@dataclass(frozen=True, slots=True)
class Message:
    """One message of a conversation, as a `Row` holds it.

    Attributes:
        role: "system", "user", "assistant" or "tool".
        content: Its text, which is empty if it has none.
        tool_calls: The calls that an assistant's message makes.
        call: The call that a tool's message answers.
        is_error: Whether a tool's message is marked as a failure.
        contexts: The passages that were retrieved for it, or None if the record does not say.
    """

    role: Role
    content: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    call: ToolCall | None = None
    is_error: bool = False
    contexts: tuple[str, ...] | None = None


@dataclass(frozen=True, slots=True)
class Turn:
    """What the user said, and all that followed until the user spoke again."""

    start: int  # Its place among the conversation's messages.
    messages: Sequence[Message]

    @property
    def question(self) -> str:
        return "\n".join(one.content for one in self.messages if one.role == "user" and one.content)

    @property
    def has_reply(self) -> bool:
        return any(one.role == "assistant" for one in self.messages)

    @property
    def answer_start(self) -> int:
        """Where its last run of assistant messages begins. What is said before a tool's result is not the answer."""
        ends = (place for place, one in enumerate(self.messages, 1) if one.role in ("user", "tool") or one.tool_calls)
        return max(ends, default=0)

    @property
    def response(self) -> str | None:
        said = [one.content for one in self.messages[self.answer_start :] if one.role == "assistant"]
        return "\n\n".join(filter(None, said)) if said else None

    @property
    def contexts(self) -> tuple[str, ...] | None:
        """The passages that the reply names, or else the question does, and then the tools' results."""
        named = [one for one in self.messages if one.contexts is not None]
        named = [one for one in named if one.role != "user"] or named
        results = [one.content for one in self.messages if one.role == "tool"]
        return (*(text for one in named for text in one.contexts or ()), *results) if named or results else None


def turns_of(messages: Sequence[Message]) -> list[Turn]:
    """A greeting before the user's first message belongs to no turn."""
    starts: list[int] = []
    is_asking = False
    for place, message in enumerate(messages):
        if message.role == "user" and not is_asking:
            starts.append(place)
        is_asking = message.role == "user" or (is_asking and message.role == "system")
    return [Turn(start, messages[start:end]) for start, end in zip(starts, [*starts[1:], None], strict=False)]


def calls_in(messages: Sequence[Message]) -> list[ToolCall]:
    return [call for message in messages for call in message.tool_calls]


def spoken(messages: Sequence[Message]) -> list[Message]:
    """What the user and the assistant said to each other."""
    return [one for one in messages if one.role in ("user", "assistant") and one.content.strip()]


def lines_of(messages: Sequence[Message]) -> list[tuple[str, str]]:
    """Who said what, with each call on a line of its own, and without the system's instructions."""
    lines: list[tuple[str, str]] = []
    for one in messages:
        lines += [(one.role, one.content)] * bool(one.content and one.role != "system")
        lines += [("call", f"{call.name} {to_json(call.args)}") for call in one.tool_calls]
    return lines
