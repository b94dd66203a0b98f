"""What `evaluate` and `Client.evaluate` return."""

from __future__ import annotations

import json
import math
import re
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypedDict

from localeval.core.errors import did_you_mean
from localeval.core.row import LENIENT
from localeval.core.run import Run, StoredRow
from localeval.data.cells import as_text
from localeval.store.datasets import Example
from localeval.store.runs import Store
from localeval.workflows.experiments.attempts import Attempt, ExperimentRun
from localeval.workflows.experiments.evaluators import feedback

if TYPE_CHECKING:
    import datasets
    import pandas as pd


class EvaluationResult:
    """A stored run, as `evaluate` returns it. Its rows stay on disk until they are asked for.

    It prints as each metric's mean, with the counts if any row was skipped or failed. `len` gives the number of rows.

    Attributes:
        run_id: The id that commands such as `localeval show` take.
        summary: The object that `localeval score --json` prints.

    Example:
        >>> from localeval import evaluate
        >>> result = evaluate([{"response": "Lima", "reference": "Lima"}], ["exact_match"], show_progress=False)
        >>> result
        {'exact_match': 1.0000}
        >>> result.summary["metrics"]["exact_match"]["scored"]
        1
    """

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

    def _repr_html_(self) -> str:
        from localeval.report.html import render_page
        from localeval.workflows.runs.rows import describe_row

        metric = next(iter(self._run.metrics), None)
        with Store(self._home) as store:
            worst = [describe_row(self._run, row) for row in store.worst_rows(self._run, metric, 5)] if metric else []
        return render_page("notebook.html", summary=self.summary, metric=metric, worst=worst)

    def __getitem__(self, name: str) -> list[float]:
        """Get one metric's scores.

        Args:
            name: The metric's name in this run.

        Returns:
            A score for each row, in input order. A row with no score is NaN, and `to_pandas` says why.

        Raises:
            KeyError: If the run has no such metric.

        Example:
            >>> from localeval import evaluate
            >>> result = evaluate([{"response": "Lima", "reference": "Lima"}], ["exact_match"], show_progress=False)
            >>> result["exact_match"]
            [1.0]
        """
        if name not in self._run.metrics and (found := re.fullmatch(r"(.+)\((mode=\w+)\)", str(name))):
            info = self._run.metrics.get(found[1])  # Ragas puts the mode into the name.
            if info and found[2] in info.signature.get("parameters", "").replace('"', "").split(","):
                name = found[1]
        if name not in self._run.metrics:
            raise KeyError(f"This run has no metric {name!r}.{did_you_mean(str(name), self._run.metrics)}")
        return [_number(row, name) for row in self._rows()]

    @property
    def scores(self) -> list[dict[str, float]]:
        """For each row, its score under each metric. A row with no score is NaN.

        Example:
            >>> from localeval import evaluate
            >>> result = evaluate([{"response": "Lima", "reference": "Lima"}], ["exact_match"], show_progress=False)
            >>> result.scores
            [{'exact_match': 1.0}]
        """
        return [{name: _number(row, name) for name in self._run.metrics} for row in self._rows()]

    def to_pandas(self, *, details: bool = False) -> pd.DataFrame:
        """Convert the run to a pandas frame.

        Args:
            details: Whether to add `<metric>_details` and, if the run has one, `diagnosis`.

        Returns:
            The input with its fields under their standard names, then the scores, then `<metric>_status`.

        Example:
            >>> from localeval import evaluate
            >>> result = evaluate([{"response": "Lima", "reference": "Lima"}], ["exact_match"], show_progress=False)
            >>> list(result.to_pandas())
            ['response', 'reference', 'exact_match', 'exact_match_status']
        """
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
            if column in frame and field not in (*run.metrics, "id", *LENIENT)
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

    def to_dataset(self) -> datasets.Dataset:
        """Convert the run to a Hugging Face dataset.

        Returns:
            The input's columns as they were, then each metric's value, status and details.

        Example:
            >>> from localeval import evaluate
            >>> result = evaluate([{"response": "Lima", "reference": "Lima"}], ["exact_match"], show_progress=False)
            >>> result.to_dataset().column_names
            ['response', 'reference', 'exact_match', 'exact_match_status', 'exact_match_details']
        """
        from localeval.data.writers.arrow import as_dataset

        return as_dataset(self._run, self._rows)

    def _rows(self) -> Iterator[StoredRow]:
        with Store(self._home) as store:
            yield from store.rows(store.find(self.run_id))


def _number(row: StoredRow, name: str) -> float:
    value = row.scores[name].value
    return math.nan if value is None else value


