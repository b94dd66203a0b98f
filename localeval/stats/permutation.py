"""Permutation tests. They hold their level on few rows, where the bootstrap claims too much."""

from collections.abc import Callable

import numpy as np

from localeval.stats.arrays import Array
from localeval.stats.bootstrap import batch_sizes

_MOST_ENUMERATED = 11
_MOST_SHUFFLED = 300
_SHUFFLES = 4000
_ROUNDING = 1e-9


def swap_test(statistic: Callable[..., Array], truth: Array, first: Array, second: Array, groups: Array) -> float:
    """The two-sided p-value that two series agree equally with the truth, from swapping them group by group."""
    index = np.unique(groups, return_inverse=True)[1]
    differing = np.unique(index[first != second])  # Swapping any other group changes nothing.
    series = np.r_[truth, truth], np.r_[first, second]

    def gaps(swaps: Array) -> Array:
        by_group = np.zeros((len(swaps), len(groups)))
        by_group[:, differing] = swaps
        weights = np.hstack([1 - by_group[:, index], by_group[:, index]])
        return np.asarray(np.abs(statistic(*series, weights) - statistic(*series, 1 - weights)))

    sizes, count = batch_sizes(2 * len(groups)), len(differing)
    observed = gaps(np.zeros((1, count)))
    if count <= _MOST_ENUMERATED and 2**count <= 2 * sum(sizes):
        every = np.arange(2**count)[:, None] >> np.arange(count) & 1
        found = [gaps(every[start : start + sizes[0]]) for start in range(0, len(every), sizes[0])]
    else:
        random = np.random.default_rng(0)
        found = [observed, *(gaps(random.integers(2, size=(size, count))) for size in sizes)]
    # An undefined gap counts as a large one, which errs towards no difference.
    return max(float(np.mean(~(np.concatenate(found) < observed - _ROUNDING))), 2.0 ** (1 - max(count, 1)))


def may_be_unrelated(first: Array, second: Array, groups: Array, level: float) -> bool:
    """Whether a two-sided test fails to reject that two series are unrelated. For 0 and 1 this is Fisher's test.

    It is False for many rows, where the bootstrap needs no such check.
    """
    index = np.unique(groups, return_inverse=True)[1]
    if index.max() >= _MOST_SHUFFLED:
        return False
    rows, counts = np.unique(np.column_stack([index, first, second]), axis=0, return_counts=True)
    # Copying a whole group adds no evidence, so each group is reduced to one copy.
    _, starts, sizes = np.unique(rows[:, 0], return_index=True, return_counts=True)
    _, one, other = np.repeat(rows, counts // np.repeat(np.gcd.reduceat(counts, starts), sizes), axis=0).T
    if len(one) > _MOST_SHUFFLED:
        return False
    one, other = standardised(one), standardised(other)
    totals = np.random.default_rng(0).permuted(np.tile(one, (_SHUFFLES, 1)), axis=1) @ other
    rarer = min((totals <= one @ other + _ROUNDING).sum(), (totals >= one @ other - _ROUNDING).sum())
    return bool(2 * (rarer + 1) / (_SHUFFLES + 1) > level)


def standardised(values: Array) -> Array:
    return np.asarray((values - values.mean()) / (values.std() or 1))
