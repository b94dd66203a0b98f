from statistics import fmean
from typing import Literal

from localeval.core.requests import Steps
from localeval.core.row import Row
from localeval.core.score import Score
from localeval.scoring.definition import metric
from localeval.scoring.steps import (
    UNIT,
    Beta,
    best_of,
    both_decline,
    check_claims,
    f_score,
    identical_reference,
    listed,
    score_unanswerable,
    side_by_side,
)


@metric(version=2, needs=("response", "reference"), uses=["judge"], bounds=UNIT, checked=True)
def factual_correctness(
    row: Row, *, mode: Literal["f1", "precision", "recall"] = "f1", beta: Beta = 1.0
) -> Steps[Score]:
    """Precision over the response's statements, recall over the reference's, or their F-score."""
    if row.unanswerable:
        return score_unanswerable(row)
    row = identical_reference(row)
    response = row.response or ""

    def against(reference: str) -> Steps[Score]:
        sides = {"precision": ("response", response, reference), "recall": ("reference", reference, response)}
        wanted = {name: side for name, side in sides.items() if mode in (name, "f1")}
        found = yield from side_by_side(check_claims(text, other, row.user_input) for _, text, other in wanted.values())
        shares, statements = {}, []
        for (name, (side, *_)), verdicts in zip(wanted.items(), found, strict=True):
            shares[name] = (
                fmean(one.supported for one in verdicts) if verdicts else float(both_decline(response, reference))
            )
            statements += listed(side, verdicts)
        value = f_score(shares["precision"], shares["recall"], beta) if mode == "f1" else shares[mode]
        return Score(value, statements=statements, precision=shares.get("precision"), recall=shares.get("recall"))

    return (yield from best_of(row, map(against, row.references)))
