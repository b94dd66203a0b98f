from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Problem:
    """An error stops the judge that would be used. A warning may only slow it, or concern another."""

    level: Literal["error", "warning"]
    problem: str
    fix: str
