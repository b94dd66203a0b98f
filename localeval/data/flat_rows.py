"""A stored run as a flat table."""

from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

from localeval.core.run import Run, StoredRow, output_columns
from localeval.data.json_stream import decoder

Rows: TypeAlias = Callable[[], Iterable[StoredRow]]
"""Reads a run's rows from the start each time that it is called."""


def flat_columns(run: Run) -> list[str]:
    return [*run.columns, *(column for metric in run.metrics for column in output_columns(metric))]


def flat_row(run: Run, row: StoredRow) -> dict[str, Any]:
    """The input's columns and then each metric's three, with the details as a JSON string."""
    values: dict[str, Any] = decoder.decode(row.input)
    for metric in run.metrics:
        score = row.scores[metric]
        values.update(zip(output_columns(metric), (score.value, score.status, score.details), strict=True))
    return values
