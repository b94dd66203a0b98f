"""One judge's scores for a table's rows: from its runs, from a column, or from word overlap."""

import json
import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from localeval.core.calibration import merit
from localeval.core.errors import InputError
from localeval.core.row import Row
from localeval.core.run import Run
from localeval.data.cells import BadCell
from localeval.data.labels import read_mark
from localeval.engine.metric import Metric
from localeval.scoring.builtin import BUILT_IN
from localeval.scoring.token_overlap import token_recall, word_overlap
from localeval.stats.arrays import Array
from localeval.store.runs import Store
from localeval.utils.paths import home_path
from localeval.workflows.agreement.table import Table, bad_cell
from localeval.workflows.score.inputs import InputOptions
from localeval.workflows.score.runners import ModelOptions
from localeval.workflows.score.score import ScoreOptions, score

logger = logging.getLogger(__name__)


DEFAULT_THRESHOLD = 0.5


@dataclass
class Entry:
    """Higher is better, and NaN is no score. For a pair, a score is the second response's minus the first's."""

    name: str
    values: Array
    graded: Array  # A grader's probability, and otherwise the value again.
    has_probability: bool = False
    failed: int = 0
    runs: list[Run] = field(default_factory=list)
    error: str | None = None
    pass_threshold: float | None = DEFAULT_THRESHOLD  # For when no threshold is given.
    extras: dict[str, Any] = field(default_factory=dict)

    @property
    def scored(self) -> Array:
        return np.asarray(np.isfinite(self.values))

    def verdicts(self, threshold: float | None, paired: bool = False) -> Array:
        """1 or 0, or for a pair the better side: -1, 0 or 1."""
        if paired:
            return np.asarray(np.sign(self.graded) * (np.abs(self.graded) > (threshold or 1e-9)))
        if threshold is not None:
            return np.where(self.scored, self.graded >= threshold, np.nan)
        return np.where(
            self.scored & (self.pass_threshold is not None), self.values >= (self.pass_threshold or 0), np.nan
        )

    def on_its_own_scale(self, pass_at: float | None) -> None:
        """Scores such as 1 to 5 cannot pass at 0.5. They pass where the ratings do, if that is known."""
        scores = self.values[self.scored]
        if len(scores) and (np.percentile(np.abs(scores), 95) > 2.5 or scores.min() >= 1 < scores.max()):
            self.pass_threshold = pass_at


def broken_entry(name: str, table: Table, error: str) -> Entry:
    nothing = np.full(len(table), np.nan)
    return Entry(name, nothing, nothing, failed=len(table), error=error)


def column_entry(table: Table, name: str, metric: Metric | None) -> Entry:
    column = table.column(name, "--scores")
    values = np.full(len(table), np.nan)
    for position, (record, cell) in enumerate(table.cells(column)):
        try:
            values[position] = np.nan if (score := read_mark(cell, table.pair)) is None else score
        except BadCell as error:
            raise bad_cell(record, column, error) from None
    definition = BUILT_IN.get(column) or (metric._definition if metric else None)
    if definition and not definition.higher_is_better:
        logger.info("%s is read as scores of %s, where lower is better.", name, definition.name)
        values = -values if table.pair else 1 - values
    return Entry(name, values, values, failed=int(np.isnan(values).sum()))


def judged_entry(table: Table, name: str, metric: Metric, models: ModelOptions, strict: bool = False) -> Entry:
    """Stores a run for each side, so that an interrupted comparison resumes."""
    runs = []
    for column_map in table.column_maps:
        options = ScoreOptions([metric], InputOptions(column_map, strict=strict), models, content=table.content)
        runs.append(score(table.source(), options))
    return run_entry(name, runs, metric.name)


def run_entry(name: str, runs: Sequence[Run], metric: str) -> Entry:
    series = []
    failed: set[int] = set()
    with Store(home_path()) as store:
        for run in runs:
            found = np.full((2, store.count_rows(run)), np.nan)
            for row in store.rows(run):
                stored = row.scores[metric]
                if stored.status == "failed":
                    failed.add(row.position)
                elif stored.value is not None:
                    probability = json.loads(stored.details).get("probability")
                    probability = (
                        probability if stored.value in (0, 1) and isinstance(probability, int | float) else np.nan
                    )
                    higher = run.metrics[metric].higher_is_better
                    found[:, row.position] = merit(stored.value, higher), merit(probability, higher)
            series.append(found)
    values, probabilities = series[0] if len(series) == 1 else series[1] - series[0]
    graded = bool(np.isfinite(probabilities).any() and (np.isnan(probabilities) == np.isnan(values)).all())
    return Entry(name, values, probabilities if graded else values, graded, len(failed), list(runs))


def overlap_entry(table: Table, needs: Sequence[str]) -> Entry | None:
    """What shared words alone would say, by the fields that the metric reads."""
    wanted = " ".join(needs)

    def overlap(row: Row) -> float | None:
        if "retrieved_contexts" in wanted:
            text = row.reference if "reference" in wanted else row.response if "response" in wanted else row.user_input
            return word_overlap(text, row.retrieved_contexts or ()) if text else None
        if "reference" in wanted:
            return token_recall.function(row).value if row.reference and row.response is not None else None
        return word_overlap(row.user_input, [row.response or ""]) if row.user_input else None

    sides = range(len(table.column_maps))
    found = np.array([[overlap(table.row(record, side=side)) for side in sides] for record in table.records], float)
    values = found[:, 1] - found[:, 0] if table.pair else found[:, 0]
    return Entry("word overlap", values, values) if np.isfinite(values).any() else None


def default_metric(table: Table, pass_or_fail: bool) -> str | None:
    fields = table.filled_fields()
    for needs, grader, graded in (
        ({"response", "reference"}, "correctness", "answer_correctness"),
        ({"response", "retrieved_contexts"}, "groundedness", "faithfulness"),
        ({"user_input", "retrieved_contexts"}, "retrieval_relevance", "retrieval_relevance"),
        ({"user_input", "response"}, "relevance", "answer_relevancy"),
    ):
        if needs <= fields:
            return grader if pass_or_fail else graded
    return None


def no_metric(table: Table) -> InputError:
    return InputError(
        f"No metric suits the columns of {table.name}. Name one with -m, and its columns with --map FIELD=COLUMN."
    )
