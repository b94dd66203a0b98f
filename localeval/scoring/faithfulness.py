from statistics import fmean

from localeval.core.requests import Steps
from localeval.core.row import Row
from localeval.core.score import Score
from localeval.scoring.definition import metric
from localeval.scoring.steps import NO_CLAIMS, UNIT, check_in_contexts, listed


@metric(version=1, needs=("response", "retrieved_contexts"), uses=["judge"], bounds=UNIT)
def faithfulness(row: Row) -> Steps[Score]:
    """The share of the response's statements that the contexts support."""
    verdicts = yield from check_in_contexts(row.response or "", row)
    if not verdicts:
        return Score.skipped(NO_CLAIMS)
    return Score(fmean(verdict.supported for verdict in verdicts), statements=listed("response", verdicts))
