"""What a gate requires. The command's help shows these defaults, so this file loads no library."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field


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
    force: bool = False
    no_text: bool = False