@dataclass
class Feedback:
    """One evaluator's result for one row of an experiment.

    Attributes:
        key: The name of the score.
        score: The number, or None if the row failed, was skipped or got a category.
        value: The category or other value that the evaluator gave, if any.
        comment: The evaluator's explanation, or why there is no score.

    Example:
        >>> from localeval import Client
        >>> data = [{"inputs": {"question": "Capital of Peru?"}, "outputs": {"answer": "Lima"}}]
        >>> [row] = Client().evaluate(lambda inputs: "Lima", data, ["exact_match"], show_progress=False)
        >>> row["evaluation_results"]["results"]
        [Feedback(key='exact_match', score=1.0, value=None, comment=None)]
    """

    key: str
    score: float | None
    value: object
    comment: str | None


class ExperimentRow(TypedDict):
    """What iterating over an experiment's results gives for each row."""

    run: ExperimentRun
    example: Example
    evaluation_results: dict[Literal["results"], list[Feedback]]


class ExperimentResults(EvaluationResult):
    """A stored experiment, as `Client.evaluate` returns it.

    It has all that an `EvaluationResult` has. `for` and `async for` give a dict for each row, in the examples' order,
    with the keys `run`, `example` and `evaluation_results`.

    Example:
        >>> from localeval import Client
        >>> data = [{"inputs": {"question": "Capital of Peru?"}, "outputs": {"answer": "Lima"}}]
        >>> results = Client().evaluate(lambda inputs: "Lima", data, ["exact_match"], show_progress=False)
        >>> [row["run"].outputs for row in results]
        [{'output': 'Lima'}]
    """

    @property
    def experiment_name(self) -> str:
        """The run's name, which is the prefix, a hyphen and the id.

        Example:
            >>> from localeval import Client
            >>> data = [{"inputs": {"question": "Capital of Peru?"}, "outputs": {"answer": "Lima"}}]
            >>> results = Client().evaluate(lambda inputs: "Lima", data, experiment_prefix="v1", show_progress=False)
            >>> results.experiment_name == f"v1-{results.run_id}"
            True
        """
        return str(self._run.name)

    @property
    def summary_scores(self) -> dict[str, float | str | None]:
        """Each summary evaluator's number or category, or None if it failed.

        Example:
            >>> from localeval import Client
            >>> data = [{"inputs": {"question": "Capital of Peru?"}, "outputs": {"answer": "Lima"}}]
            >>> def count(runs):
            ...     return len(runs)
            >>> Client().evaluate(lambda inputs: "Lima", data, [], [count], show_progress=False).summary_scores
            {'count': 1.0}
        """
        found = self.summary["experiment"]["summary_scores"]
        return {key: one["value"] if one["score"] is None else one["score"] for key, one in found.items()}

    def wait(self) -> None:
        """Return at once, since the experiment is already complete. LangSmith programs call this.

        Example:
            >>> from localeval import Client
            >>> data = [{"inputs": {"question": "Capital of Peru?"}, "outputs": {"answer": "Lima"}}]
            >>> Client().evaluate(lambda inputs: "Lima", data, show_progress=False).wait()
        """

    def __iter__(self) -> Iterator[ExperimentRow]:
        for row in self._rows():
            attempt = Attempt.from_stored(row.position, json.loads(row.input))
            scores = ((name, row.scores[name]) for name in self._run.metrics)
            results = [Feedback(**feedback(name, one.value, json.loads(one.details))) for name, one in scores]
            yield {"run": attempt, "example": attempt.example, "evaluation_results": {"results": results}}

    async def __aiter__(self) -> AsyncIterator[ExperimentRow]:
        for row in self:
            yield row

    def to_pandas(self, *, details: bool = False) -> pd.DataFrame:
        """Convert the experiment to a pandas frame with LangSmith's columns.

        Args:
            details: Whether to add `comment.KEY`, `repetition` and `trace`.

        Returns:
            The columns `inputs.KEY`, `outputs.KEY`, `error`, `reference.KEY`, `feedback.KEY`, `execution_time`,
            `example_id` and `id`, with a row for each call.

        Example:
            >>> from localeval import Client
            >>> data = [{"inputs": {"question": "Capital of Peru?"}, "outputs": {"answer": "Lima"}}]
            >>> results = Client().evaluate(lambda inputs: "Lima", data, ["exact_match"], show_progress=False)
            >>> results.to_pandas()["feedback.exact_match"].tolist()
            [1.0]
        """
        import pandas as pd

        def cells(attempt: ExperimentRun, results: list[Feedback]) -> list[dict[str, Any]]:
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
