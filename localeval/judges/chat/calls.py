"""Gets a valid reply from a chat model, or fails. Every reply is validated."""

import json
import re
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from localeval.core.errors import RequestFailed
from localeval.core.requests import Choice
from localeval.judges.chat.completion import (
    Call,
    ChatModel,
    Completion,
    label_probabilities,
    numbered_lines,
    object_schema,
)
from localeval.judges.templates import Templates

Parsed = TypeVar("Parsed")
Parts = list[tuple[str, str]]

_REASON_TOKENS = 128
_TOKENS_PER_LINE = 12  # Enough to spell a line out letter by letter.
# Each try after the first gets a larger budget, and a penalty that breaks the loops that small models fall into.
_TRIES = ((1, 0.0), (2, 0.5), (3, 2.0))


class InvalidReply(RequestFailed):
    """The reply was cut or invalid."""


class ChatCalls:
    def __init__(self, model: ChatModel, templates: Templates) -> None:
        self.model, self.templates = model, templates

    async def pick(self, render: Callable[[str], Parts], labels: tuple[str, ...], explain: bool) -> Choice:
        capabilities = await self.model.capabilities()
        form = "reasoned" if explain else "label" if capabilities.bare_labels else "json"
        reason = {"reason": {"type": "string"}} if explain else {}
        schema = None if form == "label" else object_schema(**reason, verdict={"type": "string", "enum": labels})
        budget = max(map(len, labels)) + (2 if form == "label" else 24) + _REASON_TOKENS * explain

        def read(reply: Completion) -> Choice:
            fields = json.loads(reply.text) if schema else {"verdict": reply.text.strip()}
            label = fields["verdict"]
            if label not in labels or (explain and not isinstance(fields["reason"], str)):
                raise ValueError(f"expected one of {', '.join(labels)}")
            why = fields["reason"].strip() if explain else None
            return Choice(
                label, label_probabilities(reply, reply.text.rfind(label), label, labels), capabilities.name, why
            )

        return await self.generate(await self.call(render(form), budget, schema=schema, labels=labels), read)

    async def pick_each(self, parts: Parts, labels: tuple[str, ...], count: int) -> list[Choice]:
        """`count` labels in one reply, on numbered lines. The grammar holds the numbers, so none can be lost."""
        name = (await self.model.capabilities()).name
        pattern = numbered_lines(labels, count)

        def read(reply: Completion) -> list[Choice]:
            if not (found := re.fullmatch(pattern, reply.text.rstrip())):
                raise ValueError(f"expected {count} numbered lines")
            return [
                Choice(label, label_probabilities(reply, found.start(number), label, labels), name)
                for number, label in enumerate(found.groups(), 1)
            ]

        call = await self.call(parts, count * _TOKENS_PER_LINE, None, labels)
        return await self.generate(replace(call, pattern=pattern), read, retry=False)

    async def call(self, parts: Parts, max_tokens: int, schema: str | None, labels: tuple[str, ...] = ()) -> Call:
        escape = (await self.model.capabilities()).special_tokens.escape
        messages = tuple(("user" if role == "prompt" else role, escape(text)) for role, text in parts)
        return Call(messages, max_tokens, schema, labels)

    async def generate(self, call: Call, read: Callable[[Completion], Parsed], retry: bool = True) -> Parsed:
        first, tries = call, len(_TRIES) if retry else 1
        for factor, penalty in _TRIES[:tries]:
            budget = call.max_tokens * factor
            reply = await self.model.complete(replace(call, max_tokens=budget, frequency_penalty=penalty))
            problem = f"was cut at its limit of {budget} tokens"
            if reply.finished:
                try:
                    return read(reply)
                except (ValueError, LookupError, TypeError) as error:
                    problem = f"was not valid ({' '.join(str(error).split())[:200]})"
                    call = self._with_reminder(first)
        raise InvalidReply(f"The judge's reply {problem}, on the last of {tries} tries: {reply.text[:80]!r}")

    def _with_reminder(self, call: Call) -> Call:
        """A greedy model that ignores the grammar would repeat itself to the same prompt."""
        *earlier, (role, text) = call.messages
        reminder = self.templates.render("retry", schema=call.schema, labels=call.labels)[0][1]
        return replace(call, messages=(*earlier, (role, f"{text}\n\n{reminder}")))
