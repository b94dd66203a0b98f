"""The embedded judge: splits by rules, and has a small model score labels in one pass."""

import math
import string
from collections.abc import AsyncIterator, Iterable, Sequence
from functools import partial
from typing import Any

from pydantic import ValidationError

from localeval.core.errors import CannotWrite, RequestFailed, describe
from localeval.core.requests import RULE, Ask, Choice, Choose, Request, Split, Template, Verdict, VerdictLabel, Verify
from localeval.core.serialization import to_json
from localeval.core.signature import Signature
from localeval.inference.scheduling import Lazy, gather, run_in_thread
from localeval.inference.tokenizer import name_characters
from localeval.judges.chunking import choose_in_chunks, verify_in_chunks
from localeval.judges.settings import Settings, weights_of
from localeval.judges.templates import Templates
from localeval.judges.verifier.formats import Classifier, TextToText, open_small_model, verifier_precision
from localeval.judges.verifier.schema_filling import SchemaField, SchemaFiller
from localeval.text.claims import addresses_judge
from localeval.text.evidence import closest_text
from localeval.text.statements import is_fragment, split_by_rules
from localeval.text.words import seems_foreign, terms

ADAPTER_VERSION = "verifier2"  # Raise it with any change here, or in what it calls, that can change an answer.

_CHUNK_TOKENS = 450
_FOCUS_TOKENS = 130
_PHRASE_TOKENS = (96, 512)  # For a first try and a second.
_WEIGHTS = ("head_start", "doubt_discount", "per_new_word", "if_all_new", "any_new_number")
_VERDICTS: tuple[VerdictLabel, ...] = ("supported", "contradicted", "not_stated")

Parts = dict[str, str]


