"""Reads a label or a stored score from a cell, as people and spreadsheets write it."""

import math
import re
import unicodedata
from collections.abc import Sequence
from typing import Any

from localeval.data.cells import BadCell, as_text, parse_structure

_PASS = (
    "true t yes y pass passed correct right good ok accept accepted acceptable supported grounded faithful relevant "
    "positive wahr vrai verdadero vero verdadeiro waar ja oui sí si ✓ ✔ ✅ 👍"
)
_FAIL = (
    "false f no n fail failed incorrect wrong bad reject rejected unacceptable unsupported ungrounded unfaithful "
    "irrelevant hallucinated negative falsch faux falso onwaar nein non ✗ ✘ ❌ 👎"
)
_OUTCOMES = dict.fromkeys(_PASS.split(), True) | dict.fromkeys(_FAIL.split(), False)
_SIDES = (
    dict.fromkeys(("a", "first", "left", "model_a", "response_a", "a>b"), -1.0)
    | dict.fromkeys(("b", "second", "right", "model_b", "response_b", "b>a"), 1.0)
    | dict.fromkeys(("tie", "tied", "draw", "equal", "same", "both", "neither", "=", "a=b", "tie (bothbad)"), 0.0)
)
_BLANKS = {"", "-", "–", "—", "?", "n/a", "#n/a", "na", "<na>", "nan", "none", "null"}
_NUMBER = re.compile(r"[+-]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:e[+-]?\d+)?")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_LARGEST = 1e100


def read_mark(value: Any, pair: Sequence[str] | None = None) -> bool | float | None:
    """Pass or fail as a bool, a number as a float, and None for a blank.

    With the columns of a `pair`, a word names a side: -1 for the first, 1 for the second and 0 for a tie.
    """
    if isinstance(value, bool) and not pair:
        return value
    text = " ".join(
        unicodedata.normalize("NFKC", as_text(value) or "").replace("\ufe0f", "").replace("−", "-").casefold().split()
    )
    text = text.removeprefix("'")
    if text in _BLANKS:
        return None
    if _GROUPED.fullmatch(text):
        raise BadCell(f"holds {text}, whose comma may mark decimals or thousands; write it with a point or without")
    if _NUMBER.fullmatch(number := text.removesuffix("%").rstrip()):
        found = float(number.replace(",", ".")) / (100 if text.endswith("%") else 1)
        if math.isfinite(found) and abs(found) < _LARGEST:
            return found
    word = text.rstrip(".!")
    if pair:
        sides = _SIDES | {pair[0].casefold(): -1.0, pair[1].casefold(): 1.0}
        if word in sides:
            return sides[word]
        raise BadCell(f"holds {text[:40]!r}; write a, b, tie, or a number that is positive where b is better")
    if word in _OUTCOMES:
        return _OUTCOMES[word]
    if _OUTCOMES.get(word.replace("_", " ").removeprefix("not ")):
        return False
    raise BadCell(f"holds {text[:40]!r}; write pass or fail (yes or no, true or false), a number, or nothing")


def as_marks(value: Any) -> list[Any] | None:
    """The cell's items if it holds one for each annotator."""
    if isinstance(value, str):
        value = parse_structure(value, any_object=True)
    if isinstance(value, str) and (printed := re.fullmatch(r"\[([^][]*)\]", value.strip())):
        return printed[1].replace(",", " ").split()  # As NumPy prints numbers.
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return list(value.values())
    return list(value) if isinstance(value, list | tuple) else None
