"""A comparison of two runs, as a terminal shows it."""

from typing import Any

from localeval.report.comparison_table import HEADERS, comparison_notes, comparison_rows
from localeval.report.console import inert, text_table, wide_console
from localeval.report.row_lines import row_lines


def print_comparison(result: dict[str, Any]) -> None:
    screen = wide_console()
    screen.print(inert(f"{result['new']} against the base {result['base']}"), style="bold")
    screen.print(text_table(HEADERS, comparison_rows(result)))
    for note in comparison_notes(result):
        screen.print(inert(note), style="dim", soft_wrap=True)
    for name, found in result["metrics"].items():
        if rows := found["worse_rows"]:
            screen.print(inert(f"\n{len(rows)} of the {found['worse']} rows that got worse in {name}"), style="bold")
            screen.print("\n".join(line for row in rows for line in row_lines(row)), soft_wrap=True)
