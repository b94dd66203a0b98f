"""A row that went wrong, as a few lines of plain text."""

from collections.abc import Iterator
from typing import Any

from localeval.report.console import one_line
from localeval.report.wording import number

_MOST_STATEMENTS = 8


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