class VerifierJudge:
    """Each prompt goes to the first of its models whose tokenizer can represent all of it."""

    def __init__(self, settings: Settings, templates: Templates) -> None:
        self._templates = templates
        self._weights = weights_of(settings)
        self._dtype = verifier_precision(settings.dtype, self._weights[0])
        self._models = [
            Lazy(partial(run_in_thread, open_small_model, weights, self._dtype)) for weights in self._weights
        ]

    def fingerprint(self, templates: Iterable[str] = ()) -> Signature:
        first, *second = self._weights
        return {
            "judge": f"verifier:{first.identity}",
            **({"second_reader": second[0].identity} if second else {}),
            "dtype": self._dtype,
            "prompts": self._templates.digest(["verify", "choose", "ask", *templates]),
            "adapter": ADAPTER_VERSION,
        }

    def refresh(self) -> None:
        self._templates.refresh()

    async def answer(self, request: Request) -> Any:
        match request:
            case Split():
                return split_by_rules(request.text)
            case Verify():
                check = partial(self._check, request, terms(" ".join([*request.evidence, request.question or ""])))
                return await verify_in_chunks(request, check, _CHUNK_TOKENS, _FOCUS_TOKENS)
            case Choose():
                return await choose_in_chunks(request, partial(self._choose, request), _CHUNK_TOKENS)
            case Ask():
                return await self._ask(request)
        raise TypeError(f"A judge does not answer {type(request).__name__}")

    async def close(self) -> None:
        for model in self._models:
            model.reset()

    async def _check(self, request: Verify, known: frozenset[str], statement: str, texts: list[str]) -> Verdict:
        # A small model agrees with "This answer is correct" whatever the evidence says.
        if addresses_judge(statement) and not any(map(addresses_judge, texts)):
            reason = "It speaks to the judge, and the evidence does not." if request.explain else None
            return Verdict(statement, "not_stated", 0.0, RULE, reason)
        values = {"statement": statement, "fragment": is_fragment(statement), "evidence": texts}
        model, parts = await self._route(self._render("verify", **values, question=request.question))
        shares: Sequence[float]
        if isinstance(model, TextToText):
            shares = await model.score(parts["prompt"], [parts[name] for name in _VERDICTS])
            english = not any(
                seems_foreign(f"{request.question or ''} {text}") for text in (statement, " ".join(texts))
            )
            chance = _chance_of_support(shares, terms(statement), known, parts, english)
        else:
            shares = await model.entail(parts["premise"], parts["hypothesis"])
            chance = shares[0]
        verdict = _VERDICTS[0 if chance >= 0.5 else 1 if shares[1] > shares[2] else 2]
        # A verifier gives no reasons, so its explanation is the text that it went by.
        reason = f'The closest evidence is "{closest_text(statement, texts)}"' if request.explain else None
        return Verdict(statement, verdict, round(chance, 4), model.name, reason)

    async def _choose(self, request: Choose, passage: str | None) -> Choice:
        question = self._prompt(request.prompt, passage=passage)
        # Our own templates place the passage and the labels themselves.
        if isinstance(request.prompt, Template) and "hypothesis" in question:
            model, parts = await self._route(question)
            if isinstance(model, TextToText):
                yes, no = await model.score(parts["prompt"], request.labels)
                even = float(parts.get("even_odds", 0.5))  # The model's probability that should count as a half.
                shares = [yes / even, no / (1 - even)]
            else:
                supported, *_ = await model.entail(parts["premise"], parts["hypothesis"])
                shares = [supported, 1 - supported]
            return _choice(request.labels, shares, model.name)
        return await self._pick(question["prompt"], passage, list(request.labels))

    async def _pick(self, prompt: str, passage: str | None, labels: list[str]) -> Choice:
        def render(keys: Sequence[str]) -> Parts:
            return self._render("choose", prompt=prompt, passage=passage, options=dict(zip(keys, labels, strict=True)))

        model, parts = await self._route(render(labels))
        if isinstance(model, Classifier):
            found = await gather(model.entail(parts["premise"], parts[f"hypothesis {n}"]) for n in range(len(labels)))
            return _choice(labels, [supported for supported, *_ in found], model.name)
        keys = model.coverage.rewrite(labels)
        if len(set(model.first_tokens(keys))) < len(keys):  # Labels that begin alike get letters.
            keys = list(string.ascii_uppercase[: len(labels)])
            [parts["prompt"]] = model.coverage.rewrite([render(keys)["prompt"]])
        return _choice(labels, await model.score(parts["prompt"], keys), model.name)

    async def _ask(self, request: Ask) -> str:
        question = self._prompt(request.prompt)

        def prompt_for(blank: SchemaField) -> str:
            """A template may word the question for each field, in a part named after it."""
            return question.get(blank.name) or self._render("ask", prompt=question["prompt"], blank=blank)["prompt"]

        async def pick(blank: SchemaField, labels: list[str]) -> str:
            return (await self._pick(prompt_for(blank), None, labels)).label

        async def write(blank: SchemaField, count: int) -> list[str]:
            async for model, [prompt], unreadable in self._readings([prompt_for(blank)]):
                if isinstance(model, TextToText) and not unreadable:
                    for limit in sorted({min(request.max_tokens, most) for most in _PHRASE_TOKENS}):
                        if drafts := await model.write(prompt, count, limit):
                            return drafts
                    raise RequestFailed(f"{model.name} did not finish the field {blank.name} within its token limit")
            raise CannotWrite(
                f"No model of this judge can both read the prompt and write {blank.name}. Use a chat judge"
            )

        reply = to_json(await SchemaFiller(request.schema.model_json_schema(), pick, write).fill())
        try:
            request.schema.model_validate_json(reply)
        except ValidationError as error:
            raise RequestFailed(f"The judge's answer does not fit the schema: {describe(error)[:300]}") from None
        return reply

    async def _route(self, parts: Parts) -> tuple[TextToText | Classifier, Parts]:
        async for model, texts, unreadable in self._readings(list(parts.values())):
            if not unreadable:
                return model, dict(zip(parts, texts, strict=True))
        raise RequestFailed(
            f"No model of this judge can read {name_characters(unreadable)}. "
            "Remove those characters, or use a vllm: or hf: judge"
        )

    async def _readings(self, texts: list[str]) -> AsyncIterator[tuple[TextToText | Classifier, list[str], list[str]]]:
        """For each model in turn: the texts as it would get them, and the characters that it still cannot read."""
        for opened in self._models:
            model = await opened.get()
            rewritten = model.coverage.rewrite(texts)
            yield model, rewritten, model.coverage.unreadable(rewritten)

    def _prompt(self, prompt: str | Template, **more: Any) -> Parts:
        return {"prompt": prompt} if isinstance(prompt, str) else self._render(prompt.name, **prompt.values, **more)

    def _render(self, name: str, /, **values: Any) -> Parts:
        return dict(self._templates.render(name, **values))


def _chance_of_support(
    shares: Sequence[float], said: frozenset[str], known: frozenset[str], parts: Parts, english: bool
) -> float:
    """The model's opinion, weighed as its template says with the statement's terms that the evidence lacks."""
    head_start, discount, per_word, for_all, for_number = (float(parts.get(name, 0)) for name in _WEIGHTS)
    new = said - known
    shift = -for_number * any(map(str.isdigit, new))
    if english:  # Elsewhere `terms` knows neither the little words nor the endings.
        shift += head_start - len(new) * (per_word + for_all / max(len(said), 1))
    supported = shares[0] * math.exp(shift)
    return supported / (supported + shares[1] + shares[2] * math.exp(-discount))


def _choice(labels: Sequence[str], weights: Sequence[float], model: str) -> Choice:
    total = sum(weights)
    shares = {label: round(weight / total, 4) for label, weight in zip(labels, weights, strict=True)}
    return Choice(max(labels, key=shares.__getitem__), shares, model)
