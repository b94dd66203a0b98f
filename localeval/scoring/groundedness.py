import math

from localeval.core.requests import Steps, Verdict
from localeval.core.row import Row
from localeval.core.score import Score
from localeval.scoring.definition import metric
from localeval.scoring.grades import explain_verdict, grade, strength
from localeval.scoring.steps import NO_CLAIMS, UNIT, check_in_contexts, listed


@metric(version=2, needs=("response", "retrieved_contexts"), uses=["judge"], bounds=UNIT)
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
