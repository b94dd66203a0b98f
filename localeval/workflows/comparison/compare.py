"""What `localeval compare` does."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np

from localeval.core.errors import InputError, did_you_mean
from localeval.core.run import listed_statements
from localeval.report.formatting import why
from localeval.stats.paired import holm
from localeval.store.runs import Store
from localeval.utils.paths import home_path
from localeval.workflows.comparison.pairing import Pairing, Side, check_signatures, pair, shared_metrics
from localeval.workflows.comparison.snapshot import open_baseline, open_snapshot
from localeval.workflows.runs.rows import describe_row

logger = logging.getLogger(__name__)

LEVEL = 0.05
UNCHANGED = 1e-9


def compare(
    base: str, new: str, metrics: Sequence[str] = (), force: bool = False, limit: int = 5, trust_ids: bool = False
) -> dict[str, Any]:
    with Store(home_path()) as store:
        after = open_snapshot(store, new)
        before = open_baseline(store, base, after.run)
        if before.is_same_run(after):
            logger.warning("This compares the run %s with itself.", after.run_id)
        names = shared_metrics(before, after)
        for name in set(metrics) - set(names):
            raise InputError(f"{name} is not in both runs.{did_you_mean(name, names)} They share: {', '.join(names)}.")
        names = list(dict.fromkeys(metrics)) or names
        changes = check_signatures(before, after, names, force)
        pairing = pair(before, after, trust_ids)
        result = metric_changes(pairing, names)
        for name, found in result["metrics"].items():
            found |= {"signature_changes": changes.get(name, []), "worse_rows": worse_rows(store, pairing, name, limit)}
        return result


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
