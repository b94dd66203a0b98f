from statistics import fmean

from localeval.core.requests import Steps
from localeval.core.row import Row
from localeval.core.score import Score
from localeval.scoring.definition import metric
from localeval.scoring.steps import NO_CLAIMS, UNIT, Soft, check_in_contexts, listed, support


@metric(version=2, needs=("response", "retrieved_contexts"), uses=["judge"], bounds=UNIT, checked=True)
def faithfulness(row: Row, *, soft: Soft = None) -> Steps[Score]:
    """The share of the response's statements that the contexts support."""
    verdicts = yield from check_in_contexts(row.response or "", row)
    if not verdicts:
        return Score.skipped(NO_CLAIMS)
    return Score(fmean(support(verdict, soft) for verdict in verdicts), statements=listed("response", verdicts))
