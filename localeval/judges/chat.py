"""The generative judge: turns requests into constrained calls to a chat model, and validates every reply."""

import json
import string
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any, TypeVar

from localeval.core.backend import Changeable
from localeval.core.errors import RequestFailed, RunIncomplete, TooLong
from localeval.core.requests import Ask, Choice, Choose, Request, Split, Template, Verdict, VerdictLabel, Verify
from localeval.core.signature import Signature
from localeval.judges.completion import Call, ChatModel, Completion, label_probabilities, object_schema
from localeval.judges.reading import choose_in_pieces, verify_in_pieces
from localeval.judges.scheduling import together
from localeval.judges.templates import Templates
from localeval.text.claims import claim_in
from localeval.text.sentences import sentence_spans
from localeval.text.words import estimate_tokens, terms

Parsed = TypeVar("Parsed")
Parts = list[tuple[str, str]]

ADAPTER_VERSION = "chat1"  # Raise it with any change here, or in what it calls, that can change an answer.

_VERDICTS: dict[str, VerdictLabel] = {"yes": "supported", "no": "contradicted", "unknown": "not_stated"}
_STATEMENTS = object_schema(statements={"type": "array", "items": {"type": "string"}, "minItems": 1})
_ANY_STATEMENTS = object_schema(statements={"type": "array", "items": {"type": "string"}})
_SPLIT_PIECE_TOKENS = 300
_FAILURES_IN_A_ROW = 100
_LEAST_KEPT = 0.5
_REASON_TOKENS = 128
_INSTRUCTION_TOKENS = 768
# Each try after the first gets a larger budget, and a penalty that breaks the loops that small models fall into.
_TRIES = ((1, 0.0), (2, 0.5), (3, 2.0))


class _Unusable(RequestFailed):
    """The reply was cut or invalid."""


