"""A comparison of two runs as a table with notes, the same in a terminal and on a page."""

from typing import Any

from localeval.report.console import row_lines, sanitize, text_table, wide_console
from localeval.report.formatting import interval, number, p_value, run_label
from localeval.report.plain_words import has_lost_much, ranking_verdicts

HEADERS = ["metric", "base", "new", "change", "95% interval", "p", "verdict", "rows", "worse", "better", "detectable"]
RANKING_HEADERS = ["rank", "run", "mean", "95% interval", "clearly ahead of"]


def comparison_rows(result: dict[str, Any]) -> list[list[Any]]:
    return [
        [
            name + " (lower is better)" * (not found["higher_is_better"]),
            *(number(found[side]) for side in ("base", "new")),
            number(found["delta"], signed=True),
            interval(found["ci"], signed=True),
            p_value(found["p_value"]),
            found["change"] + ", on the rows that are left" * has_lost_much(found),
            *(found[key] for key in ("paired", "worse", "better")),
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


def lost_rows(result: dict[str, Any]) -> list[str]:
    return [
        f"{name}: the new run has no score on {found['lost']:,} rows that the base scored. They may be the hard ones."
        for name, found in result["metrics"].items()
        if has_lost_much(found)
    ]


def leaderboard_rows(board: dict[str, Any], metric: str) -> list[list[Any]]:
    beaten = [(lead["ahead"], lead["behind"]) for lead in board["leads"][metric] if lead["real"]]
    return [
        [
            one["rank"],
            one["label"],
            number(one["mean"]),
            interval(one["ci"]),
            ", ".join(behind for ahead, behind in beaten if ahead == one["label"]),
        ]
        for one in board["ranking"][metric]
    ]


def print_leaderboard(board: dict[str, Any]) -> None:
    screen = wide_console()
    for metric, verdict in zip(board["ranking"], ranking_verdicts(board), strict=True):
        screen.print(sanitize(f"{verdict} Shared rows: {board['shared_rows'][metric]}."), style="bold", soft_wrap=True)
        screen.print(text_table(RANKING_HEADERS, leaderboard_rows(board, metric)))
    screen.print("A lead is clear if chance is ruled out, after correction for all the pairs and metrics.", style="dim")


def print_comparison(result: dict[str, Any]) -> None:
    screen = wide_console()
    new, base = (run_label(result[side], result[f"{side}_run"]) for side in ("new", "base"))
    screen.print(sanitize(f"{new} against the base {base}"), style="bold")
    for warning in lost_rows(result):
        screen.print(sanitize(warning), style="yellow", soft_wrap=True)
    screen.print(text_table(HEADERS, comparison_rows(result)))
    for note in comparison_notes(result):
        screen.print(sanitize(note), style="dim", soft_wrap=True)
    if found := result.get("preference"):
        wins = found["wins"]
        text = (
            f"\nOf {found['rows']} pairs, the judge preferred the new response in {wins['new']} and the base's in "
            f"{wins['base']} (p {p_value(found['p_value'])}). Ties: {found['ties']}, of which the order decided "
            f"{found['order_decided']}. Failed: {found['failed']}."
        )
        screen.print(sanitize(text), soft_wrap=True)
    for name, found in result["metrics"].items():
        if rows := found["worse_rows"]:
            screen.print(sanitize(f"\n{len(rows)} of the {found['worse']} rows that got worse in {name}"), style="bold")
            screen.print("\n".join(line for row in rows for line in row_lines(row)), soft_wrap=True)
