"""The embedded judge: splits by rules, and has a small model score labels in one pass."""

import logging
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import Any, TypeVar

from pydantic import ValidationError

from localeval.core.errors import CannotWrite, InputError, RequestFailed, describe, did_you_mean
from localeval.core.requests import (
    RULE,
    Ask,
    Choice,
    Choose,
    FollowUp,
    Request,
    Split,
    Template,
    Verdict,
    VerdictLabel,
    Verify,
)
from localeval.core.serialization import to_json
from localeval.core.signature import Signature
from localeval.hub.weights import Weights
from localeval.inference.scheduling import Lazy, run_in_thread
from localeval.judges.chunking import choose_in_chunks, verify_in_chunks
from localeval.judges.settings import Settings
from localeval.judges.templates import Templates
from localeval.judges.verifier.formats import FlanT5, Nli, Premise, Probabilities, VerifierFormat, default_format
from localeval.judges.verifier.guardian import GraniteGuardian
from localeval.judges.verifier.models import OnlyVerifies, Unreadable, verifier_precision
from localeval.judges.verifier.published import FactCG, Hhem, LettuceDetect, MiniCheck
from localeval.judges.verifier.schema_filling import SchemaField, SchemaFiller
from localeval.judges.verifier.sentence_kinds import SentenceKinds
from localeval.judges.verifier.trained import TrainedNli
from localeval.text.claims import addresses_judge
from localeval.text.evidence import closest_text
from localeval.text.filler import KIND_TEMPLATE
from localeval.text.statements import is_fragment, split_by_rules, text_of
from localeval.text.words import terms

logger = logging.getLogger(__name__)

FORMATS: dict[str, type[VerifierFormat]] = {
    "flan-t5": FlanT5,
    "nli": Nli,
    "minicheck": MiniCheck,
    "factcg": FactCG,
    "hhem": Hhem,
    "lettucedetect": LettuceDetect,
    "granite-guardian": GraniteGuardian,
    "trained": TrainedNli,
}
ADAPTER_VERSION = "verifier2"  # Raise it with any change here, or in what it calls, that can change an answer.

_PHRASE_TOKENS = (96, 512)  # For a first try and a second.

Result = TypeVar("Result")


class _Reader:
    """One of the judge's models, in its declared format or else the default one."""

    def __init__(self, weights: Weights, declared: str | None, dtype: str, templates: Templates) -> None:
        if declared is not None and declared not in FORMATS:
            raise InputError(
                f"Unknown verifier_format {declared!r}.{did_you_mean(declared, FORMATS)} "
                f"Use one of {', '.join(FORMATS)}, or leave it out."
            )
        own = declared if declared and declared != default_format(weights) else None
        self._weights, self._suffix = weights, f",format={own}" if own else ""
        self.templates = FORMATS[own].templates if own else VerifierFormat.templates

        async def open_format() -> VerifierFormat:
            opened = await run_in_thread(lambda: FORMATS[own or default_format(weights)](weights, dtype, templates))
            if not declared:
                await opened.confirm()
            return opened

        self.format = Lazy(open_format)

    @property
    def identity(self) -> str:
        return self._weights.identity + self._suffix


