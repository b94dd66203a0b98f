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


@dataclass(frozen=True)
class Paired:
    count: int
    mean: float
    standard_error: float | None
    p_lower: float  # The chance of a mean this low, if the two were equal.
    p_higher: float

    @property
    def p_value(self) -> float:
        return min(1.0, 2 * min(self.p_lower, self.p_higher))

    @property
    def interval(self) -> list[float | None]:
        """Student's, at 95%."""
        if self.standard_error is None:
            return [None, None] if self.mean else [0.0, 0.0]
        half = float(stdtrit(self.count - 1, 0.975)) * self.standard_error
        return [self.mean - half, self.mean + half]

    def detectable(self, level: float) -> float | None:
        """The smallest true difference that a two-sided test at this level would find four times in five."""
        if not self.standard_error:
            return None
        return float(stdtrit(self.count - 1, 1 - level / 2) + stdtrit(self.count - 1, _POWER)) * self.standard_error


def paired_test(differences: Array) -> Paired:
    """A sign-flip test, which holds its level for few rows and for scores of 0 or 1, as Student's does not."""
    differences = np.where(np.abs(differences) > _NO_CHANGE, differences, 0)
    count, changed = len(differences), differences[differences != 0]
    error = float(differences.std(ddof=1) / math.sqrt(count)) if count > 1 else None
    lower, higher = _tails(np.sort(changed)) if len(changed) else (1.0, 1.0)
    return Paired(count, float(differences.mean()), error, lower, higher)


def holm(p_values: Sequence[float]) -> list[float]:
    """Corrected for their number, so that the level holds for all of them together."""
    corrected = [1.0] * len(p_values)
    highest = 0.0
    for rank, place in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = corrected[place] = max(highest, min(1.0, p_values[place] * (len(p_values) - rank)))
    return corrected


@cache
def _random_signs() -> Array:
    return np.random.default_rng(0).choice([-1.0, 1.0], (_MOST_FOR_FLIPS, _FLIPS))


def _tails(changed: Array) -> tuple[float, float]:
    count, sizes, total = len(changed), np.abs(changed), changed.sum()
    if np.ptp(sizes) < _NO_CHANGE:  # McNemar's exact test.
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
