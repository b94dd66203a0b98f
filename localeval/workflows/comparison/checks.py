"""The checks that a gate makes on numbers."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from localeval.core.run import MetricInfo
from localeval.core.tolerance import Tolerance
from localeval.report.formatting import number, p_value, with_interval
from localeval.stats.paired import Paired, holm, rows_needed

Bound = tuple[str, float]  # "min" or "max", and the value.

_ROUNDING = 1e-9
_COUNTED = {
    "failed": "rows failed",
    "skipped": "rows were skipped",
    "lost": "rows that had a score have none now",
    "new": "scored rows have no earlier score",
}


@dataclass
class Check:
    check: str
    metric: str
    status: Literal["pass", "warn", "fail"]
    reason: str
    rows: list[dict[str, Any]] = field(default_factory=list)


@dataclass(frozen=True)
class Drop:
    """A possible drop. All drops are tested together, so that the significance level holds for the whole gate."""

    check: str
    metric: str
    against: str
    test: Paired  # Of the gains, so below 0 is worse.
    steady: bool = True


def bound_check(metric: str, summary: Mapping[str, Any], info: MetricInfo, bound: Bound, tolerance: float) -> Check:
    kind, limit = bound
    sign, name = (1, "floor") if kind == "min" else (-1, "ceiling")
    mean, scored, failed = summary["mean"], summary["scored"], summary["failed"]
    if mean is None:
        return Check(kind, metric, "fail", f"no row has a score, so the {name} of {limit:g} is not met")
    miss = sign * (limit - mean)
    shown = number(mean) if abs(miss) >= 0.001 else f"{mean:.6g}"
    if miss <= _ROUNDING:
        reason = f"the mean {shown} meets the {name} of {limit:g}"
        worst = info.bounds[kind == "max"] if info.bounds else mean
        if sign * (limit - (mean * scored + worst * failed) / (scored + failed)) > _ROUNDING:
            return Check(kind, metric, "warn", f"{reason}, but the failed rows ({failed}) could have changed that")
        return Check(kind, metric, "pass", reason)
    reason = f"the mean {shown} is {'under' if kind == 'min' else 'over'} the {name} of {limit:g}"
    if miss <= tolerance + _ROUNDING:
        return Check(kind, metric, "warn", f"{reason}, but within the tolerance of {tolerance:g}")
    return Check(kind, metric, "fail", reason + f", by more than the tolerance of {tolerance:g}" * bool(tolerance))


def count_check(kind: str, metric: str, count: int, of: int, allowed: Tolerance) -> Check:
    reason = f"{count} of {of} {_COUNTED[kind]}"
    if not allowed.allows(count, of):
        return Check(kind, metric, "fail", f"{reason}, more than --max-{kind} {allowed.text} allows")
    if count and kind in ("lost", "new"):
        return Check(kind, metric, "warn", f"{reason}, so they are not compared")
    return Check(kind, metric, "pass", reason)


def drop_checks(drops: Sequence[Drop], level: float, min_drop: float) -> Iterator[Check]:
    needed = rows_needed(level / max(len(drops), 1))
    for drop, p in zip(drops, holm([drop.test.p_lower for drop in drops]), strict=True):
        test = drop.test
        size = with_interval(
            abs(test.mean), [end and -end for end in test.interval[::-1]] if test.mean < 0 else test.interval
        )
        direction = "worse than" if test.mean < 0 else "better than"
        found = f"{direction} {drop.against} by {size}" if test.mean else f"level with {drop.against}"
        found += f", on {test.count} {test.unit}{'s' * (test.count != 1)}"
        if p > level and test.count < needed:
            reason = f"{found}, which is too few ever to fail: it needs {needed} distinct {test.unit}s"
            yield Check(drop.check, drop.metric, "warn", reason)
        elif test.mean >= 0:
            yield Check(drop.check, drop.metric, "pass", found)
        elif p > level:
            yield Check(drop.check, drop.metric, "pass", f"{found}, which may be chance (p {p_value(p)})")
        elif not drop.steady:
            yield Check(drop.check, drop.metric, "warn", f"{found}, but not in every run")
        elif -test.mean < min_drop:
            yield Check(drop.check, drop.metric, "warn", f"{found}, which is less than --min-drop {min_drop:g}")
        else:
            yield Check(drop.check, drop.metric, "fail", f"a significant drop: {found} (p {p_value(p)})")
