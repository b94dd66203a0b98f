"""Tests a judge on altered rows whose right outcome is known."""

import logging
from collections import defaultdict
from dataclasses import replace
from itertools import islice
from typing import Any

from localeval.core.row import Row, extra_columns
from localeval.core.score import Score
from localeval.core.serialization import to_json
from localeval.data.fields import other_columns
from localeval.engine.metric import Metric
from localeval.engine.runner import Job
from localeval.engine.scorer import missing_field
from localeval.report.progress import row_progress
from localeval.scoring.probes import Probe, probes_for
from localeval.stats.intervals import RunningMean
from localeval.workflows.agreement.table import Table
from localeval.workflows.score.runners import ModelOptions, prepared_runner

logger = logging.getLogger(__name__)


MOST_ROWS = 200
_NOTICEABLE = 0.05


def make_probes(table: Table, metric: Metric) -> list[Probe]:
    definition = metric._definition
    named = extra_columns(definition.needs)
    rows = (
        replace(table.row(record), extra=other_columns(record, table.mapping, named) if definition.code else {})
        for record in islice(table.records, MOST_ROWS)
    )
    probes = [
        probe for row in rows if not missing_field(row, definition.needs) for probe in probes_for(row, definition)
    ]
    if len(table) > MOST_ROWS:
        logger.info("Probing the first %d rows. --sample picks others.", MOST_ROWS)
    return probes


def run_probes(probes: list[Probe], metric: Metric, models: ModelOptions) -> dict[str, Any]:
    """For each kind, the share of copies on which the score did what it should."""
    rows: dict[str, Row] = {to_json(row): row for probe in probes for row in (probe.before, probe.after)}
    scores: dict[str, Score] = {}
    with row_progress(True) as progress, prepared_runner([metric], models) as prepared:
        progress.start(len(rows))
        for finished in prepared.runner.run(Job(row, key, len(key)) for key, row in rows.items()):
            scores |= {job.tag: job.results[metric.name] for job in finished}
            progress.advance(len(finished))
    kinds: dict[tuple[str, str], list[bool | None]] = defaultdict(list)
    for probe in probes:
        before, after = (scores[to_json(row)].value for row in (probe.before, probe.after))
        if before is None or after is None:
            kinds[probe.kind, probe.expected].append(None)
        elif probe.kind != "off_topic" or before > _NOTICEABLE:  # A row that already fails cannot drop.
            change = (after - before) * (1 if metric.higher_is_better else -1)
            moved = {"drop": -change, "no_rise": change, "hold": abs(change)}[probe.expected] > _NOTICEABLE
            kinds[probe.kind, probe.expected].append(moved)
    return {kind: _rate(expected, outcomes) for (kind, expected), outcomes in kinds.items()}


def _rate(expected: str, outcomes: list[bool | None]) -> dict[str, Any]:
    moved = RunningMean()
    for outcome in outcomes:
        if outcome is not None:
            moved.add(outcome)
    return {
        "expected": expected,
        "n": moved.count,
        "unscored": outcomes.count(None),
        "caught" if expected == "drop" else "wrongly_moved": moved.mean,
        "ci": list(moved.interval() or (None, None)),
    }
