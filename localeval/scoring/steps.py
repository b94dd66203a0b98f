"""Steps that several metrics share."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, replace
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, Field

from localeval.core.errors import RequestFailed
from localeval.core.requests import (
    MAX_EVIDENCE,
    RULE,
    Choice,
    Choose,
    Embed,
    Request,
    Split,
    Steps,
    Template,
    Verdict,
    Verify,
)
from localeval.core.row import Row
from localeval.core.score import Score
from localeval.text.claims import is_refusal
from localeval.text.statements import says_nothing, split_by_rules
from localeval.text.words import same_text

Result = TypeVar("Result")

NO_CLAIMS = "the response makes no claims"
NO_ANSWER = "the reference says that there is no answer"
UNIT = (0.0, 1.0)
Soft = Annotated[bool | None, AfterValidator(lambda soft: soft or None)]  # Off has one signature, however it is said.
Beta = Annotated[float, Field(gt=0, le=1000)]


def side_by_side(branches: Iterable[Steps[Result]]) -> Steps[list[Result]]:
    """Runs generators in step, so that their requests go out together."""
    running = dict(enumerate(branches))
    results: dict[int, Result] = {}
    answers: dict[int, Any] = dict.fromkeys(running)
    while True:
        asked: dict[int, Sequence[Request]] = {}
        for number, answer in answers.items():
            try:
                asked[number] = running[number].send(answer)
            except StopIteration as stop:
                results[number] = stop.value
        if not asked:
            return [results[number] for number in running]
        replies = iter((yield [request for requests in asked.values() for request in requests]))
        answers = {number: [next(replies) for _ in requests] for number, requests in asked.items()}


def best_of(row: Row, branches: Iterable[Steps[Score]], lowest: bool = False) -> Steps[Score]:
    """The best score over a row's references, given one branch for each."""
    return _best((yield from side_by_side(branches)), row.references, lowest)


def first_to_pass(references: Sequence[str], against: Callable[[str], Steps[Score]]) -> Steps[Score]:
    """The best pass-or-fail score, with no reference read once one has passed."""
    scores: list[Score] = []
    while len(scores) < len(references) and not any(score.value for score in scores):
        # Rounds double in size, so that a wrong answer does not wait for a hundred of them.
        scores += yield from side_by_side(map(against, references[len(scores) : 2 * len(scores) or 1]))
    return _best(scores, references[: len(scores)])


def _best(scores: Sequence[Score], references: Sequence[str], lowest: bool = False) -> Score:
    def merit(score: Score) -> tuple[bool, float, float]:
        value = score.value or 0
        return score.value is not None, -value if lowest else value, score.details.get("probability") or 0

    best, reference = max(zip(scores, references, strict=True), key=lambda pair: merit(pair[0]))
    best.details["reference"] = reference
    return best


def score_unanswerable(row: Row) -> Score:
    """For a question that its dataset marks as having no answer."""
    declined = says_nothing(row.response or "")
    explanation = (
        f"The question has no answer, {'and the response gives none' if declined else 'but the response gives one'}."
    )
    return Score(declined, unanswerable=True, probability=float(declined), explanation=explanation)


def both_decline(response: str, reference: str) -> bool:
    """Whether the response refuses where the reference too says that there is no answer."""
    return is_refusal(reference) and is_refusal(response)


def identical_reference(row: Row) -> Row:
    """The row with only the reference that equals its response, if there is one: no other can score higher."""
    same = next((text for text in row.references if same_text(text, row.response or "")), None)
    return row if same is None else replace(row, references=(same,), unanswerable=False)


def cosine(first: str, second: str) -> Steps[float]:
    """The cosine of two texts' embeddings. A blank text is like nothing."""
    if not first.strip() or not second.strip():
        return 0.0
    if same_text(first, second):
        return 1.0
    one, other = yield [Embed(first), Embed(second)]
    return round(max(-1.0, min(1.0, float(one @ other))), 6)


def check_claims(
    text: str, against: str, question: str | None, max_evidence: int | None = MAX_EVIDENCE
) -> Steps[list[Verdict]]:
    """A verdict on each statement of a text. A text that is identical to the evidence needs no model."""
    if same_text(text, against):
        return [Verdict(statement, "supported", 1.0, RULE) for statement in split_by_rules(text)]
    if says_nothing(against):  # Blank, or a refusal: it supports nothing.
        return [Verdict(statement, "not_stated", 0.0, RULE) for statement in split_by_rules(text)]
    [statements] = yield [Split(text, question)]
    [verdicts] = yield [Verify(statements, [against], question, max_evidence=max_evidence)]
    return list(verdicts)


def check_in_contexts(text: str, row: Row) -> Steps[list[Verdict]]:
    """A verdict on each statement of a text, with the passage that supports it."""
    [statements] = yield [Split(text, row.user_input)]
    contexts = row.retrieved_contexts or ()
    [verdicts] = yield [Verify(statements, contexts, row.user_input, locate=True, max_evidence=MAX_EVIDENCE)]
    return list(verdicts)


def support(verdict: Verdict, soft: bool | None) -> float:
    """What a statement counts for: 1 or 0 or, if `soft`, the probability that it is supported."""
    if not soft:
        return int(verdict.supported)
    if verdict.probability is None:
        raise RequestFailed("soft=True needs probabilities, and this judge gives none")
    return verdict.probability


def strength(verdict: Verdict) -> tuple[bool, float]:
    return verdict.supported, verdict.probability or 0


def f_score(precision: float, recall: float, beta: float) -> float:
    return (1 + beta**2) * precision * recall / (beta**2 * precision + recall) if precision and recall else 0.0


def listed(side: str, verdicts: Iterable[Verdict]) -> list[dict[str, Any]]:
    """Verdicts as they appear in a score's details."""
    return [
        {
            "side": side,
            "text": verdict.statement,
            "verdict": verdict.verdict,
            "probability": verdict.probability,
            "model": verdict.model,
            **({"reason": verdict.reason} if verdict.reason is not None else {}),
            **({"passed_on": True} if verdict.passed_on else {}),
            **({"unread_characters": verdict.unread_characters} if verdict.unread_characters else {}),
            **({"read_as": verdict.read_as} if verdict.read_as else {}),
            **({"overruled": verdict.overruled} if verdict.overruled else {}),
            **({"passage": asdict(verdict.passage)} if verdict.passage else {}),
        }
        for verdict in verdicts
    ]


def ask_about(passage: str, question: Template) -> Steps[Choice]:
    """The answer is no, by rule, for a blank passage."""
    if not passage.strip():
        return Choice("no", {"yes": 0.0, "no": 1.0}, RULE)
    [choice] = yield [Choose(question, ("yes", "no"), passage)]
    assert isinstance(choice, Choice)
    return choice


def yes_probability(choice: Choice) -> float | None:
    """The probability of yes."""
    return choice.probabilities["yes"] if choice.probabilities else None


def strongest(choices: Iterable[Choice]) -> Choice:
    return max(choices, key=lambda choice: (choice.label == "yes", yes_probability(choice) or 0))


def listed_contexts(quality: str, choices: Iterable[Choice]) -> list[dict[str, Any]]:
    """One choice for each context, as they appear in a score's details."""
    return [
        {
            "context": index,
            quality: choice.label == "yes",
            "probability": yes_probability(choice),
            "model": choice.model,
            **({"passed_on": True} if choice.passed_on else {}),
            **({"reason": choice.reason} if choice.reason is not None else {}),
        }
        for index, choice in enumerate(choices)
    ]
