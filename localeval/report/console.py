"""Puts text on a terminal as text."""

import re
from typing import Any

from rich.console import Console

# Escape codes, and the marks that reverse the direction of what follows.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def console(stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def inert(value: Any) -> str:
    """A value with its control characters spelled out, so that they are shown and not obeyed."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], str(value))


def one_line(value: Any, most: int) -> str:
    text = " ".join(inert(str(value)[: 4 * most]).split())
    return text if len(text) <= most and len(str(value)) <= 4 * most else f"{text[: most - 1]}…"
