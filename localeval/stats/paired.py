"""Tests on the differences between two scores of the same rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import bdtr, stdtr, stdtrit

from localeval.stats.arrays import Array

_NO_CHANGE = 1e-12
_MOST_FOR_ALL_FLIPS = 14
_MOST_FOR_FLIPS = 500
_FLIPS = 9999
_POWER = 0.8
_TAIL = 0.025


@dataclass(frozen=True)
class Paired:
    count: int  # Independent rows: the copies of a row count as one.
    mean: float
    standard_error: float | None
    p_lower: float  # The probability of a mean this low, if the two systems were equal.
    p_higher: float
    limit: float  # The largest difference that the metric's range allows.
    unit: str = "row"  # What `count` counts.

    @property
    def p_value(self) -> float:
        return min(1.0, 2 * min(self.p_lower, self.p_higher))

    @property
    def interval(self) -> list[float | None]:
        """Student's 95% interval, kept within the metric's range and widened where the exact test is less sure."""
        if self.standard_error is None or self.count < rows_needed(_TAIL):  # No difference can be ruled out.
            return [-self.limit or 0.0, self.limit] if math.isfinite(self.limit) else [None, None]
        half = float(stdtrit(self.count - 1, 1 - _TAIL)) * self.standard_error
        low, high = self.mean - half, self.mean + half
        if not half and abs(self.mean) in (0, self.limit) and math.isfinite(self.limit):
            # Every row changed fully, or none did. Clopper-Pearson bounds the share of rows that could do otherwise.
            unseen = 1 - _TAIL ** (1 / self.count)
            low, high = low - unseen * (self.limit + low), high + unseen * (self.limit - high)
        if self.p_value > 2 * _TAIL:
            low, high = min(low, 0.0), max(high, 0.0)
        return [max(low, min(-self.limit, self.mean)) or 0.0, min(high, max(self.limit, self.mean))]

    def detectable(self, level: float) -> float | None:
        """The smallest true difference that a two-sided test at this level would find four times in five."""
        if not self.standard_error or self.count < rows_needed(level / 2):
            return None
        size = float(stdtrit(self.count - 1, 1 - level / 2) + stdtrit(self.count - 1, _POWER)) * self.standard_error
        return size if size <= self.limit else None


def paired_test(differences: Array, groups: Array | None = None, limit: float = math.inf) -> Paired:
    """A sign-flip test, which holds its level for few rows and for scores of 0 or 1, as Student's does not.

    Rows with the same value in `groups` are not independent, so their signs are flipped together.
    """
    differences = np.where(np.abs(differences) > _NO_CHANGE, differences, 0)
    index = np.arange(len(differences)) if groups is None else np.unique(groups, return_inverse=True)[1]
    mean, totals = float(differences.mean()), np.bincount(index, differences)
    count, changed = len(totals), totals[np.abs(totals) > _NO_CHANGE]
    residuals = totals - mean * np.bincount(index)
    error = math.sqrt(residuals @ residuals * count / (count - 1)) / len(differences) if count > 1 else None
    lower, higher = _tails(np.sort(changed)) if len(changed) else (1.0, 1.0)
    return Paired(count, mean, error, lower, higher, limit)


def rows_needed(level: float) -> int:
    """The fewest rows with which a one-sided sign-flip test can reach this level: n rows give at best p = 2^-n."""
    return math.ceil(-math.log2(level))


def holm(p_values: Sequence[float]) -> list[float]:
    """Corrected for their number, so that the level holds for all of them together."""
    corrected = [1.0] * len(p_values)
    highest = 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = corrected[index] = max(highest, min(1.0, p_values[index] * (len(p_values) - rank)))
    return corrected


@cache
def _random_signs() -> Array:
    return np.random.default_rng(0).choice([-1.0, 1.0], (_MOST_FOR_FLIPS, _FLIPS))


def _tails(changed: Array) -> tuple[float, float]:
    count, sizes, total = len(changed), np.abs(changed), changed.sum()
    if np.ptp(sizes) < _NO_CHANGE or np.ptp(np.sign(changed)) == 0:  # Only signs matter: McNemar's exact test.
        gains = int((changed > 0).sum())
        return float(bdtr(gains, count, 0.5)), float(bdtr(count - gains, count, 0.5))
    if count > _MOST_FOR_FLIPS:  # By now the two tests agree.
        statistic = changed.mean() / changed.std(ddof=1) * math.sqrt(count)
        return float(stdtr(count - 1, statistic)), float(stdtr(count - 1, -statistic))
    if count <= _MOST_FOR_ALL_FLIPS:
        totals = ((np.arange(2**count)[:, None] >> np.arange(count) & 1) * 2 - 1) @ sizes
    else:
        totals = sizes @ _random_signs()[:count]
        totals = np.r_[totals, -totals, total]
    slack = 1e-9 * sizes.max()
    return float((totals <= total + slack).mean()), float((totals >= total - slack).mean())
