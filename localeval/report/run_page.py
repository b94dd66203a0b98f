"""The page that `report` writes."""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from markupsafe import Markup

from localeval.core.run import Run
from localeval.core.signature import differences
from localeval.report.comparison import (
    HEADERS,
    RANKING_HEADERS,
    comparison_notes,
    comparison_rows,
    leaderboard_rows,
    lost_rows,
)
from localeval.report.formatting import CAUSES
from localeval.report.html import as_data, linear_axis, render_page
from localeval.report.plain_words import comparison_verdict, ranking_verdicts, run_verdict, run_warnings

_MOST_CHARACTERS = 6000
_MOST_ITEMS = 60


@dataclass(frozen=True)
class Shown:
    runs: list[Run]  # The one that is shown, after the one that it is compared with, if any.
    histograms: dict[str, tuple[list[float], list[list[int]]]]
    rows: list[dict[str, Any]] | None  # None if the page asks the viewer for them.
    comparison: dict[str, Any] | None = None
    not_comparable: str | None = None
    trend: list[Run] = field(default_factory=list)
    board: dict[str, Any] | None = None
    systems: list[Run] = field(default_factory=list)  # Those on the board.
    no_text: bool = False


def run_page(shown: Shown, served: bool = False, unfinished: bool = False) -> str:
    run, comparison, board = shown.runs[-1], shown.comparison, shown.board
    assert run.summary
    names = [_label(one, shown.runs) for one in shown.runs]
    warnings = [text for one in shown.systems or shown.runs for text in run_warnings(one, _label(one, shown.runs))]
    if board:
        verdicts, warnings = ranking_verdicts(board), warnings + board["warnings"]
    elif comparison:
        verdicts, warnings = [comparison_verdict(comparison, *names)], warnings + lost_rows(comparison)
    else:
        verdicts = [run_verdict(run)]
    return render_page(
        "run.html",
        ("rows.js", *(("server.js", "labels.js") if shown.rows is None else ()), "table.js"),
        served,
        shown=shown,
        run=run,
        names=names,
        summary=run.summary,
        unfinished=unfinished,
        verdicts=verdicts,
        warnings=[*warnings, *filter(None, [shown.not_comparable])],
        comparison_table=comparison and (HEADERS, comparison_rows(comparison), comparison_notes(comparison)),
        boards={name: (RANKING_HEADERS, leaderboard_rows(board, name)) for name in board["ranking"]} if board else {},
        board_axes={
            name: linear_axis(value for one in entries for value in (one["mean"], *one["ci"]))
            for name, entries in (board["ranking"] if board else {}).items()
        },
        trends={name: trend(shown.trend, name) for name in run.metrics} if shown.trend else {},
        data=row_data(
            run,
            rows=shown.rows,
            names=names,
            total=run.summary["rows"],
            diagnosed=[*run.summary["diagnosis"]],
        ),
    )


def row_data(run: Run, **more: Any) -> Markup:
    """What the scripts need to draw a run's rows."""
    metrics = {name: {"higher": one.higher_is_better, "bounds": one.bounds} for name, one in run.metrics.items()}
    return as_data({"run": run.id, "metrics": metrics, "causes": CAUSES, **more})


def shortened(value: Any) -> Any:
    """Long texts and lists end early, and say so."""
    if isinstance(value, str) and len(value) > _MOST_CHARACTERS:
        return f"{value[:_MOST_CHARACTERS]} [{len(value) - _MOST_CHARACTERS:,} more characters are left out]"
    if isinstance(value, dict):
        return {key: shortened(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        rest = [f"[{len(value) - _MOST_ITEMS:,} more are left out]"] * (len(value) > _MOST_ITEMS)
        return [shortened(item) for item in value[:_MOST_ITEMS]] + rest
    return value


def _label(run: Run, runs: list[Run]) -> str:
    shared = sum(other.name == run.name for other in runs) > 1
    return f"{run.name} ({run.id})" if run.name and shared else run.name or run.id


def trend(runs: list[Run], name: str) -> dict[str, Any]:
    points = [
        {
            "fraction": (index + 0.5) / len(runs),
            "run": run,
            "label": _label(run, runs),
            "changes": [],
            **run.summary["metrics"][name],
        }
        for index, run in enumerate(runs)
        if run.summary and name in run.metrics and run.summary["metrics"][name]["mean"] is not None
    ]
    for before, after in pairwise(points):
        after["changes"] = differences(before["run"].metrics[name].signature, after["run"].metrics[name].signature)
    return {"points": points, "axis": linear_axis(value for point in points for value in (point["mean"], *point["ci"]))}
