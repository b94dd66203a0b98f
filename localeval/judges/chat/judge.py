"""The generative judge: turns requests into constrained calls to a chat model, and validates every reply."""

import json
import math
import string
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import Any

from localeval.core.backend import Refreshable
from localeval.core.errors import RequestFailed, RunIncomplete, TooLong
from localeval.core.requests import Ask, Choice, Choose, Request, Split, Template, Verdict, VerdictLabel, Verify
from localeval.core.signature import Signature
from localeval.inference.scheduling import PrioritySemaphore, gather
from localeval.judges.chat.calls import ChatCalls, InvalidReply, Parts
from localeval.judges.chat.completion import ChatModel, Completion
from localeval.judges.chat.cutting import split_at_cuts
from localeval.judges.chat.splitting import split_by_model
from localeval.judges.chunking import choose_in_chunks, verify_in_chunks
from localeval.judges.templates import Templates
from localeval.text.evidence import Evidence
from localeval.text.filler import KIND_TEMPLATE
from localeval.text.statements import is_fragment, split_by_rules, text_of
from localeval.text.words import estimate_tokens

ADAPTER_VERSION = "chat3"  # Raise it with any change here, or in what it calls, that can change an answer.

_VERDICTS: dict[str, VerdictLabel] = {"yes": "supported", "no": "contradicted", "unknown": "not_stated"}
_FAILURES_IN_A_ROW = 100
_INSTRUCTION_TOKENS = 768
_MAX_JOINT_VERDICTS = 9  # Each count is a grammar to compile.


