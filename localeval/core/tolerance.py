"""How many rows may go wrong."""

import re
from dataclasses import dataclass
from decimal import Decimal

from localeval.core.errors import InputError


@dataclass(frozen=True)
class Tolerance:
    text: str
    rows: int = 0
    share: float = 0

    @classmethod
    def parse(cls, given: str | float, option: str) -> "Tolerance":
        text = f"{Decimal(str(given)):f}" if isinstance(given, float) else str(given).strip()  # Never as 5e-05.
        if text.isdecimal():
            return cls(text, rows=int(text))
        if found := re.fullmatch(r"(\d*\.?\d+) ?(%?)", text):
            share = float(found[1]) / (100 if found[2] else 1)
            if share <= 1:
                return cls(text, share=share)
        raise InputError(f"{option} {text} is not valid. Give a share, such as 5% or 0.05, or a number of rows.")

    def allows(self, count: int, of: int) -> bool:
        return count <= self.rows + round(self.share * of, 6)
