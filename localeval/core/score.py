"""The outcome of one metric on one row."""

from __future__ import annotations

import math
from typing import Any, Literal, TypeAlias

Status: TypeAlias = Literal["scored", "skipped", "failed"]


class Score:
    """A value with its evidence, as in `Score(0.5, verdicts=verdicts)`, or the reason why there is none."""

    __slots__ = ("details", "status", "value")

    def __init__(self, value: float, /, **details: Any) -> None:
        if not math.isfinite(value):
            raise ValueError(f"a score must be a finite number, not {value}; return Score.skipped(why) instead")
        self.value: float | None = float(value)
        self.status: Status = "scored"
        self.details = details

    @classmethod
    def skipped(cls, reason: str, /, **details: Any) -> Score:
        """The metric does not apply to this row."""
        return cls._without_value("skipped", reason, details)

    @classmethod
    def failed(cls, reason: str, /, **details: Any) -> Score:
        """The metric applies, but something broke."""
        return cls._without_value("failed", reason, details)

    @classmethod
    def _without_value(cls, status: Status, reason: str, details: dict[str, Any]) -> Score:
        score = cls(0, **{**details, "reason": reason})
        score.value, score.status = None, status
        return score

    @property
    def reason(self) -> str | None:
        """Why there is no value, or a grader's explanation."""
        return self.details.get("reason") or self.details.get("explanation")

    def __float__(self) -> float:
        return math.nan if self.value is None else self.value

    def __repr__(self) -> str:
        return f"Score({self.value})" if self.status == "scored" else f"Score.{self.status}({self.reason!r})"
