from itertools import accumulate

from localeval.core.requests import Choice, Steps, Template
from localeval.core.row import Row
from localeval.core.score import Score
from localeval.scoring.definition import metric
from localeval.scoring.questions import ask_about, listed_contexts, strongest
from localeval.scoring.steps import NO_ANSWER, NO_CLAIMS, UNIT, best_of, side_by_side
from localeval.text.evidence import divide
from localeval.text.statements import says_nothing

_ANSWER_TOKENS = 300
_TEMPLATE = "useful_context"


@metric(
    version=1, needs=("retrieved_contexts", "reference or response"), uses=["judge"], templates=[_TEMPLATE], bounds=UNIT
)
def context_precision(row: Row) -> Steps[Score]:
    """How high the contexts that help to reach the reference are ranked. With no reference, the response serves."""
    if row.references:
        return (yield from best_of(row, (_ranking(row, reference, "reference") for reference in row.references)))
    return (yield from _ranking(row, row.response or "", "response"))


@metric(version=1, needs=("retrieved_contexts", "response"), uses=["judge"], templates=[_TEMPLATE], bounds=UNIT)
def context_utilization(row: Row) -> Steps[Score]:
    """`context_precision` against the response, even where there is a reference."""
    return (yield from _ranking(row, row.response or "", "response"))


def _ranking(row: Row, answer: str, against: str) -> Steps[Score]:
    if says_nothing(answer):
        return Score.skipped(NO_ANSWER if against == "reference" else NO_CLAIMS)
    questions = [
        Template(_TEMPLATE, {"question": row.user_input, "answer": part}) for part in divide(answer, _ANSWER_TOKENS)
    ]

    def helps(context: str) -> Steps[Choice]:
        return strongest((yield from side_by_side(ask_about(context, question) for question in questions)))

    choices = yield from side_by_side(map(helps, row.retrieved_contexts or ()))
    useful = [choice.label == "yes" for choice in choices]
    precisions = [found / rank for rank, found in enumerate(accumulate(useful), 1) if useful[rank - 1]]
    average = sum(precisions) / len(precisions) if precisions else 0
    return Score(average, against=against, contexts=listed_contexts("useful", choices))