class VerifierJudge:
    """Each prompt goes to the first of its models whose tokenizer can represent all of it."""

    def __init__(self, settings: Settings, templates: Templates) -> None:
        self._templates = templates
        weights = [Weights(ref, settings) for ref in settings.model_refs]
        self._dtype = verifier_precision(settings.dtype, weights[0])
        self._readers = [
            _Reader(one, ref.verifier_format, self._dtype, templates)
            for one, ref in zip(weights, settings.model_refs, strict=True)
        ]
        self._kinds = SentenceKinds(weights, self._dtype)
        self._warned = False

    def fingerprint(self, templates: Iterable[str] = ()) -> Signature:
        first, *second = self._readers
        used = {*templates, *(name for reader in self._readers for name in reader.templates)}
        return {
            "judge": f"verifier:{first.identity}",
            **({"second_reader": second[0].identity} if second else {}),
            "dtype": self._dtype,
            "prompts": self._templates.digest({"ask", *used} - {KIND_TEMPLATE}),
            **({"sentence_kinds": self._kinds.identity} if KIND_TEMPLATE in used else {}),
            "adapter": ADAPTER_VERSION,
        }

    def refresh(self) -> None:
        self._templates.refresh()

    async def answer(self, request: Request) -> Any:
        match request:
            case Split():
                return split_by_rules(text_of(request))
            case Verify():
                return await self._verify(request)
            case Choose(Template(name, values)) if name == KIND_TEMPLATE:
                return await self._kinds.choose(values["sentence"])
            case Choose():
                choose = partial(self._choose, request.prompt, request.labels)
                return await choose_in_chunks(request, choose, (await self._readers[0].format.get()).chunk_tokens)
            case Ask():
                return await self._ask(request)
        raise TypeError(f"A judge does not answer {type(request).__name__}")

    async def close(self) -> None:
        for reader in self._readers:
            reader.format.reset()
        self._kinds.encoder.reset()

    async def _verify(self, request: Verify) -> list[Verdict]:
        known_terms = cache(lambda question: terms(" ".join([*request.evidence, question or ""])))
        passes: dict[tuple[VerifierFormat, str | None, tuple[str, ...]], Lazy[list[Probabilities]]] = {}

        async def score(statement: str, texts: list[str], model: VerifierFormat) -> Probabilities:
            question = _question_for(statement, request)
            premise = Premise(texts, question, known_terms(question))
            if not model.one_pass:
                return (await model.verify([statement], premise))[0]
            # It always gets every statement, so that no verdict depends on which others are still undecided.
            read = Lazy(partial(model.verify, request.statements, premise))
            shared = passes.setdefault((model, question, tuple(texts)), read)
            return dict(zip(request.statements, await shared.get(), strict=True))[statement]

        async def check(statement: str, texts: list[str]) -> Verdict:
            # A small model agrees with "This answer is correct" whatever the evidence says.
            if addresses_judge(statement) and not any(map(addresses_judge, texts)):
                reason = "It speaks to the judge, and the evidence does not." if request.explain else None
                return Verdict(statement, "not_stated", 0.0, RULE, reason)
            found, name = await self._route(partial(score, statement, texts))
            # A verifier gives no reasons, so its explanation is the text that it went by.
            reason = f'The closest evidence is "{closest_text(statement, texts)}"' if request.explain else None
            return Verdict(statement, _label(found), round(found.supported, 4), name, reason)

        first = await self._readers[0].format.get()
        # A chunk that is put together for one statement could not be shared with the others.
        return await verify_in_chunks(request, check, first.chunk_tokens, 0 if first.one_pass else first.focus_tokens)

    async def _choose(self, prompt: str | Template, labels: Sequence[str], passage: str | None) -> Choice:
        weights, name = await self._route(lambda model: model.choose(prompt, passage, labels))
        probabilities = {label: round(weight / sum(weights), 4) for label, weight in zip(labels, weights, strict=True)}
        return Choice(max(labels, key=probabilities.__getitem__), probabilities, name)

    async def _ask(self, request: Ask) -> str:
        def prompt_for(field: SchemaField) -> str:
            """A template may word the question for each field, in a part named after it, from the `earlier` ones."""
            question = self._templates.parts(request.prompt, earlier=field.earlier)
            return (
                question.get(field.name)
                or self._templates.parts(Template("ask"), prompt=question["prompt"], blank=field)["prompt"]
            )

        async def pick(field: SchemaField, labels: list[str]) -> str:
            return (await self._choose(prompt_for(field), labels, None)).label

        async def write(field: SchemaField, count: int) -> list[str]:
            for reader in self._readers:
                model = await reader.format.get()
                with suppress(Unreadable, CannotWrite):
                    for limit in sorted({min(request.max_tokens, most) for most in _PHRASE_TOKENS}):
                        if candidates := await model.write(prompt_for(field), count, limit):
                            return candidates
                    raise RequestFailed(f"{model.name} did not finish the field {field.name} within its token limit")
            raise CannotWrite(
                f"No model of this judge can both read the prompt and write {field.name}. Use a chat judge"
            )

        reply = to_json(await SchemaFiller(request.schema.model_json_schema(), pick, write).fill())
        try:
            request.schema.model_validate_json(reply)
        except ValidationError as error:
            raise RequestFailed(f"The judge's answer does not fit the schema: {describe(error)[:300]}") from None
        return reply

    async def _route(self, ask: Callable[[VerifierFormat], Awaitable[Result]]) -> tuple[Result, str]:
        """The answer of the first model that can read the prompt, and that model's name."""
        *earlier, last = self._readers
        for reader in earlier:
            model = await reader.format.get()
            try:
                return await ask(model), model.name
            except Unreadable as error:
                if isinstance(error, OnlyVerifies) and not self._warned:
                    self._warned = True
                    logger.warning("%s only checks claims, so its second reader answers other questions.", model.name)
        model = await last.format.get()
        return await ask(model), model.name


def _question_for(statement: str, request: Verify) -> str | None:
    """A verifier takes the question for evidence, so against contexts only a fragment gets the history with it."""
    if isinstance(request.question, FollowUp) and request.locate and not is_fragment(statement):
        return request.question.own
    return request.question


def _label(found: Probabilities) -> VerdictLabel:
    if found.supported >= 0.5:
        return "supported"
    return "contradicted" if found.contradicted > found.not_stated else "not_stated"
