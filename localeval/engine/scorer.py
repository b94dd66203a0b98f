"""Turns a row and its metrics into tasks for the runner."""

from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from localeval.core.backend import Backend
from localeval.core.errors import describe
from localeval.core.requests import Steps
from localeval.core.row import Row, alternatives, has_field
from localeval.core.score import Score
from localeval.engine.runner import Job, Task

RowJob: TypeAlias = Job[Row | str, Score]
"""One row to score, or the message that says why it could not be read."""


@dataclass(frozen=True)
class Scorer:
    """A metric with its parameters and models in place."""

    name: str
    function: Callable[[Row], Any]
    needs: tuple[str, ...]
    judge: Backend | None
    embedder: Backend | None
    explain: bool = False
    max_evidence: int | None = None
    adjust: Callable[[Score], Score] | None = None

    def task(self, row: Row | str) -> Task[Score]:
        return Task(self._steps(row), self.judge, self.embedder, self.explain, self.max_evidence)

    def _steps(self, row: Row | str) -> Steps[Score]:
        if isinstance(row, str):
            score = Score.failed(row)
        elif unfit := missing_field(row, self.needs):
            score = unfit
        else:
            try:
                outcome = self.function(row)
                score = _as_score((yield from outcome) if isinstance(outcome, Generator) else outcome)
            except Exception as error:
                score = Score.failed(describe(error))
        return self.adjust(score) if self.adjust else score


def row_tasks(scorers: Sequence[Scorer], row: Row | str) -> dict[str, Task[Score]]:
    return {scorer.name: scorer.task(row) for scorer in scorers}


def missing_field(row: Row, needs: Iterable[str]) -> Score | None:
    """A missing response or ranking is the system's failure. Without any other field, a metric does not apply."""
    for name in needs:
        if getattr(row, name, None) is None and not any(has_field(row, field) for field in alternatives(name)):
            return (Score.failed if name in ("response", "retrieved_context_ids") else Score.skipped)(
                f"the row has no {name}"
            )
    return None


def _as_score(outcome: Any) -> Score:
    if isinstance(outcome, Score):
        return outcome
    try:
        return Score(outcome.item() if hasattr(outcome, "item") else outcome)
    except (TypeError, ValueError):
        return Score.failed(f"the metric returned {outcome!r:.80}, and not a Score or a finite number")
