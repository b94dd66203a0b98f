"""The statistics that fit each kind of label, with their intervals."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Any

import numpy as np

from localeval.stats import agreement as stats
from localeval.stats.arrays import Array
from localeval.stats.bootstrap import Estimate, estimate
from localeval.stats.paired import paired_test
from localeval.stats.permutation import may_be_unrelated, standardised, swap_test
from localeval.workflows.agreement.entries import Entry
from localeval.workflows.agreement.labels import Labels, annotator_pairs

STATISTICS = (
    "kappa", "weighted_kappa", "accuracy", "balanced_accuracy", "auroc", "pearson", "spearman", "calibration_error"
)  # fmt: skip
RANKED_BY = {"pass_fail": "kappa", "rating": "pearson", "preference": "pearson"}

_LEVEL = 0.05
# What each statistic gives for a judge that guesses.
_CHANCE: dict[Callable[..., Array], float] = {
    stats.kappa: 0, stats.weighted_kappa: 0, stats.pearson: 0, stats.spearman: 0,
    stats.accuracy: 0.5, stats.balanced_accuracy: 0.5, stats.auroc: 0.5,
}  # fmt: skip


@dataclass
class Figures:
    groups: Array  # Each row's question.
    estimates: dict[str, Estimate] = field(default_factory=dict)
    reasons: dict[str, str] = field(default_factory=dict)
    more: dict[str, Any] = field(default_factory=dict)
    inputs: dict[str, tuple[Callable[..., Array], Sequence[Array]]] = field(default_factory=dict)

    def add(self, name: str, statistic: Callable[..., Array], *series: Array, rows: Array | None = None) -> None:
        if any(one.ndim == 1 and np.isnan(one).any() for one in series):
            self.estimates[name] = estimate(statistic, *(one[:0] for one in series), groups=self.groups[:0])
            self.reasons[name] = "the scores are not between 0 and 1, so say which pass with --threshold"
            return
        kept = slice(None) if rows is None else rows
        series, groups = tuple(one[kept] for one in series), self.groups[kept]
        found = estimate(statistic, *series, groups=groups)
        if found.value is None:
            self.reasons[name] = _why_undefined(series[0])
        elif _may_be_chance(statistic, series, groups, found):
            found = replace(found, plausible=_CHANCE[statistic])
        self.estimates[name], self.inputs[name] = found, (statistic, series)

    def as_json(self, names: Sequence[str] = STATISTICS, otherwise: str = "") -> dict[str, Any]:
        values = {name: self.estimates[name].value if name in self.estimates else None for name in names}
        return {
            "n": len(self.groups),
            **values,
            "ci": {name: self.estimates[name].interval if name in self.estimates else [None, None] for name in names},
            "undefined": {
                name: self.reasons.get(name, otherwise or "it does not apply to this kind of label")
                for name, value in values.items()
                if value is None
            },
            **self.more,
        }


def against_labels(entry: Entry, labels: Labels, rows: Array, questions: Array, threshold: float | None) -> Figures:
    truth, graded = labels.values[rows], entry.graded[rows]
    figures = Figures(questions[rows])
    figures.add("pearson", stats.pearson, truth, graded)
    figures.add("spearman", stats.spearman, truth, graded)
    if labels.kind == "rating":
        low, high, step = labels.scale
        rated = [_rounded(values, low, high, step) for values in (truth, as_ratings(entry, labels)[rows])]
        figures.add("kappa", stats.weighted_kappa, *rated)
        figures.estimates["weighted_kappa"] = figures.estimates["kappa"]
        figures.reasons["weighted_kappa"] = figures.reasons.get("kappa", "")
        figures.more["confusion"] = _confusion(rated[0], rated[1]) if step and high - low <= 10 * step else None
        return figures
    paired = labels.kind == "preference"
    truth, verdicts = np.sign(truth), entry.verdicts(threshold, paired)[rows]
    decided = truth != 0 if paired else None
    figures.add("kappa", stats.kappa, truth, verdicts)
    sides = [(one + 1) / 2 if paired else one for one in (truth, verdicts)]
    figures.add("accuracy", stats.accuracy, *sides, rows=decided)
    figures.add("balanced_accuracy", stats.balanced_accuracy, *sides, rows=decided)
    figures.add("auroc", stats.auroc, truth, graded, rows=decided)
    names = {-1: "a", 0: "tie", 1: "b"} if paired else _OUTCOMES
    figures.more["confusion"] = None if np.isnan(verdicts).any() else _confusion(truth, verdicts, names)
    if not paired and _in_unit_range(graded):
        figures.add("calibration_error", stats.calibration_error, truth, graded)
        figures.more["reliability"] = stats.reliability(truth, graded)
    elif not paired:
        figures.reasons["calibration_error"] = "the scores are not between 0 and 1"
    return figures


def human_ceiling(labels: Labels, questions: Array) -> dict[str, Any] | None:
    """How far one annotator agrees with another."""
    one, other, rows = annotator_pairs(labels)
    if not len(rows):
        return None
    first = Labels(labels.kind, one, labels.annotators)
    found = against_labels(Entry("", other, other), first, np.arange(len(rows)), questions[rows], None).as_json()
    alpha = estimate(stats.krippendorff_alpha, labels.annotators, groups=questions)
    found["ci"]["alpha"] = alpha.interval
    return found | {"alpha": alpha.value, "n": len(np.unique(rows)), "pairs": len(rows)}


def among_judges(entries: Sequence[Entry], questions: Array, threshold: float | None, paired: bool) -> dict[str, Any]:
    verdicts = [entry.verdicts(threshold, paired) for entry in entries]
    pairs = []
    for (first, one), (second, other) in combinations(zip(entries, verdicts, strict=True), 2):
        rows = first.scored & second.scored
        figures = Figures(questions[rows])
        figures.add("kappa", stats.kappa, one[rows], other[rows])
        figures.add("accuracy", stats.mean, (1 - np.sign(np.abs(one - other)))[rows])
        figures.add("pearson", stats.pearson, first.graded[rows], second.graded[rows])
        pairs.append({"judges": [first.name, second.name], **figures.as_json(list(figures.estimates))})
    overall = Figures(questions)
    overall.add("alpha", stats.krippendorff_alpha, np.column_stack(verdicts))
    if overall.reasons:
        overall.reasons["alpha"] = "the judges share no rows, or give them all one verdict"
    return {"pairwise": pairs, **overall.as_json(["alpha"])}


def lead(names: Sequence[str], first: Figures, second: Figures, statistic: str) -> dict[str, Any]:
    """Whether the first really beats the second. Both the paired bootstrap and a permutation test must say so."""
    gap, p_value = first.estimates[statistic] - second.estimates[statistic], None
    if gap.value is not None:
        (function, (truth, one)), (_, (_, other)) = first.inputs[statistic], second.inputs[statistic]
        # Scores on different scales must be put on one before they can be swapped.
        if function is stats.pearson and (one != other).mean() > 0.5:
            one, other = standardised(one), standardised(other)
        p_value = max(swap_test(function, truth, one, other, first.groups), gap.p_value or 0)
    significant = p_value is not None and p_value <= _LEVEL
    return {
        "best": names[0],
        "next": names[1],
        "statistic": statistic,
        "difference": gap.value,
        "ci": (gap if significant else replace(gap, plausible=0)).interval,
        "p_value": p_value,
        "significant": significant,
    }


def as_ratings(entry: Entry, labels: Labels) -> Array:
    """Scores on another scale, such as 0 to 1 or 0 to 100, are stretched over the ratings."""
    low, high, step = labels.scale
    scores = entry.graded[entry.scored]
    if _in_unit_range(scores):
        return entry.graded if low >= 0 and high <= 1 else low + entry.graded * (high - low)
    if scores.min() >= low - 2 * step and scores.max() <= high + 2 * step:
        return entry.graded
    top = next((top for top in (10, 100) if scores.min() >= 0 and scores.max() <= top), None)
    fraction = entry.graded / top if top else (entry.graded - scores.min()) / (np.ptp(scores) or 1)
    return np.asarray(low + fraction * (high - low))


_OUTCOMES = {0: "fail", 1: "pass"}


def _may_be_chance(statistic: Callable[..., Array], series: Sequence[Array], groups: Array, found: Estimate) -> bool:
    """Whether the bootstrap rules out guessing although an exact test does not."""
    low, high = found.interval
    if statistic not in _CHANCE or low is None or high is None or low <= _CHANCE[statistic] <= high:
        return False
    first, second = series
    if statistic is stats.accuracy:
        return paired_test(0.5 - np.abs(first - second), groups).p_value > _LEVEL
    if statistic in (stats.spearman, stats.auroc):
        first, second = (stats.ranks(one, np.ones((1, len(one))))[0] for one in series)
    return may_be_unrelated(first, second, groups, _LEVEL)


def _in_unit_range(values: Array) -> bool:
    return bool(((values >= 0) & (values <= 1)).all())


def _rounded(values: Array, low: float, high: float, step: float) -> Array:
    return np.asarray(np.clip(low + np.floor((values - low) / step + 0.5) * step if step else values, low, high))


def _confusion(truth: Array, guess: Array, names: dict[int, str] | None = None) -> dict[str, Any]:
    """A row for each label, and a column for each of the judge's verdicts."""
    levels = list(names or np.union1d(truth, guess))
    return {
        "labels": [names[level] if names else f"{level:g}" for level in levels],
        "matrix": [[int(((truth == said) & (guess == judged)).sum()) for judged in levels] for said in levels],
    }


def _why_undefined(first: Array) -> str:
    if not len(first):
        return "there are no rows to compare"
    return "every label is the same" if len(np.unique(first)) == 1 else "every score is the same"
