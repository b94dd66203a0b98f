"""The checks that a gate makes on numbers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from localeval.core.tolerance import Tolerance
from localeval.report.formatting import number, p_value, with_interval
from localeval.stats.arrays import Array
from localeval.stats.paired import Paired, holm, paired_test
from localeval.workflows.comparison.pairing import Pairing

_ROUNDING = 1e-9


@dataclass
class Check:
    check: str
    metric: str
    status: Literal["pass", "warn", "fail"]
    reason: str
    rows: list[dict[str, Any]] = field(default_factory=list)


@dataclass(frozen=True)
class Drop:
    """A possible drop. It is judged together with the others, so that the level holds for the whole gate."""

    check: str
    metric: str
    against: str
    test: Paired  # Of the gains, so below 0 is worse.
    steady: bool = True


def bound_check(metric: str, mean: float | None, bound: float, lowest: bool, tolerance: float) -> Check:
    kind, name = ("min", "floor") if lowest else ("max", "ceiling")
    if mean is None:
        return Check(kind, metric, "fail", f"no row has a score, so the {name} of {bound:g} is not met")
    miss = bound - mean if lowest else mean - bound
    shown = number(mean) if abs(miss) >= 0.001 else f"{mean:.6g}"
    if miss <= _ROUNDING:
        return Check(kind, metric, "pass", f"the mean {shown} meets the {name} of {bound:g}")
    reason = f"the mean {shown} is {'under' if lowest else 'over'} the {name} of {bound:g}"
    if miss <= tolerance + _ROUNDING:
        return Check(kind, metric, "warn", f"{reason}, but within the tolerance of {tolerance:g}")
    return Check(kind, metric, "fail", reason + f", by more than the tolerance of {tolerance:g}" * bool(tolerance))


def count_check(kind: str, metric: str, count: int, of: int, allowed: Tolerance) -> Check:
    what = {"failed": "rows failed", "skipped": "rows were skipped", "lost": "rows that had a score have none now"}
    if allowed.allows(count, of):
        return Check(kind, metric, "pass", f"{count} of {of} {what[kind]}")
    return Check(kind, metric, "fail", f"{count} of {of} {what[kind]}, more than --max-{kind} {allowed.text} allows")


def lost_check(pairing: Pairing, metric: str, allowed: Tolerance) -> Check:
    had, has = (np.isfinite(side.means(metric)) for side in (pairing.base, pairing.new))
    return count_check("lost", metric, int((had & ~has).sum()), int(had.sum()), allowed)


def baseline_drop(pairing: Pairing, metric: str) -> Drop | None:
    gains = pairing.gains(metric)
    known = gains[np.isfinite(gains)]
    return Drop("baseline", metric, pairing.base.snapshot.name, paired_test(known)) if len(known) else None


def sustained_drop(metric: str, earlier: Sequence[Array], recent: Sequence[Array], against: str) -> Drop | None:
    """Each array holds one run's merit for the same units. Pooling finds a drop that one run's noise would hide."""
    rows = np.isfinite([*earlier, *recent]).all(0)
    if not rows.any():
        return None
    gains = np.array(recent)[:, rows] - np.mean(earlier, 0)[rows]
    return Drop("sustained", metric, against, paired_test(gains.mean(0)), steady=bool((gains.mean(1) < 0).all()))


def drop_checks(drops: Sequence[Drop], level: float, least: float) -> Iterator[Check]:
    for drop, chance in zip(drops, holm([drop.test.p_lower for drop in drops]), strict=True):
        test = drop.test
        size = with_interval(
            abs(test.mean), [end and -end for end in test.interval[::-1]] if test.mean < 0 else test.interval
        )
        way = "worse than" if test.mean < 0 else "better than"
        found = f"{way} {drop.against} by {size}" if test.mean else f"level with {drop.against}"
        found += f", on {test.count} rows"
        if test.mean >= 0:
            yield Check(drop.check, drop.metric, "pass", found)
        elif chance > level:
            yield Check(drop.check, drop.metric, "pass", f"{found}, which may be chance (p {p_value(chance)})")
        elif not drop.steady:
            yield Check(drop.check, drop.metric, "warn", f"{found}, but not in every run")
        elif -test.mean < least:
            yield Check(drop.check, drop.metric, "warn", f"{found}, which is less than --min-drop {least:g}")
        else:
            yield Check(drop.check, drop.metric, "fail", f"a significant drop: {found} (p {p_value(chance)})")
