"""How far two series agree.

Each statistic takes a matrix of row weights and returns one value per row of that matrix, so the same code computes
the estimate and all of its resamples. A value that is undefined is NaN.
"""

import numpy as np

from localeval.stats.arrays import Array

BINS = 10


def kappa(first: Array, second: Array, weights: Array) -> Array:
    """Cohen's."""
    shared = np.intersect1d(first, second)
    chance = sum(mean(first == value, weights) * mean(second == value, weights) for value in shared)
    return _ratio(mean(first == second, weights) - chance, 1 - chance + np.zeros(len(weights)))


def weighted_kappa(first: Array, second: Array, weights: Array) -> Array:
    """With quadratic weights on the distance between ratings."""
    chance = mean(first**2 + second**2, weights) - 2 * mean(first, weights) * mean(second, weights)
    return 1 - _ratio(mean((first - second) ** 2, weights), chance)


def accuracy(truth: Array, guess: Array, weights: Array) -> Array:
    return mean(_credit(truth, guess), weights)


def balanced_accuracy(truth: Array, guess: Array, weights: Array) -> Array:
    right, positive = _credit(truth, guess), truth > 0
    recalls = [_ratio(weights @ (right * side), weights @ side) for side in (positive, ~positive)]
    return np.asarray((recalls[0] + recalls[1]) / 2)


def auroc(truth: Array, scores: Array, weights: Array) -> Array:
    positive = truth > 0
    positives, negatives = weights @ positive, weights @ ~positive
    return _ratio((weights * ranks(scores, weights)) @ positive - positives**2 / 2, positives * negatives)


def pearson(first: Array, second: Array, weights: Array) -> Array:
    one, other = (_standardised(values, weights) for values in (first, second))
    spread = np.sqrt(mean(one**2, weights) * mean(other**2, weights))
    return np.asarray(np.clip(_ratio(mean(one * other, weights), spread), -1, 1))


def spearman(first: Array, second: Array, weights: Array) -> Array:
    return pearson(ranks(first, weights), ranks(second, weights), weights)


def calibration_error(truth: Array, probabilities: Array, weights: Array) -> Array:
    """The mean gap between probability and pass rate, over ten bins of equal width."""
    bins = _bins(probabilities)
    gaps = sum(np.abs(weights @ ((truth - probabilities) * (bins == number))) for number in range(BINS))
    return _ratio(np.asarray(gaps), weights.sum(1))


def brier(truth: Array, probabilities: Array, weights: Array) -> Array:
    return mean((truth - probabilities) ** 2, weights)


def mean(values: Array, weights: Array) -> Array:
    return _ratio(weights @ values if values.ndim == 1 else (weights * values).sum(1), weights.sum(1))


def reliability(truth: Array, probabilities: Array) -> list[dict[str, float]]:
    bins = _bins(probabilities)
    return [
        {"probability": probabilities[held].mean(), "pass_rate": truth[held].mean(), "rows": int(held.sum())}
        for held in (bins == number for number in np.unique(bins))
    ]


def krippendorff_alpha(ratings: Array, weights: Array) -> Array:
    """For a row of ratings per unit, with NaN for gaps. The interval form, which for two values is the nominal one."""
    counts = np.isfinite(ratings).sum(1)
    counts = np.where(counts > 1, counts, 0)
    sums, squares = (np.nansum(values, 1) * (counts > 0) for values in (ratings, ratings**2))
    total = weights @ counts
    observed = weights @ ((counts * squares - sums**2) / np.maximum(counts - 1, 1))
    return 1 - _ratio(observed * (total - 1), total * (weights @ squares) - (weights @ sums) ** 2)


def _credit(truth: Array, guess: Array) -> Array:
    """1 where they are the same. A guess of 0.5, between fail and pass, is half right."""
    return np.asarray(1 - np.abs(truth - guess))


def _bins(probabilities: Array) -> Array:
    return np.asarray(np.minimum((probabilities * BINS).astype(int), BINS - 1))


def ranks(values: Array, weights: Array) -> Array:
    """The weight below each value, plus half of that which ties with it."""
    _, index, counts = np.unique(values, return_inverse=True, return_counts=True)
    tied = np.add.reduceat(weights[:, np.argsort(index, kind="stable")], np.cumsum(counts) - counts, axis=1)
    return np.asarray((tied.cumsum(1) - tied / 2)[:, index])


def _standardised(values: Array, weights: Array) -> Array:
    """Centred and scaled to the series' range, so that `_ratio` can tell rounding from spread in any unit."""
    return np.asarray((values - mean(values, weights)[:, None]) / (np.ptp(values) or np.inf))


def _ratio(above: Array, below: Array) -> Array:
    return np.asarray(above / np.where(np.abs(below) > 1e-12, below, np.nan))
