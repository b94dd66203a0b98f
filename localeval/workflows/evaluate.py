"""Scoring from Python."""

from collections.abc import Mapping, Sequence
from typing import Any

from localeval.core.errors import InputError
from localeval.core.places import home_path
from localeval.workflows.metric import Metric
from localeval.workflows.result import EvaluationResult
from localeval.workflows.score import ScoreOptions, score


def evaluate(
    dataset: Any,
    metrics: Sequence[Metric | str] | None = None,
    llm: Any = None,
    embeddings: Any = None,
    *,
    name: str | None = None,
    column_map: Mapping[str, str] | None = None,
    limit: int | None = None,
    explain: bool = False,
    cache: bool = True,
    show_progress: bool = True,
) -> EvaluationResult:
    """Scores rows and stores the run, as `localeval score` does."""
    if limit is not None and limit < 1:
        raise InputError(f"limit={limit} is not valid. Give 1 or more, or None for all rows.")
    options = ScoreOptions(
        metrics=[metrics] if isinstance(metrics, Metric | str) else list(metrics or ()),
        llm=llm,
        embeddings=embeddings,
        column_map=column_map or {},
        limit=limit,
        name=name,
        explain=explain,
        cache=cache,
        show_progress=show_progress,
    )
    return EvaluationResult(score(dataset, options), home_path())
