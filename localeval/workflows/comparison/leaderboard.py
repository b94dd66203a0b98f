"""Ranks several runs on the rows that they all share."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

from localeval.stats.arrays import Array
from localeval.stats.intervals import RunningMean
from localeval.stats.paired import holm
from localeval.workflows.comparison.pairing import Pairing
from localeval.workflows.comparison.snapshot import Snapshot

LEVEL = 0.05


def leaderboard(pairings: Sequence[Pairing], names: Sequence[str]) -> dict[str, Any]:
    """Each pairing sets one run against the same base. Every pair of runs is tested, and all are corrected together."""
    base = pairings[0].base
    snapshots = [base.snapshot, *(pairing.new.snapshot for pairing in pairings)]
    within = Pairing(pairings[0].by, base, base)
    labels = _labels(snapshots)
    result: dict[str, Any] = {"ranking": {}, "leads": {}, "shared_rows": {}, "most_rows": {}}
    tests = []
    for name in names:
        table = np.full((len(snapshots), base.count), np.nan)
        table[0] = base.means(name)
        for row, pairing in zip(table[1:], pairings, strict=True):
            row[base.units] = pairing.new.means(name)[pairing.base.units]
        shared = np.isfinite(table).all(0)
        result["most_rows"][name] = int(np.isfinite(table).sum(1).max())
        table[:, ~shared] = np.nan
        sign = 1 if snapshots[0].metrics[name].higher_is_better else -1
        bounds = snapshots[-1].metrics[name].bounds
        figures = [_mean(row[shared], within.groups()[shared], bounds) for row in table] if shared.any() else []
        order = sorted(range(len(figures)), key=lambda index: -sign * figures[index]["mean"])
        result["shared_rows"][name], result["leads"][name] = int(shared.sum()), []
        result["ranking"][name] = [
            {
                "run": snapshots[index].run_id,
                "name": snapshots[index].name,
                "label": labels[index],
                "rank": 1 + sum(sign * one["mean"] > sign * figures[index]["mean"] for one in figures),
                **figures[index],
                "behind_best": False,
            }
            for index in order
        ]
        limit = max(pairing.limit(name) for pairing in pairings)
        for (first, ahead), (second, behind) in combinations(enumerate(order), 2):
            test = within.test(sign * (table[ahead] - table[behind]), limit)
            assert test
            lead = {"ahead": labels[ahead], "behind": labels[behind], "lead": test.mean, "ci": test.interval}
            result["leads"][name].append(lead)
            tests.append((test.p_value, lead, None if first else result["ranking"][name][second]))
    for (_, lead, entry), corrected in zip(tests, holm([test[0] for test in tests]), strict=True):
        lead |= {"p_value": corrected, "real": corrected <= LEVEL}
        if entry:
            entry["behind_best"] = lead["real"]
    return result


def left_out(pairings: Sequence[Pairing], board: dict[str, Any]) -> list[str]:
    """A run that fails on the hard rows takes them out of the ranking for all, so that has to be said."""
    sides = [pairings[0].base, *(pairing.new for pairing in pairings)]
    warnings = []
    for name, shared in board["shared_rows"].items():
        scored = [int(np.isfinite(side.means(name)).sum()) for side in sides]
        if shared < max(scored):
            fewest = sides[int(np.argmin(scored))].snapshot.label
            warnings.append(
                f"{name} is ranked on the {shared:,} rows that all of the runs scored, of up to {max(scored):,}. "
                f"{fewest} has the fewest, {min(scored):,}."
            )
    return warnings


def _labels(snapshots: Sequence[Snapshot]) -> list[str]:
    names = [one.name for one in snapshots]
    return [one.name if names.count(one.name) == 1 else f"{one.name} ({one.run_id})" for one in snapshots]


def _mean(values: Array, groups: Array, bounds: tuple[float, float] | None) -> dict[str, Any]:
    mean, index = RunningMean(), np.unique(groups, return_inverse=True)[1]
    for value in values.tolist():
        mean.add(value)
    clusters = [*zip(np.bincount(index, values).tolist(), np.bincount(index).tolist(), strict=True)]
    return {"mean": mean.mean, "ci": [*(mean.interval(bounds, clusters) or (None, None))]}
