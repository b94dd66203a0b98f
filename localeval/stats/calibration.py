"""Fits a pass threshold and a probability to a judge's scores."""

from dataclasses import dataclass

import numpy as np

from localeval.core.calibration import Curve
from localeval.stats.arrays import Array

FOLDS = 5


@dataclass(frozen=True)
class HeldOut:
    """What each row gets from a curve that was fitted without its group."""

    passes: Array
    probabilities: Array


def fit_curve(scores: Array, truth: Array, log_odds: bool) -> Curve:
    """Platt's scaling, and the threshold with the highest kappa."""
    from sklearn.linear_model import LogisticRegression

    inputs = np.array([Curve(0, 1, 0, log_odds).feature(score) for score in scores])
    centre, spread = inputs.mean(), inputs.std() or 1
    # Platt's soft targets keep the fit finite where the scores separate the labels.
    passes, fails = truth.sum(), len(truth) - truth.sum()
    targets = np.where(truth > 0, (passes + 1) / (passes + 2), 1 / (fails + 2))
    model = LogisticRegression(C=1e6, tol=1e-8).fit(
        np.tile((inputs - centre) / spread, 2)[:, None], np.repeat([1, 0], len(truth)), np.r_[targets, 1 - targets]
    )
    slope = float(model.coef_[0, 0] / spread)
    return Curve(_best_threshold(scores, truth), slope, float(model.intercept_[0] - slope * centre), log_odds)


def cross_validate(scores: Array, truth: Array, groups: Array, log_odds: bool) -> HeldOut:
    names, index = np.unique(groups, return_inverse=True)
    folds = (np.random.default_rng(0).permutation(len(names)) % FOLDS)[index]
    found = HeldOut(np.zeros(len(scores)), np.zeros(len(scores)))
    for held in (folds == fold for fold in np.unique(folds)):
        curve = fit_curve(scores[~held], truth[~held], log_odds)
        found.passes[held] = scores[held] >= curve.threshold
        found.probabilities[held] = [curve.probability(score) for score in scores[held]]
    return found


def _best_threshold(scores: Array, truth: Array) -> float:
    """Midway between two scores. Among equally good positions, the middle one."""
    values, index = np.unique(scores, return_inverse=True)
    if len(values) == 1:
        return float(values[0])
    rejected = np.cumsum(np.bincount(index))[:-1] / len(scores)
    missed = np.cumsum(np.bincount(index, truth))[:-1] / len(scores)
    rate = truth.mean()
    chance = rate * (1 - rejected) + (1 - rate) * rejected
    kappas = ((rate - missed) + (rejected - missed) - chance) / (1 - chance)
    best = np.flatnonzero(kappas >= kappas.max() - 1e-12)
    middle = best[len(best) // 2]
    return float(values[middle : middle + 2].mean())