class ChatJudge:
    def __init__(self, model: ChatModel, templates: Templates, fast: bool = False, joint: bool = False) -> None:
        self._calls = ChatCalls(model, templates)
        self._fast, self._joint = fast, joint
        self._model = model
        self._templates = templates
        self._failures = 0
        # Enough to keep the model busy. Prompts rendered for thousands more would only burden the garbage collector.
        self._semaphore = PrioritySemaphore(2 * model.concurrency)

    def fingerprint(self, templates: Iterable[str] = ()) -> Signature:
        split = "cut" if self._cuts else "split"
        used = [split, "verify", "choose", "ask", "retry", *(["verify_jointly"] if self._joint else []), *templates]
        prompts = self._templates.digest({*used} - {KIND_TEMPLATE})
        kinds = {"sentence_kinds": self._templates.digest([KIND_TEMPLATE])} if KIND_TEMPLATE in used else {}
        modes = ({"split": "rules"} if self._fast else {}) | ({"verdicts": "joint"} if self._joint else {})
        return {**self._model.fingerprint(), **modes, "prompts": prompts, **kinds, "adapter": ADAPTER_VERSION}

    @property
    def _cuts(self) -> bool:
        """Whether it points at where statements begin. The first prompts, and a user's own split, write them out."""
        return "cut" in self._templates and not self._templates.is_own("split")

    def refresh(self) -> None:
        self._templates.refresh()
        if isinstance(self._model, Refreshable):
            self._model.refresh()

    async def answer(self, request: Request) -> Any:
        try:
            async with self._semaphore:
                answer = await self._answer(request)
        except RequestFailed as error:
            self._failures += not isinstance(error, TooLong)
            if self._failures < _FAILURES_IN_A_ROW:
                raise
            self._failures = 0
            raise RunIncomplete(
                f"{_FAILURES_IN_A_ROW} requests in a row failed, so check the judge. The last: {error}"
            ) from None
        if not isinstance(request, Split):  # Many splits need no model, so they do not show that it works.
            self._failures = 0
        return answer

    async def _answer(self, request: Request) -> Any:
        match request:
            case Split() if self._fast:
                return split_by_rules(text_of(request))
            case Split() if self._cuts:
                return await split_at_cuts(self._calls, request)
            case Split():
                return await split_by_model(self._calls, request)
            case Verify():
                return await self._verify(request)
            case Choose():
                return await self._choose(request)
            case Ask():
                return await self._ask(request)
        raise TypeError(f"A judge does not answer {type(request).__name__}")

    async def close(self) -> None:
        await self._model.close()

    async def _verify(self, request: Verify) -> list[Verdict]:
        tokens = await self._evidence_tokens(request.question or "")
        known: dict[tuple[str, ...], Choice] = {}
        indexed = cache(Evidence)

        async def check(statement: str, texts: list[str]) -> Verdict:
            # A small model passes most of what fits a long text's topic, unless it has the words to compare at hand.
            closest = indexed(tuple(texts)).excerpt(statement) if request.locate else None

            def render(form: str) -> Parts:
                # An answer may match in a shorter form, but a passage must support all of a statement.
                fragment = is_fragment(statement) and not request.locate
                values = {"statement": statement, "fragment": fragment, "question": request.question}
                return self._templates.render("verify", evidence=texts, closest=closest, form=form, **values)

            choice = known.get((statement, *texts)) or await self._calls.pick(render, tuple(_VERDICTS), request.explain)
            probability = choice.probabilities["yes"] if choice.probabilities else None
            return Verdict(statement, _VERDICTS[choice.label], probability, choice.model, choice.reason)

        async def check_jointly(statements: Sequence[str], texts: list[str]) -> None:
            parts = self._templates.render(
                "verify_jointly", statements=statements, evidence=texts, question=request.question
            )
            with suppress(InvalidReply, TooLong):  # Then each is asked about alone.
                choices = await self._calls.pick_each(parts, tuple(_VERDICTS), len(statements))
                known.update(((one, *texts), choice) for one, choice in zip(statements, choices, strict=True))

        statements = request.statements
        if self._joint and len(statements) > 1 and not request.explain:
            evidence = Evidence(request.evidence)
            if len(chunks := evidence.chunks(tokens)) == 1:
                groups = math.ceil(len(statements) / _MAX_JOINT_VERDICTS)
                await gather(check_jointly(statements[n::groups], evidence.texts(chunks[0])) for n in range(groups))
        return await verify_in_chunks(request, check, tokens)

    async def _choose(self, request: Choose) -> Choice:
        labels = tuple(request.labels)
        # A label's probability is read from its first token, so labels that begin alike get letters.
        distinct = len({label[0].casefold() for label in labels}) == len(labels)
        plain = all(label.isascii() and label.replace("_", "").replace(" ", "").isalnum() for label in labels)
        keys = labels if distinct and plain else tuple(string.ascii_uppercase[: len(labels)])
        meaning = dict(zip(keys, labels, strict=True))

        def asked(passage: str | None, form: str) -> Parts:
            return self._parts(request.prompt, passage=passage, form=form, reply=partial(_example_reply, form))

        def render(passage: str | None, form: str) -> Parts:
            parts = asked(passage, form)
            if _is_conversation(parts):
                return parts
            return self._templates.render("choose", prompt=parts[0][1], passage=passage, options=meaning, form=form)

        async def choose(passage: str | None) -> Choice:
            choice = await self._calls.pick(partial(render, passage), keys, request.explain)
            by_label = choice.probabilities and {meaning[key]: value for key, value in choice.probabilities.items()}
            return replace(choice, label=meaning[choice.label], probabilities=by_label)

        return await choose_in_chunks(request, choose, await self._evidence_tokens(asked("", "label")[-1][1]))

    async def _ask(self, request: Ask) -> str:
        schema = json.dumps(request.schema.model_json_schema(), ensure_ascii=False)
        parts = self._parts(request.prompt)
        if not _is_conversation(parts):
            parts = self._templates.render("ask", prompt=parts[0][1], schema=schema)
        call = await self._calls.call(parts, request.max_tokens, schema=schema)

        def read(reply: Completion) -> str:
            request.schema.model_validate_json(reply.text)
            return reply.text

        return await self._calls.generate(call, read)

    async def _evidence_tokens(self, fixed_text: str) -> int:
        """The tokens that the window leaves for evidence."""
        window = (await self._model.capabilities()).window
        return max(window - _INSTRUCTION_TOKENS - estimate_tokens(fixed_text), 128)

    def _parts(self, prompt: str | Template, **more: Any) -> Parts:
        if isinstance(prompt, str):
            return [("prompt", prompt)]
        return self._templates.render(prompt.name, **{**more, **prompt.values})


def _is_conversation(parts: Parts) -> bool:
    """A template with worked examples is sent as it is. Any other stands within `choose` or `ask`."""
    return any(role == "assistant" for role, _ in parts)


def _example_reply(form: str, verdict: str, reason: str) -> str:
    if form == "label":
        return verdict
    return json.dumps({"reason": reason, "verdict": verdict} if form == "reasoned" else {"verdict": verdict})
