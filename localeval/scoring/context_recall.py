from statistics import fmean

from localeval.core.requests import Steps
from localeval.core.row import Row
from localeval.core.score import Score
from localeval.scoring.definition import metric
from localeval.scoring.steps import NO_ANSWER, UNIT, best_of, check_in_contexts, listed


@metric(version=1, needs=("reference", "retrieved_contexts"), uses=["judge"], bounds=UNIT)
def context_recall(row: Row) -> Steps[Score]:
    """The share of the reference's statements that the contexts support."""

    def against(reference: str) -> Steps[Score]:
        verdicts = yield from check_in_contexts(reference, row)
        if not verdicts:
            return Score.skipped(NO_ANSWER)
        return Score(fmean(verdict.supported for verdict in verdicts), statements=listed("reference", verdicts))

    return (yield from best_of(row, map(against, row.references)))