class ChatJudge:
    def __init__(self, model: ChatModel, templates: Templates) -> None:
        self._model = model
        self._templates = templates
        self._failures = 0

    def fingerprint(self, templates: Iterable[str] = ()) -> Signature:
        prompts = self._templates.digest(["split", "verify", "choose", "ask", "retry", *templates])
        return {**self._model.fingerprint(), "prompts": prompts, "adapter": ADAPTER_VERSION}

    def refresh(self) -> None:
        self._templates.refresh()
        if isinstance(self._model, Changeable):
            self._model.refresh()

    async def answer(self, request: Request) -> Any:
        try:
            answer = await self._answer(request)
        except RequestFailed as error:
            self._failures += not isinstance(error, TooLong)
            if self._failures < _FAILURES_IN_A_ROW:
                raise
            self._failures = 0
            raise RunIncomplete(
                f"{_FAILURES_IN_A_ROW} requests in a row failed, so check the judge. The last: {error}"
            ) from None
        self._failures = 0
        return answer

    async def _answer(self, request: Request) -> Any:
        match request:
            case Split():
                spans = sentence_spans(request.text)
                claims = [(start, end) for start, end in spans if claim_in(request.text[start:end])]
                return list(dict.fromkeys(await self._split(request, claims or spans)))
            case Verify():
                return await self._verify(request)
            case Choose():
                return await self._choose(request)
            case Ask():
                return await self._ask(request)
        raise TypeError(f"A judge does not answer {type(request).__name__}")

    async def close(self) -> None:
        await self._model.close()

    async def _split(self, request: Split, spans: Sequence[tuple[int, int]], may_be_empty: bool = False) -> list[str]:
        """The statements of some of a text's sentences. A long stretch, or one whose reply was cut, is halved."""
        start, end = spans[0][0], spans[-1][1]
        text = request.text[start:end]
        several = len(spans) > 1
        if not several or estimate_tokens(text) <= _SPLIT_PIECE_TOKENS:
            earlier = request.text[max(0, start - 300) : start].strip()
            parts = self._templates.render("split", text=text, question=request.question, earlier=earlier)
            budget = 48 + 2 * estimate_tokens(text) + min(estimate_tokens(request.question or ""), 64)
            call = await self._call(parts, budget, schema=_ANY_STATEMENTS if may_be_empty else _STATEMENTS)
            try:
                read = partial(_read_statements, may_be_empty=may_be_empty)
                statements = await self._generate(call, read, tries=1 if several else len(_TRIES))
            except (_Unusable, TooLong):
                if not several:
                    raise
            else:
                # A sentence that left little trace is put to the judge alone, which may still find no claim in it.
                kept = terms(" ".join(statements))
                own = {span: terms(request.text[span[0] : span[1]]) for span in spans if several}
                lost = [span for span, found in own.items() if len(found & kept) < _LEAST_KEPT * len(found)]
                again = await together(self._split(request, [span], may_be_empty=True) for span in lost)
                return [*statements, *chain.from_iterable(again)]
        middle = len(spans) // 2
        first, second = await together([self._split(request, spans[:middle]), self._split(request, spans[middle:])])
        return first + second

    async def _verify(self, request: Verify) -> list[Verdict]:
        async def check(statement: str, texts: list[str]) -> Verdict:
            def render(form: str) -> Parts:
                return self._templates.render(
                    "verify", statement=statement, evidence=texts, question=request.question, form=form
                )

            choice = await self._pick(render, tuple(_VERDICTS), request.explain)
            probability = choice.probabilities["yes"] if choice.probabilities else None
            return Verdict(statement, _VERDICTS[choice.label], probability, choice.model, choice.reason)

        return await verify_in_pieces(request, check, await self._room(request.question or ""))

    async def _choose(self, request: Choose) -> Choice:
        prompt = self._prompt(request.prompt)
        labels = tuple(request.labels)
        # A label's probability is read from its first token, so labels that begin alike get letters.
        distinct = len({label[0].casefold() for label in labels}) == len(labels)
        plain = all(label.isascii() and label.replace("_", "").replace(" ", "").isalnum() for label in labels)
        keys = labels if distinct and plain else tuple(string.ascii_uppercase[: len(labels)])
        meaning = dict(zip(keys, labels, strict=True))

        async def choose(passage: str | None) -> Choice:
            def render(form: str) -> Parts:
                return self._templates.render("choose", prompt=prompt, passage=passage, options=meaning, form=form)

            choice = await self._pick(render, keys, request.explain)
            shares = choice.probabilities and {meaning[key]: share for key, share in choice.probabilities.items()}
            return replace(choice, label=meaning[choice.label], probabilities=shares)

        return await choose_in_pieces(request, choose, await self._room(prompt))

    async def _ask(self, request: Ask) -> str:
        schema = json.dumps(request.schema.model_json_schema(), ensure_ascii=False)
        parts = self._templates.render("ask", prompt=self._prompt(request.prompt), schema=schema)
        call = await self._call(parts, request.max_tokens, schema=schema)

        def read(reply: Completion) -> str:
            request.schema.model_validate_json(reply.text)
            return reply.text

        return await self._generate(call, read)

    async def _pick(self, render: Callable[[str], Parts], labels: tuple[str, ...], explain: bool) -> Choice:
        traits = await self._model.traits()
        form = "reasoned" if explain else "label" if traits.bare_labels else "json"
        reason = {"reason": {"type": "string"}} if explain else {}
        schema = None if form == "label" else object_schema(**reason, verdict={"type": "string", "enum": labels})
        budget = max(map(len, labels)) + (2 if form == "label" else 24) + _REASON_TOKENS * explain

        def read(reply: Completion) -> Choice:
            fields = json.loads(reply.text) if schema else {"verdict": reply.text.strip()}
            label = fields["verdict"]
            if label not in labels or (explain and not isinstance(fields["reason"], str)):
                raise ValueError(f"expected one of {', '.join(labels)}")
            why = fields["reason"].strip() if explain else None
            return Choice(label, label_probabilities(reply, label, labels), traits.name, why)

        return await self._generate(await self._call(render(form), budget, schema=schema, labels=labels), read)

    async def _call(self, parts: Parts, max_tokens: int, schema: str | None, labels: tuple[str, ...] = ()) -> Call:
        defuse = (await self._model.traits()).control_tokens.defuse
        messages = tuple(("user" if role == "prompt" else role, defuse(text)) for role, text in parts)
        return Call(messages, max_tokens, schema, labels)

    async def _generate(self, call: Call, read: Callable[[Completion], Parsed], tries: int = len(_TRIES)) -> Parsed:
        first = call
        for factor, penalty in _TRIES[:tries]:
            budget = call.max_tokens * factor
            reply = await self._model.complete(replace(call, max_tokens=budget, frequency_penalty=penalty))
            problem = f"was cut at its limit of {budget} tokens"
            if reply.finished:
                try:
                    return read(reply)
                except (ValueError, LookupError, TypeError) as error:
                    problem = f"was not valid ({' '.join(str(error).split())[:200]})"
                    call = self._reminded(first)
        raise _Unusable(f"The judge's reply {problem}, on the last of {tries} tries: {reply.text[:80]!r}")

    def _reminded(self, call: Call) -> Call:
        """A greedy model that ignores the grammar would repeat itself to the same prompt."""
        *earlier, (role, text) = call.messages
        reminder = self._templates.render("retry", schema=call.schema, labels=call.labels)[0][1]
        return replace(call, messages=(*earlier, (role, f"{text}\n\n{reminder}")))

    async def _room(self, fixed_text: str) -> int:
        """The tokens that the window leaves for evidence."""
        window = (await self._model.traits()).window
        return max(window - _INSTRUCTION_TOKENS - estimate_tokens(fixed_text), 128)

    def _prompt(self, prompt: str | Template) -> str:
        return prompt if isinstance(prompt, str) else self._templates.render(prompt.name, **prompt.values)[0][1]


def _read_statements(reply: Completion, may_be_empty: bool) -> list[str]:
    statements = json.loads(reply.text)["statements"]
    if not isinstance(statements, list) or not all(isinstance(statement, str) for statement in statements):
        raise ValueError("expected a list of strings")
    # An escape can spell half of a surrogate pair, which no tokenizer takes.
    kept = [text.strip().encode(errors="replace").decode() for text in statements if text.strip()]
    if not kept and not may_be_empty:
        raise ValueError("it held no statement")
    return kept
