"""Puts text on a terminal as text."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

# Escape codes, and the marks that reverse the direction of what follows.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def console(stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def wide_console() -> Console:
    screen = console()
    if not screen.is_terminal:
        screen.width = 200  # A pipe or a log has no width.
    return screen


def text_table(headers: Sequence[str], rows: Iterable[Sequence[Any]]) -> Table:
    table = Table(box=None, pad_edge=False)
    for header in headers:
        table.add_column(Text(inert(header)), overflow="fold", no_wrap=header in ("run", "95% interval"))
    for row in rows:
        table.add_row(*(Text(inert(cell)) for cell in row))
    return table


def inert(value: Any) -> str:
    """A value with its control characters spelled out, so that they are shown and not obeyed."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], str(value))


def one_line(value: Any, most: int) -> str:
    text = " ".join(inert(str(value)[: 4 * most]).split())
    return text if len(text) <= most and len(str(value)) <= 4 * most else f"{text[: most - 1]}…"
