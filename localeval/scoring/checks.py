"""The layers between a response and its verdicts. They wrap a metric, so they work with every judge.

The answer is found first. Values are then respelled on their way to the judge, and checked on their way back.
"""

from collections.abc import Callable, Collection, Sequence
from copy import copy
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any, TypeVar

from localeval.core.errors import RequestFailed
from localeval.core.requests import RULE, Passage, Request, Split, Steps, Verdict, VerdictLabel, Verify
from localeval.core.row import Row
from localeval.core.score import Score
from localeval.scoring.follow_ups import with_history
from localeval.scoring.reading import Asking, read_answer
from localeval.text.answer import Answer
from localeval.text.claims import Read, addresses_judge, is_refusal, without_instructions
from localeval.text.guesses import guessed_name
from localeval.text.options import letter_with_text, letters_picked, options_in
from localeval.text.statements import is_fragment, split_by_rules
from localeval.text.tables import with_named_cells, wrong_cell
from localeval.text.values.matching import EvidenceValues

Result = TypeVar("Result")


@dataclass(frozen=True)
class Use:
    """What a metric does with a row, so that the judge is asked nothing that cannot change the score."""

    needs: Collection[str]
    has_judge: bool
    splits_response: bool


def with_checks(function: Callable[..., Steps[Score]], use: Use, given: Row, /, **parameters: Any) -> Steps[Score]:
    """Runs a metric on the answer that a row's response holds. The details say what was set aside."""
    question, options = given.user_input, options_in(given.user_input)
    evidence = [*(text for text in given.references if not is_refusal(text)), *(given.retrieved_contexts or ())]
    answer = yield from read_answer(given.response or "", question, evidence, _asking(use))
    row = copy(given)  # `replace` would forget that a row is unanswerable.
    if given.response is not None:
        # Against a reference that is an option, only the choice counts. Against contexts, its reasons count too.
        is_choice = ("reference" in use.needs and _asks_for_an_option(given, options)) or is_fragment(answer.text)
        row.response = _option_text(answer.text, options) if is_choice else answer.text
    asking: Asking = "if it may decline" if is_refusal(answer.text) else "if it is ambiguous"
    asking = asking if use.has_judge and any("reference" in need for need in use.needs) else "nothing"
    read = yield from _read_each(given.references, question, asking)
    references = {
        (row.response if text == given.response else _option_text(found.text, options)) or text: text
        for text, found in zip(given.references, read, strict=True)
    }
    row.references, row.reference = tuple(references), next(iter(references), None)
    followed = with_history(row)
    score = yield from checking_values(function(followed, **parameters), followed, question)
    if reference := references.get(score.details.get("reference", "")):
        score.details["reference"] = reference
    if answer.set_aside:
        score.details["set_aside"] = [asdict(part) for part in answer.set_aside]
    if answer.unsorted:
        score.details["unsorted"] = answer.unsorted
    if is_refusal(answer.text):
        score.details["declined"] = True
    if row.response != given.response:
        score.details["answer"] = str(row.response)
    return score


def _read_each(texts: Sequence[str], question: str | None, asking: Asking) -> Steps[list[Answer]]:
    found = []
    for text in texts:  # In turn, since `side_by_side` does not hand a failure to its branch.
        found.append((yield from read_answer(text, question, (), asking)))
    return found


def _asking(use: Use) -> Asking:
    if not use.has_judge or not any("response" in need for need in use.needs):
        return "nothing"
    return "all" if use.splits_response else "if it may decline"


def _asks_for_an_option(row: Row, options: dict[str, str]) -> bool:
    return bool(options) and any(_option_text(text, options) in options.values() for text in row.references)


def _option_text(text: str, options: dict[str, str]) -> str:
    if not options:
        return text
    letters = letters_picked(text, options) or letter_with_text(text, options)
    return Read(" or ".join(options[letter] for letter in letters)) or text


