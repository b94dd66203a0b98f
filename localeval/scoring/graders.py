"""The four pass-or-fail graders."""

import math
from typing import Any

from localeval.core.requests import Steps, Template, Verdict
from localeval.core.row import Row
from localeval.core.score import Score
from localeval.scoring.definition import metric
from localeval.scoring.follow_ups import readings, with_history
from localeval.scoring.steps import (
    NO_CLAIMS,
    UNIT,
    ask_about,
    best_of,
    both_decline,
    check_claims,
    check_in_contexts,
    first_to_pass,
    identical_reference,
    listed,
    listed_contexts,
    score_unanswerable,
    side_by_side,
    strength,
    strongest,
    yes_probability,
)
from localeval.scoring.token_overlap import word_overlap
from localeval.text.claims import Read
from localeval.text.evidence import closest_text
from localeval.text.statements import says_nothing

_WORDING = {"supported": "supports", "contradicted": "contradicts", "not_stated": "does not state"}


def grade(passed: bool, probability: float | None, explanation: str, **details: Any) -> Score:
    return Score(passed, probability=probability, explanation=explanation, **details)


def explain_verdict(verdict: Verdict, source: str, evidence: list[str]) -> str:
    """The judge's reasoning if it gave any, and otherwise the evidence that decided."""
    finding = f'{source} {_WORDING[verdict.verdict]} "{verdict.statement}"'
    if verdict.unread_characters:
        finding += f" in the part that was read ({verdict.unread_characters:,} characters were not)"
    if verdict.reason:
        return f"{finding}: {verdict.reason}"
    quote = verdict.passage.text if verdict.passage else closest_text(verdict.statement, evidence)
    return f'{finding} (closest text: "{quote}")' if quote else f"{finding} (it is empty)"


@metric(
    version=2,
    needs=("response", "reference"),
    uses=["judge"],
    templates=["key_statement"],
    bounds=UNIT,
    checked=True,
    splits_response=False,
)
def correctness(row: Row) -> Steps[Score]:
    """1 if the response gives the reference's answer without contradicting it. Extra detail costs nothing."""
    if row.unanswerable:
        return score_unanswerable(row)
    row = identical_reference(row)
    if not isinstance(row.response, Read):  # The earlier version reports the surest of all the references.
        return (yield from best_of(row, (_against(reference, row) for reference in row.references)))
    likeliest = sorted(row.references, key=lambda reference: -word_overlap(reference, [row.response or ""]))
    return (yield from first_to_pass(likeliest, lambda reference: _against(reference, row)))


def _against(reference: str, row: Row) -> Steps[Score]:
    response = row.response or ""
    # A contradiction fails the row, so none of the response may go unread.
    verdicts = yield from check_claims(reference, response, row.user_input, max_evidence=None)
    if not verdicts:
        passed = both_decline(response, reference)
        finding = "and the response declines" if passed else "but the response does not say so"
        return grade(passed, float(passed), f"The reference says that there is no answer, {finding}.", statements=[])
    if contradicted := [verdict for verdict in verdicts if verdict.verdict == "contradicted"]:
        deciding = min(contradicted, key=strength)
    else:  # Most of the statements that answer the question must be there, so the middle one decides.
        key = sorted((yield from _key_statements(verdicts, row.user_input)), key=strength)
        deciding = key[(len(key) - 1) // 2]
    explanation = explain_verdict(deciding, "The response", [response])
    return grade(deciding.supported, deciding.probability, explanation, statements=listed("reference", verdicts))


def _key_statements(verdicts: list[Verdict], question: str | None) -> Steps[list[Verdict]]:
    """Leaves out the reference's background, where that could change the grade."""
    if question is None or len({verdict.supported for verdict in verdicts}) == 1:
        return verdicts
    asked = Template("key_statement", {"question": question})
    choices = yield from side_by_side(ask_about(verdict.statement, asked) for verdict in verdicts)
    return [verdict for verdict, choice in zip(verdicts, choices, strict=True) if choice.label == "yes"] or verdicts


@metric(version=1, needs=("user_input", "response"), uses=["judge"], templates=["relevance"], bounds=UNIT)
def relevance(row: Row) -> Steps[Score]:
    """1 if the response addresses the question, rightly or wrongly."""
    question, response = row.user_input or "", row.response or ""
    if says_nothing(response):
        return grade(False, 0.0, "The response is empty, or declines to answer.")
    # A follow-up is also asked alone, or an answer to the question before it would pass.
    asked = readings(with_history(row).user_input or "")
    choices = yield from side_by_side(ask_about(response, Template("relevance", {"question": one})) for one in asked)
    choice = min(choices, key=lambda one: (one.label == "yes", yes_probability(one) or 0))
    passed = choice.label == "yes"
    finding = "addresses" if passed else "does not address"
    evidence = f'The response {finding} the question. Its closest text: "{closest_text(question, [response])}"'
    return grade(passed, yes_probability(choice), choice.reason or evidence, model=choice.model)


@metric(version=3, needs=("response", "retrieved_contexts"), uses=["judge"], bounds=UNIT, checked=True)
def groundedness(row: Row) -> Steps[Score]:
    """1 if the contexts support all of the response. The weakest statement decides."""
    verdicts = yield from check_in_contexts(row.response or "", row)
    if not verdicts:
        return Score.skipped(NO_CLAIMS)
    weakest = min(verdicts, key=strength)
    explanation = explain_verdict(weakest, "The retrieved text", list(row.retrieved_contexts or ()))
    if weakest.supported and len(verdicts) > 1:
        explanation = f"All {len(verdicts)} statements are supported, this one least surely. {explanation}"
    return grade(weakest.supported, _chance_of_all(verdicts), explanation, statements=listed("response", verdicts))


def _chance_of_all(verdicts: list[Verdict]) -> float | None:
    """The weakest statement's probability, lowered for each other doubt, but never across a half."""
    known = sorted(verdict.probability for verdict in verdicts if verdict.probability is not None)
    if len(known) < len(verdicts):
        return None
    weakest, *others = known
    floor = 0.5 if weakest >= 0.5 else 0
    return round(floor + (weakest - floor) * math.prod(others), 6)


@metric(
    version=1, needs=("user_input", "retrieved_contexts"), uses=["judge"], templates=["relevant_context"], bounds=UNIT
)
def retrieval_relevance(row: Row) -> Steps[Score]:
    """1 if any context bears on the question. Each context is judged alone."""
    if not (contexts := row.retrieved_contexts):
        return grade(False, 0.0, "Nothing was retrieved.", contexts=[])
    question = Template("relevant_context", {"question": with_history(row).user_input})
    choices = yield from side_by_side(ask_about(context, question) for context in contexts)
    best = strongest(choices)
    index, passed = choices.index(best), best.label == "yes"
    finding = (
        f"Context {index} bears on the question" if passed else f"No context bears on the question, not even {index}"
    )
    evidence = best.reason or f'"{closest_text(row.user_input or "", [contexts[index]])}"'
    return grade(passed, yes_probability(best), f"{finding}: {evidence}", contexts=listed_contexts("relevant", choices))
