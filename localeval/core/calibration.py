"""A pass mark and a probability curve, fitted to people's labels."""

import math
from dataclasses import dataclass

from localeval.core.score import Score
from localeval.core.serialization import digest

_LEAST_PROBABILITY = 1e-4


@dataclass(frozen=True)
class Curve:
    threshold: float
    slope: float
    intercept: float
    log_odds: bool  # Whether it reads a grader's probability, and not a score's value.

    def feature(self, score: float) -> float:
        if not self.log_odds:
            return score
        share = min(max(score, _LEAST_PROBABILITY), 1 - _LEAST_PROBABILITY)
        return math.log(share / (1 - share))

    def probability(self, score: float) -> float:
        return (1 + math.tanh((self.slope * self.feature(score) + self.intercept) / 2)) / 2


@dataclass(frozen=True)
class Calibration:
    metric: str
    signature: dict[str, str] | None  # None if it was fitted to a column of scores, whose making is unknown.
    curve: Curve

    @property
    def identity(self) -> str:
        return digest(self.curve)[:8]

    def apply(self, score: Score, higher_is_better: bool) -> Score:
        """1 or 0 by the threshold, with the chance that people would pass the row."""
        if score.value is None:
            return score
        probability = score.details.get("probability")
        raw = probability if self.curve.log_odds else score.value
        if raw is None:
            return Score.failed("the calibration reads the judge's probability, and the judge gave none")
        raw = merit(raw, higher_is_better)
        details = {
            "probability": round(self.curve.probability(raw), 4),
            "uncalibrated": {"value": score.value, "probability": probability},
        }
        return Score(raw >= self.curve.threshold, **score.details | details)


def merit(value: float, higher_is_better: bool) -> float:
    """A score on a scale where higher is better, as labels are."""
    return value if higher_is_better else 1 - value
