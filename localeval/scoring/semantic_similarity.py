from typing import Annotated

from pydantic import Field

from localeval.core.requests import Steps
from localeval.core.row import Row
from localeval.core.score import Score
from localeval.scoring.definition import metric
from localeval.scoring.steps import UNIT, best_of, cosine, identical_reference, score_unanswerable


@metric(version=2, needs=("response", "reference"), uses=["embedder"], bounds=UNIT, checked=True)
def semantic_similarity(row: Row, *, threshold: Annotated[float, Field(ge=0, le=1)] | None = None) -> Steps[Score]:
    """The cosine of the response's and the reference's embeddings."""
    if row.unanswerable:
        return score_unanswerable(row)
    row = identical_reference(row)
    response = row.response or ""

    def against(reference: str) -> Steps[Score]:
        value = yield from cosine(response, reference)
        passed = threshold is not None and value >= threshold and bool(response.strip())
        return Score(max(value, 0) if threshold is None else passed, cosine=value)

    return (yield from best_of(row, map(against, row.references)))
