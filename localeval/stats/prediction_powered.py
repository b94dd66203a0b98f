"""The pass rate that people would give, from many judged rows and a random few that they labelled.

This is PPI++ (Angelopoulos, Duchi and Zrnic, 2023). The judge's scores only narrow the interval: a biased judge
cannot shift it, and a useless one leaves about the interval of the labels alone.
"""

import math

import numpy as np
from scipy.special import stdtrit

from localeval.stats.arrays import Array


def pass_rate(labels: Array, scores: Array, unlabelled_scores: Array) -> tuple[float, tuple[float, float]]:
    """The estimate and its 95% interval. `labels` are 1 or 0, and `scores` are the judge's for the same rows."""
    every = np.r_[scores, unlabelled_scores]
    scores, rest = ((values - every.min()) / (np.ptp(every) or 1) for values in (scores, unlabelled_scores))
    # A small sample often holds none of a good judge's rare errors, and would then claim that there are none.
    # So, as in the Agresti-Coull interval, half a row of each outcome is added at each end of the scale.
    truth, judged = np.r_[labels, 0, 0, 1, 1], np.r_[scores, 0, 1, 0, 1]
    weights = np.r_[np.ones(len(labels)), np.full(4, 0.5)]
    count = weights.sum()
    (label_variance, covariance), (_, score_variance) = np.cov(truth, judged, aweights=weights)
    weight = covariance / score_variance * len(rest) / (len(rest) + count)
    centre = np.average(truth - weight * judged, weights=weights) + weight * rest.mean()
    variance = (label_variance - 2 * weight * covariance + weight**2 * score_variance) / count
    half = stdtrit(count - 2, 0.975) * math.sqrt(variance + weight**2 * score_variance / len(rest))
    point = float(np.clip(labels.mean() + weight * (rest.mean() - scores.mean()), 0, 1))
    return point, (float(np.clip(centre - half, 0, point)), float(np.clip(centre + half, point, 1)))