def checking_values(steps: Steps[Result], row: Row, question: str | None) -> Steps[Result]:
    """`question` is the row's own, without its history, whose values and options are about something else."""
    options = options_in(question)
    resume: Callable[[], Sequence[Request]] = partial(next, steps)
    while True:
        try:
            requests = resume()
        except StopIteration as stop:
            result: Result = stop.value
            return result
        checks = {
            index: _Check(one, row, options, question)
            for index, one in enumerate(requests)
            if isinstance(one, Verify) and one.statements
        }
        try:
            found = yield [checks[index].sent if index in checks else _sent(one) for index, one in enumerate(requests)]
        except RequestFailed as error:
            resume = partial(steps.throw, error)
        else:
            checked = [checks[index].verdicts(one) if index in checks else one for index, one in enumerate(found)]
            resume = partial(steps.send, checked)


def _sent(request: Request) -> Request:
    """A split that the revised rules do not change keeps its cache key."""
    if not isinstance(request, Split) or not isinstance(request.text, Read):
        return request
    text = "" if request.text.declines else str(request.text)
    return replace(request, text=text, prepared=split_by_rules(request.text) != split_by_rules(text))


class _Check:
    """One `Verify` request, as it goes to the judge, and the judge's verdicts as they come back."""

    def __init__(self, request: Verify, row: Row, options: dict[str, str], question: str | None) -> None:
        self._question = question if request.question == row.user_input else request.question
        self._request, self._options = request, list(options.values())
        self._in_response = request.evidence == (row.response,)
        self._source = (
            "the response has"
            if self._in_response
            else "the reference has"
            if request.evidence and request.evidence[0] in row.references
            else "the contexts have"
        )
        self._tables = [with_named_cells(text) for text in request.evidence]
        evidence = [table.text if table else text for table, text in zip(self._tables, request.evidence, strict=True)]
        # Told to pass the answer, a small model finds the reference in a response that lacks it.
        if self._in_response and not request.locate and not any(map(addresses_judge, request.statements)):
            evidence = [*map(without_instructions, evidence)]
        self._values = EvidenceValues(evidence, self._question)
        self.sent = replace(request, statements=[*map(self._values.respell, request.statements)], evidence=evidence)

    def verdicts(self, found: Sequence[Verdict]) -> list[Verdict]:
        return [self._checked(one, verdict) for one, verdict in zip(self._request.statements, found, strict=True)]

    def _checked(self, statement: str, verdict: Verdict) -> Verdict:
        read_as = verdict.statement if verdict.statement != statement else None
        verdict = replace(verdict, statement=statement, read_as=read_as, passage=self._in_original(verdict.passage))
        if verdict.supported and verdict.model != RULE and (objection := self._objection(statement)):
            label, reason = objection
            return Verdict(statement, label, 0.0, RULE, reason, overruled=verdict.model)
        return verdict

    def _objection(self, statement: str) -> tuple[VerdictLabel, str] | None:
        text = self._request.evidence[0]
        if statement in self._options and text in self._options and text != statement:
            return "contradicted", f'the option "{statement}", where {self._source} "{text}"'
        if conflict := self._values.conflict(statement):
            return "contradicted", f"{conflict.stated}, where {self._source} {conflict.found}"
        cells = [cell for table in self._tables if table for cell in table.cells]
        if cells and (found := wrong_cell(self._values.respell(statement), cells, self._request.evidence)):
            given, named = found
            return "contradicted", f"{given.text}, where {self._source} {named.text} for {named.row}, {named.column}"
        if self._in_response:
            several_options = statement in self._options and statement in text.split(" or ") and statement != text
            guesses = self._values.guesses(statement) or guessed_name(statement, text, self._question)
            if several_options or guesses:
                return "not_stated", f"the response only guesses: {guesses or text}"
        return None

    def _in_original(self, passage: Passage | None) -> Passage | None:
        if not passage or not (table := self._tables[passage.context]):
            return passage
        start, end = table.original_span(passage.start, passage.end)
        return Passage(passage.context, start, end, table.original[start:end])
