"""A cheap judge first, and a strong one for what the first is unsure of."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from localeval.core.backend import Backend, Refreshable
from localeval.core.errors import RequestFailed
from localeval.core.requests import Ask, Choice, Choose, Request, Verdict, Verify
from localeval.core.signature import Signature
from localeval.text.filler import KIND_TEMPLATE


class Cascade:
    """The first judge splits, and the second writes. Each answer says whether it was passed on."""

    def __init__(self, first: Backend, second: Backend, doubt: tuple[float, float], only_verifies: bool) -> None:
        """If the first judge `only_verifies`, it would hand other questions to a weaker model than the second."""
        self._first, self._second, self._doubt, self._only_verifies = first, second, doubt, only_verifies

    def fingerprint(self, templates: Iterable[str] = ()) -> Signature:
        names = tuple(templates)
        then = {f"then_{name}": value for name, value in self._second.fingerprint(names).items()}
        return {**self._first.fingerprint(names), "cascade": "{:g} to {:g}".format(*self._doubt), **then}

    def refresh(self) -> None:
        for judge in (self._first, self._second):
            if isinstance(judge, Refreshable):
                judge.refresh()

    async def answer(self, request: Request) -> Any:
        match request:
            case Verify():
                return await self._verify(request)
            case Choose():
                return await self._choose(request)
        return await (self._second if isinstance(request, Ask) else self._first).answer(request)

    async def close(self) -> None:
        await self._first.close()
        await self._second.close()

    async def _verify(self, request: Verify) -> list[Verdict]:
        sure: dict[str, Verdict] = {}
        with suppress(RequestFailed):  # What the first judge cannot read goes to the second.
            sure = {
                one.statement: one for one in await self._first.answer(request) if self._is_confident(one.probability)
            }
        if doubtful := [statement for statement in request.statements if statement not in sure]:
            later = await self._second.answer(replace(request, statements=doubtful))
            sure |= {verdict.statement: replace(verdict, passed_on=True) for verdict in later}
        return [sure[statement] for statement in request.statements]

    async def _choose(self, request: Choose) -> Choice:
        if not self._only_verifies or getattr(request.prompt, "name", None) == KIND_TEMPLATE:
            with suppress(RequestFailed):
                choice: Choice = await self._first.answer(request)
                if self._is_confident(_certainty(choice, request)):
                    return choice
        later: Choice = await self._second.answer(request)
        return replace(later, passed_on=True)

    def _is_confident(self, probability: float | None) -> bool:
        return probability is not None and not self._doubt[0] < probability < self._doubt[1]


def _certainty(choice: Choice, request: Choose) -> float | None:
    if not (found := choice.probabilities):
        return None
    return found[request.labels[0]] if len(found) == 2 else max(*found.values(), 0.5)
