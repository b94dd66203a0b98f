"""The metrics of a ranking of ids against people's judgments, as trec_eval computes them. They need no model."""

import math
from collections.abc import Iterable
from typing import Annotated

from pydantic import Field

from localeval.core.row import Row
from localeval.core.score import Score
from localeval.scoring.definition import metric
from localeval.scoring.steps import UNIT

Depth = Annotated[int, Field(ge=1, le=10**9, strict=True)]

_NEEDS = ("retrieved_context_ids", "reference_context_ids")
_UNJUDGED = "no passage is judged for this question"


@metric(version=1, needs=_NEEDS, bounds=UNIT)
def recall_at_k(row: Row, *, k: Depth = 10) -> Score:
    """The share of the relevant passages that are among the first k."""
    if not (grades := row.reference_context_ids):
        return Score.skipped(_UNJUDGED)
    hits, relevant = _hits(row, k), sum(grade > 0 for grade in grades.values())
    return Score(len(hits) / relevant if hits else 0, ranks=[*hits], relevant=relevant)


@metric(version=1, needs=_NEEDS, bounds=UNIT)
def precision_at_k(row: Row, *, k: Depth = 10) -> Score:
    """The share of the first k places that hold a relevant passage. An empty place holds none."""
    if not row.reference_context_ids:
        return Score.skipped(_UNJUDGED)
    hits = _hits(row, k)
    return Score(len(hits) / k, ranks=[*hits])


@metric(version=1, needs=_NEEDS, bounds=UNIT)
def mrr(row: Row, *, k: Depth | None = None) -> Score:
    """One over the rank of the first relevant passage, or 0 if there is none among the first k."""
    if not row.reference_context_ids:
        return Score.skipped(_UNJUDGED)
    hits = _hits(row, k)
    return Score(1 / min(hits) if hits else 0, ranks=[*hits])


@metric(version=1, needs=_NEEDS, bounds=UNIT)
def ndcg(row: Row, *, k: Depth | None = None) -> Score:
    """The grades of the first k passages, discounted by rank, as a share of what the best order would get."""
    if not (grades := row.reference_context_ids):
        return Score.skipped(_UNJUDGED)
    hits = _hits(row, k)
    best = sorted((grade for grade in grades.values() if grade > 0), reverse=True)[:k]
    return Score(_discounted(hits.items()) / _discounted(enumerate(best, 1)) if hits else 0, ranks=[*hits])


def _hits(row: Row, k: int | None) -> dict[int, float]:
    """The grade at each rank that holds a relevant passage. A repeat takes up its place, and earns nothing."""
    left = dict(row.reference_context_ids or {})
    ranked = enumerate((row.retrieved_context_ids or ())[:k], 1)
    return {rank: grade for rank, name in ranked if name in left and (grade := left.pop(name)) > 0}


def _discounted(grades: Iterable[tuple[int, float]]) -> float:
    return sum(grade / math.log2(rank + 1) for rank, grade in grades)
