"""A comparison of two runs as a table with notes, the same in a terminal and on a page."""

from typing import Any

from localeval.report.console import row_lines, sanitize, text_table, wide_console
from localeval.report.formatting import interval, number, p_value, run_label

HEADERS = ["metric", "base", "new", "change", "95% interval", "p", "verdict", "rows", "worse", "better", "detectable"]


def comparison_rows(result: dict[str, Any]) -> list[list[Any]]:
    return [
        [
            name + " (lower is better)" * (not found["higher_is_better"]),
            *(number(found[side]) for side in ("base", "new")),
            number(found["delta"], signed=True),
            interval(found["ci"], signed=True),
            p_value(found["p_value"]),
            *(found[key] for key in ("change", "paired", "worse", "better")),
            "" if found["detectable"] is None else f"±{found['detectable']:.3f}",
        ]
        for name, found in result["metrics"].items()
    ]


def comparison_notes(result: dict[str, Any]) -> list[str]:
    alone = result["unpaired"]
    notes = [
        f"Paired by {result['paired_by']}. Unpaired rows: {alone['base']} in the base, {alone['new']} in the new run.",
        "p is corrected for the number of metrics. Detectable: the smallest change that would show 4 times in 5.",
    ]
    for name, found in result["metrics"].items():
        if found["unit"] == "conversation":
            notes.append(f"{name}: the test counts {found['independent']} conversations, and not their turns.")
        if unscored := found["unpaired"] - alone["base"] - alone["new"]:
            notes.append(f"{name}: rows left out because they have no score: {unscored}.")
    return notes + [f"Not compared: {', '.join(result['not_compared'])}."] * bool(result["not_compared"])


def print_comparison(result: dict[str, Any]) -> None:
    screen = wide_console()
    new, base = (run_label(result[side], result[f"{side}_run"]) for side in ("new", "base"))
    screen.print(sanitize(f"{new} against the base {base}"), style="bold")
    screen.print(text_table(HEADERS, comparison_rows(result)))
    for note in comparison_notes(result):
        screen.print(sanitize(note), style="dim", soft_wrap=True)
    for name, found in result["metrics"].items():
        if rows := found["worse_rows"]:
            screen.print(sanitize(f"\n{len(rows)} of the {found['worse']} rows that got worse in {name}"), style="bold")
            screen.print("\n".join(line for row in rows for line in row_lines(row)), soft_wrap=True)
