"""What `evaluate` and `Client.evaluate` return."""

from __future__ import annotations

import json
import math
import re
from collections.abc import AsyncIterator, Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from localeval.core.errors import did_you_mean
from localeval.core.run import Run, StoredRow
from localeval.data.cells import as_text
from localeval.store.runs import Store
from localeval.workflows.experiments.attempts import Attempt
from localeval.workflows.experiments.evaluators import feedback

if TYPE_CHECKING:
    import pandas as pd


class EvaluationResult:
    """A stored run. Its rows stay on disk until they are asked for."""

    def __init__(self, run: Run, home: Path) -> None:
        assert run.summary
        self._run, self._home = run, home
        self.run_id = run.id
        self.summary: dict[str, Any] = run.summary

    def __len__(self) -> int:
        return int(self.summary["rows"])

    def __repr__(self) -> str:
        def shown(metric: dict[str, Any]) -> str:
            mean = "None" if metric["mean"] is None else f"{metric['mean']:.4f}"
            counts = ", ".join(f"{metric[status]} {status}" for status in ("scored", "skipped", "failed"))
            return f"{mean} ({counts})" if metric["skipped"] or metric["failed"] else mean

        return "{" + ", ".join(f"{name!r}: {shown(metric)}" for name, metric in self.summary["metrics"].items()) + "}"

    def __getitem__(self, name: str) -> list[float]:
        """One metric's score for each row. A row with no score is NaN, and `to_pandas` says why."""
        if name not in self._run.metrics and (found := re.fullmatch(r"(.+)\((mode=\w+)\)", str(name))):
            info = self._run.metrics.get(found[1])  # Ragas puts the mode into the name.
            if info and found[2] in info.signature.get("parameters", "").replace('"', "").split(","):
                name = found[1]
        if name not in self._run.metrics:
            raise KeyError(f"This run has no metric {name!r}.{did_you_mean(str(name), self._run.metrics)}")
        return [_number(row, name) for row in self._rows()]

    @property
    def scores(self) -> list[dict[str, float]]:
        return [{name: _number(row, name) for name in self._run.metrics} for row in self._rows()]

    def to_pandas(self, *, details: bool = False) -> pd.DataFrame:
        """The input, with standard fields under their standard names, then the scores and their statuses."""
        import pandas as pd

        run = self._run
        rows = list(self._rows())
        inputs = [json.loads(row.input) for row in rows]
        frame = pd.DataFrame(inputs, columns=run.columns)
        if run.schema:
            from localeval.data.writers.arrow import input_schema, restorer

            for column in input_schema(run):
                if column.name in frame and (restore := restorer(column.type)):
                    frame[column.name] = [restore(values.get(column.name)) for values in inputs]
        names = {
            column: field
            for field, column in run.mapping.items()
            if column in frame and field not in (*run.metrics, "id")
        }
        names |= {field: f"unused_{field}" for field in names.values() if field in frame and field not in names}
        frame = frame.rename(columns=names)
        for name in run.metrics:
            frame[name] = [_number(row, name) for row in rows]
        for name in run.metrics:
            frame[f"{name}_status"] = [row.scores[name].status for row in rows]
            if details:
                frame[f"{name}_details"] = [json.loads(row.scores[name].details) for row in rows]
        if details and self.summary["diagnosis"] and "diagnosis" not in frame:
            frame["diagnosis"] = [row.diagnosis for row in rows]
        return frame

    def to_dataset(self) -> Any:
        """A `datasets.Dataset` of the input's columns as they were, plus each metric's value, status and details."""
        from localeval.data.writers.arrow import as_dataset

        return as_dataset(self._run, self._rows)

    def _rows(self) -> Iterator[StoredRow]:
        with Store(self._home) as store:
            yield from store.rows(store.find(self.run_id))


def _number(row: StoredRow, name: str) -> float:
    value = row.scores[name].value
    return math.nan if value is None else value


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
