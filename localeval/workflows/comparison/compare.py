"""What `localeval compare` does."""

import logging
from collections.abc import Sequence
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np

from localeval.core.errors import InputError, did_you_mean
from localeval.core.run import listed_statements
from localeval.report.formatting import why
from localeval.stats.paired import holm
from localeval.store.runs import Store
from localeval.utils.paths import home_path
from localeval.workflows.comparison.leaderboard import LEVEL, leaderboard, left_out
from localeval.workflows.comparison.pairing import Pairing, Side, check_signatures, pair, shared_metrics
from localeval.workflows.comparison.snapshot import Snapshot, open_baseline, open_snapshot
from localeval.workflows.runs.rows import describe_row

if TYPE_CHECKING:
    from localeval.engine.judge import Judge

logger = logging.getLogger(__name__)

MOST_RUNS = 30
UNCHANGED = 1e-9


def compare(
    runs: Sequence[str],
    metrics: Sequence[str] = (),
    force: bool = False,
    limit: int = 5,
    trust_ids: bool = False,
    judge: "Judge | None" = None,
) -> dict[str, Any]:
    """The first may be a baseline file. With a judge, it also says which of two runs' responses it prefers."""
    if not 2 <= len(runs) <= MOST_RUNS or (judge and len(runs) > 2):
        raise InputError(f"Give from 2 to {MOST_RUNS} runs to compare, and just 2 with --preference.")
    with Store(home_path()) as store:
        others = [open_snapshot(store, name) for name in runs[1:]]
        before = open_baseline(store, runs[0], others[0].run)
        for one, other in combinations([before, *others], 2):
            if one.is_same_run(other):
                logger.warning("This compares the run %s with itself.", other.run_id)
        names = metrics_of_all(before, others)
        for name in set(metrics) - set(names):
            each = "both runs" if len(runs) == 2 else "all of the runs"
            raise InputError(f"{name} is not in {each}.{did_you_mean(name, names)} They share: {', '.join(names)}.")
        names = list(dict.fromkeys(metrics)) or names
        changes = [check_signatures(before, after, names, force) for after in others]
        pairings = [pair(before, after, trust_ids) for after in others]
        if len(pairings) > 1:
            return ranked(pairings, names)
        [pairing] = pairings
        result = metric_changes(pairing, names) | {"ranking": leaderboard(pairings, names)["ranking"]}
        for name, found in result["metrics"].items():
            worse = worse_rows(store, pairing, name, limit)
            found |= {"signature_changes": changes[0].get(name, []), "worse_rows": worse}
        if judge:
            from localeval.workflows.comparison.preference import preference

            result["preference"] = preference(store, pairing, judge)
        return result


def metrics_of_all(base: Snapshot, others: Sequence[Snapshot]) -> list[str]:
    each = [shared_metrics(base, other) for other in others]
    if not (names := [name for name in each[0] if all(name in own for own in each)]):
        raise InputError("No metric is in all of these runs. Score them with the same one.")
    return names


def ranked(pairings: Sequence[Pairing], names: Sequence[str]) -> dict[str, Any]:
    board = leaderboard(pairings, names)
    warnings = [*left_out(pairings, board), *dict.fromkeys(text for one in pairings for text in one.all_warnings)]
    for warning in warnings:
        logger.warning("%s", warning)
    return board | {"warnings": warnings}


def metric_changes(pairing: Pairing, names: Sequence[str]) -> dict[str, Any]:
    base, new = pairing.base, pairing.new
    means = {name: (base.means(name), new.means(name)) for name in names}
    rows = {name: np.isfinite(after - before) for name, (before, after) in means.items()}
    tests = {
        name: test
        for name, (before, after) in means.items()
        if (test := pairing.test(after - before, pairing.limit(name)))
    }
    for warning in pairing.all_warnings:
        logger.warning("%s", warning)
    corrected = dict(zip(tests, holm([test.p_value for test in tests.values()]), strict=True))
    metrics = {}
    for name, (before, after) in means.items():
        test, gains = tests.get(name), pairing.gains(name)[rows[name]]
        significant = corrected.get(name, 1) <= LEVEL
        metrics[name] = {
            "base": test and float(before[rows[name]].mean()),
            "new": test and float(after[rows[name]].mean()),
            "delta": test and test.mean,
            "ci": test.interval if test else [None, None],
            "p_value": corrected.get(name),
            "p_uncorrected": test and test.p_value,
            "change": ("better" if gains.mean() > 0 else "worse") if significant else "unclear",
            "detectable": test and test.detectable(LEVEL / len(tests)),
            "paired": len(gains),
            "independent": test.count if test else 0,
            "unit": test.unit if test else "row",
            "unpaired": int((base.present | new.present).sum()) - len(gains),
            "lost": int((np.isfinite(before) & new.present & ~np.isfinite(after)).sum()),
            "better": int((gains > UNCHANGED).sum()),
            "worse": int((gains < -UNCHANGED).sum()),
            "higher_is_better": new.snapshot.metrics[name].higher_is_better,
        }
    return {
        "base": base.snapshot.name,
        "new": new.snapshot.name,
        "base_run": base.snapshot.run_id,
        "new_run": new.snapshot.run_id,
        "paired_by": pairing.by,
        "warnings": pairing.all_warnings,
        "unpaired": {"base": int((base.present & ~new.present).sum()), "new": int((new.present & ~base.present).sum())},
        "metrics": metrics,
        "not_compared": sorted((base.snapshot.metrics.keys() | new.snapshot.metrics.keys()) - set(names)),
    }


def worse_rows(store: Store, pairing: Pairing, metric: str, limit: int) -> list[dict[str, Any]]:
    """The largest drops. A baseline file gives only its numbers."""
    gains = pairing.gains(metric)
    means = [side.means(metric) for side in (pairing.base, pairing.new)]
    found = []
    for unit in np.argsort(gains, kind="stable")[: min(limit, int((gains < -UNCHANGED).sum()))]:
        before, after = (
            _row(store, side, unit, metric, worst=side is pairing.new) for side in (pairing.base, pairing.new)
        )
        details = [row.get("scores", {}).get(metric, {}).get("details", {}) for row in (before, after)]
        found.append(
            {
                "row": after["row"],
                **{field: after.get(field) for field in ("id", "user_input", "response")},
                "base_response": before.get("response"),
                "base": float(means[0][unit]),
                "new": float(means[1][unit]),
                "explanation": why(details[1]),
                "statements": _changed_statements(details[0], details[1], known_before="scores" in before),
            }
        )
    return found


def _row(store: Store, side: Side, unit: int, metric: str, worst: bool) -> dict[str, Any]:
    position, run = side.position(unit, metric, worst), side.snapshot.run
    return describe_row(run, store.row(run, position)) if run else {"row": position + 1}


def _changed_statements(before: dict[str, Any], after: dict[str, Any], known_before: bool) -> list[dict[str, Any]]:
    """A verdict is null in the run that does not make the statement."""
    old, new = (
        {(one["side"], one["text"]): one["verdict"] for one in listed_statements(side)} for side in (before, after)
    )
    return [
        {"side": key[0], "text": key[1], "base": old.get(key), "new": new.get(key)}
        for key in {**new, **old}
        if (old.get(key) != new.get(key) if known_before else new[key] != "supported")
    ]
