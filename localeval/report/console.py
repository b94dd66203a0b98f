"""Puts users' text on a terminal as plain text."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from localeval.report.formatting import number

# Escape codes, and the marks that reverse the direction of what follows.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_MOST_STATEMENTS = 8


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
        table.add_column(Text(sanitize(header)), overflow="fold", no_wrap=header in ("run", "95% interval"))
    for row in rows:
        table.add_row(*(Text(sanitize(cell)) for cell in row))
    return table


def sanitize(value: Any) -> str:
    """A value with its control characters spelled out, so that they are shown and not obeyed."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], str(value))


def one_line(value: Any, most: int) -> str:
    text = " ".join(sanitize(str(value)[: 4 * most]).split())
    return text if len(text) <= most and len(str(value)) <= 4 * most else f"{text[: most - 1]}…"


def row_lines(row: dict[str, Any]) -> Iterator[str]:
    name = f" ({one_line(row['id'], 60)})" if row.get("id") else ""
    before = f"{number(row['base'])} → " if "base" in row else ""
    yield f"Row {row['row']}{name}: {before}{'no score' if row['new'] is None else number(row['new'])}"
    for label, key in (
        ("question", "user_input"),
        ("before", "base_response"),
        ("response", "response"),
        ("why", "explanation"),
    ):
        if row.get(key):
            yield f"  {label}: {one_line(row[key], 300)}"
    statements = row.get("statements", [])
    for one in statements[:_MOST_STATEMENTS]:
        change = " → ".join(filter(None, [one.get("base"), one["new"] or "gone"])).replace("_", " ")
        yield f"  {one_line(one['side'], 20)}, {one_line(change, 60)}: {one_line(one['text'], 200)}"
    if len(statements) > _MOST_STATEMENTS:
        yield f"  and {len(statements) - _MOST_STATEMENTS} more statements"
