"""The outcome of one metric on one row."""

from __future__ import annotations

import math
from typing import Any, Literal, TypeAlias

Status: TypeAlias = Literal["scored", "skipped", "failed"]


class Score:
    """One metric's outcome on one row: a value with its evidence, or the reason why there is none.

    Args:
        value: A finite number.
        **details: The evidence, which is stored as JSON.

    Attributes:
        value: The number, or None unless the row was scored. `float(score)` gives NaN for None.
        status: "scored", "skipped" or "failed".
        details: The evidence, by name.

    Raises:
        ValueError: The value is not finite.

    Example:
        >>> from localeval import Score
        >>> Score(0.5, missing=["box"]).details
        {'missing': ['box']}
    """

    __slots__ = ("details", "status", "value")

    def __init__(self, value: float, /, **details: object) -> None:
        if not math.isfinite(value):
            raise ValueError(f"a score must be a finite number, not {value}; return Score.skipped(why) instead")
        self.value: float | None = float(value)
        self.status: Status = "scored"
        self.details: dict[str, Any] = details

    @classmethod
    def skipped(cls, reason: str, /, **details: object) -> Score:
        """Says that the metric does not apply to this row, which is left out of the mean.

        Args:
            reason: Why it does not apply.
            **details: Any evidence.

        Returns:
            A score with no value.

        Example:
            >>> from localeval import Score
            >>> Score.skipped("the response makes no claims").status
            'skipped'
        """
        return cls._without_value("skipped", reason, details)

    @classmethod
    def failed(cls, reason: str, /, **details: object) -> Score:
        """Says that the metric applies, but something broke. A gate counts such rows against the run.

        Args:
            reason: What broke.
            **details: Any evidence.

        Returns:
            A score with no value.

        Example:
            >>> from localeval import Score
            >>> Score.failed("the parser timed out").reason
            'the parser timed out'
        """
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
