"""What `Client.evaluate` returns."""

from __future__ import annotations

import json
from collections.abc import AsyncIterator, Iterator
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from localeval.data.cells import as_text
from localeval.workflows.experiments.attempts import Attempt
from localeval.workflows.experiments.evaluators import feedback
from localeval.workflows.result import EvaluationResult

if TYPE_CHECKING:
    import pandas as pd


class ExperimentResults(EvaluationResult):
    @property
    def experiment_name(self) -> str:
        return str(self._run.name)

    @property
    def summary_scores(self) -> dict[str, Any]:
        found = self.summary["experiment"]["summary_scores"]
        return {key: one["value"] if one["score"] is None else one["score"] for key, one in found.items()}

    def wait(self) -> None:
        """The experiment is complete already."""

    def __iter__(self) -> Iterator[dict[str, Any]]:
        for row in self._rows():
            attempt = Attempt.from_stored(row.position, json.loads(row.input))
            scores = ((name, row.scores[name]) for name in self._run.metrics)
            results = [SimpleNamespace(**feedback(name, one.value, json.loads(one.details))) for name, one in scores]
            yield {"run": attempt, "example": attempt.example, "evaluation_results": {"results": results}}

    async def __aiter__(self) -> AsyncIterator[dict[str, Any]]:
        for row in self:
            yield row

    def to_pandas(self, *, details: bool = False) -> pd.DataFrame:
        """LangSmith's columns. `details` adds each score's comment, the repetition and the trace."""
        import pandas as pd

        def cells(attempt: Attempt, results: list[Any]) -> list[dict[str, Any]]:
            groups = [
                {f"inputs.{key}": value for key, value in attempt.inputs.items()},
                {f"outputs.{key}": value for key, value in attempt.outputs.items()},
                {"error": attempt.error},
                {f"reference.{key}": value for key, value in (attempt.example.outputs or {}).items()},
                {f"feedback.{one.key}": one.value if one.score is None else one.score for one in results},
                {"execution_time": attempt.execution_time, "example_id": attempt.example.id, "id": attempt.id},
            ]
            comments = {f"comment.{one.key}": one.comment for one in results}
            return groups + [comments | {"repetition": attempt.repetition, "trace": attempt.trace}] * details

        rows = [cells(row["run"], row["evaluation_results"]["results"]) for row in self]
        columns = dict.fromkeys(name for groups in zip(*rows, strict=True) for group in groups for name in group)
        merged = [
            {
                name: as_text(value) if isinstance(value, str) else value
                for group in row
                for name, value in group.items()
            }
            for row in rows
        ]
        return pd.DataFrame(merged, columns=list(columns))
