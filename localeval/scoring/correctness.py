from localeval.core.requests import Steps, Template, Verdict
from localeval.core.row import Row
from localeval.core.score import Score
from localeval.scoring.definition import metric
from localeval.scoring.grades import explain_verdict, grade, strength
from localeval.scoring.questions import ask_about
from localeval.scoring.steps import (
    UNIT,
    best_of,
    both_decline,
    check_claims,
    identical_reference,
    listed,
    score_unanswerable,
    side_by_side,
)


@metric(version=1, needs=("response", "reference"), uses=["judge"], templates=["key_statement"], bounds=UNIT)
def correctness(row: Row) -> Steps[Score]:
    """1 if the response gives the reference's answer without contradicting it. Extra detail costs nothing."""
    if row.unanswerable:
        return score_unanswerable(row)
    row = identical_reference(row)
    return (yield from best_of(row, (_against(reference, row) for reference in row.references)))


def _against(reference: str, row: Row) -> Steps[Score]:
    response = row.response or ""
    verdicts = yield from check_claims(reference, response, row.user_input)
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
