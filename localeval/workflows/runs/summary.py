"""Sums up a stored run."""

import json
from collections import Counter, defaultdict
from dataclasses import asdict
from typing import Any

from localeval.core.backend import Usage
from localeval.core.run import MetricInfo, Run, StoredRow
from localeval.core.serialization import to_json
from localeval.core.signature import signature_text
from localeval.data.fields import value_at
from localeval.stats.intervals import RunningMean
from localeval.store.runs import Store

MAX_GROUPS = 1000


class Tally:
    """One metric's mean and counts over some rows."""

    def __init__(self, run: Run) -> None:
        self._are_repetitions = run.has_repetitions
        self._mean = RunningMean()
        self._units: dict[str, list[float]] = defaultdict(lambda: [0, 0])  # The sum and the count of each.
        self._unscored: Counter[str] = Counter()

    def add(self, status: str, value: float | None, unit: str | None = None) -> None:
        """Values with the same `unit` are repetitions of one row, which count as one, or turns of one conversation."""
        if value is None:
            self._unscored[status] += 1
        else:
            self._mean.add(value)
            if unit is not None:
                self._units[unit][0] += value
                self._units[unit][1] += 1

    def result(self, info: MetricInfo) -> dict[str, Any]:
        units = RunningMean() if self._are_repetitions else self._mean
        for total, count in self._units.values() if self._are_repetitions else ():
            units.add(round(total / count, 12))
        interval = units.interval(info.bounds, () if self._are_repetitions else self._units.values())
        return {
            "mean": units.mean,
            "ci": list(interval) if interval else [None, None],
            "scored": self._mean.count,
            "skipped": self._unscored["skipped"],
            "failed": self._unscored["failed"],
        }


def summarise(store: Store, run: Run, usage: Usage, group_by: str | None = None) -> dict[str, Any]:
    """What `score --json` prints."""
    tallies = {name: Tally(run) for name in run.metrics}
    failed_rows, last_failed = 0, -1
    units = {row.position: _unit(run, row) for row in store.rows(run)} if _has_units(run) else {}
    for position, name, status, value in store.values(run):
        tallies[name].add(status, value, units.get(position))
        if status == "failed" and position != last_failed:
            failed_rows, last_failed = failed_rows + 1, position
    return {
        "run": run.id,
        "name": run.name,
        "rows": store.count_rows(run),
        "failed_rows": failed_rows,
        **({"conversations": len(set(units.values()))} if units and not run.has_repetitions else {}),
        "metrics": {
            name: {
                **tallies[name].result(info),
                "signature": signature_text(info.signature),
                "higher_is_better": info.higher_is_better,
                "reasons": store.commonest_reasons(run, name),
                **_evidence_limited(store, run, name),
                **({"passed_on": _passed_on(store, run, name)} if "cascade" in info.signature else {}),
            }
            for name, info in run.metrics.items()
        },
        "diagnosis": store.count_diagnoses(run),
        **({"group_by": group_by, "groups": summarise_groups(store, run, group_by)} if group_by else {}),
        **({"experiment": run.experiment} if run.experiment else {}),
        "usage": asdict(usage),
    }


def _evidence_limited(store: Store, run: Run, metric: str) -> dict[str, int]:
    """The number of rows, if any, in which a verdict was given on part of the evidence."""
    rows = "judge" in run.metrics[metric].signature and store.count_scores_with(run, metric, "unread_characters")
    return {"evidence_limited": rows} if rows else {}


def _passed_on(store: Store, run: Run, metric: str) -> float | None:
    """The share of the listed verdicts that a cascade's second judge gave."""
    share = RunningMean()
    for row in store.rows(run):
        for listed in json.loads(row.scores[metric].details).values():
            for one in listed if isinstance(listed, list) else ():
                if isinstance(one, dict) and "model" in one:
                    share.add(bool(one.get("passed_on")))
    return share.mean


def _has_units(run: Run) -> bool:
    return run.has_repetitions or "conversation" in run.mapping


def _unit(run: Run, row: StoredRow) -> str:
    values, fields = json.loads(row.input), ("id", "user_input") if run.has_repetitions else ("conversation",)
    named = (value_at(values, run.mapping.get(field, field)) for field in fields)
    return to_json(next((name for name in named if name not in (None, "")), [row.position]))


def group_name(value: Any) -> str:
    return (value or "(blank)") if isinstance(value, str | None) else to_json(value)


def summarise_groups(store: Store, run: Run, column: str) -> dict[str, Any]:
    rows: Counter[str] = Counter()
    tallies: dict[str, dict[str, Tally]] = defaultdict(lambda: {name: Tally(run) for name in run.metrics})
    for row in store.rows(run):
        group = group_name(value_at(json.loads(row.input), column))
        if group not in rows and len(rows) >= MAX_GROUPS:
            group = f"(all after the first {MAX_GROUPS})"
        rows[group] += 1
        for name, score in row.scores.items():
            tallies[group][name].add(score.status, score.value, _unit(run, row) if _has_units(run) else None)
    return {
        group: {
            "rows": rows[group],
            "metrics": {name: tallies[group][name].result(info) for name, info in run.metrics.items()},
        }
        for group in sorted(rows)
    }
