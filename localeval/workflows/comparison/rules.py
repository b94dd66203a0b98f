"""What a gate requires. The command's help shows these defaults, so this file loads no library."""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Integral, Real

from localeval.core.errors import InputError
from localeval.core.tolerance import Tolerance


@dataclass(frozen=True)
class Rules:
    min: Mapping[str, float] = field(default_factory=dict)
    max: Mapping[str, float] = field(default_factory=dict)
    tolerance: float = 0
    baseline: str | os.PathLike[str] | None = None
    sustained: int | None = None
    alpha: float = 0.05
    min_drop: float = 0
    max_failed: str | float = "5%"
    max_skipped: str | float = "20%"
    max_lost: str | float = "5%"
    max_new: str | float = "50%"
    force: bool = False
    trust_ids: bool = False
    no_text: bool = False

    def __post_init__(self) -> None:
        for option, bounds in (("min", self.min), ("max", self.max)):
            if not isinstance(bounds, Mapping):
                raise InputError(f'{option} takes a bound for each metric, as in {option}={{"faithfulness": 0.8}}.')
            for name, bound in bounds.items():
                if not isinstance(bound, Real) or not math.isfinite(bound):
                    raise InputError(f"The bound {bound!r} for {name} is not valid. Give a number, such as 0.7.")
        numeric = all(isinstance(value, Real) for value in (self.alpha, self.tolerance, self.min_drop))
        if not (numeric and 0 < self.alpha < 1 and self.tolerance >= 0 and self.min_drop >= 0):
            raise InputError("--alpha must be between 0 and 1, and --tolerance and --min-drop must be 0 or more.")
        if self.sustained is not None and (not isinstance(self.sustained, Integral) or self.sustained < 2):
            raise InputError("--sustained takes a number of runs, 2 or more.")
        if self.baseline == "":  # Typically an unset variable in a CI script.
            raise InputError("--baseline is empty. Give a run or a baseline file, or leave the option out.")
        if not isinstance(self.baseline, str | os.PathLike | None):
            raise InputError(f"The baseline {self.baseline!r:.80} is not valid. Give a result, a run or a file.")
        for kind in ("failed", "skipped", "lost", "new"):
            self.allowed(kind)

    def allowed(self, kind: str) -> Tolerance:
        return Tolerance.parse(getattr(self, f"max_{kind}"), f"--max-{kind}")
