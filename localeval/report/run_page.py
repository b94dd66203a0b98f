"""The page that `report` writes."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from markupsafe import Markup

from localeval.core.run import Run
from localeval.core.serialization import to_json
from localeval.core.signature import differences
from localeval.report.comparison import HEADERS, comparison_notes, comparison_rows
from localeval.report.formatting import CAUSES
from localeval.report.html import linear_axis, render_page

_BINS = 10
_MOST_CHARACTERS = 6000
_MOST_ITEMS = 60


@dataclass(frozen=True)
class Shown:
    runs: list[Run]
    values: list[dict[str, Any]]  # Every score of the last two runs, by metric.
    comparison: dict[str, Any] | None
    not_comparable: str | None
    rows: list[dict[str, Any]]
    no_text: bool


def run_page(shown: Shown) -> str:
    run, comparison = shown.runs[-1], shown.comparison
    data = {
        "rows": shown.rows,
        "metrics": {name: {"higher": one.higher_is_better, "bounds": one.bounds} for name, one in run.metrics.items()},
        "causes": CAUSES,
        "names": [_label(one, shown.runs) for one in shown.runs[-2:]],
    }
    return render_page(
        "run.html",
        ("rows.js", "table.js"),
        shown=shown,
        run=run,
        names=data["names"],
        summary=run.summary,
        histograms={name: _histogram(run, name, shown.values) for name in run.metrics},
        comparison_table=comparison and (HEADERS, comparison_rows(comparison), comparison_notes(comparison)),
        trends={name: _trend(shown.runs, name) for name in run.metrics} if len(shown.runs) > 2 else {},
        # With no "<" in it, no text can end the element that holds it.
        data=Markup(to_json(data).replace("<", "\\u003c")),
    )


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


def _histogram(run: Run, name: str, values: list[dict[str, Any]]) -> dict[str, Any] | None:
    """For the last run, and for the one before it if that has the metric."""
    series = [one[name][np.isfinite(one[name])] for one in values if name in one]
    if not len(series[-1]):
        return None
    every = np.concatenate([*series, run.metrics[name].bounds or ()])
    top = max(every.max(), every.min() + 1e-6 * max(abs(every.min()), 1))
    counts = [np.histogram(one, _BINS, (every.min(), top)) for one in series]
    fractions = [count / max(count.sum(), 1) for count, _ in counts]
    tallest = max(fraction.max() for fraction in fractions)
    return {
        "edges": counts[0][1].tolist(),
        "series": [
            list(zip(count.tolist(), fraction / tallest, strict=True))
            for (count, _), fraction in zip(counts, fractions, strict=True)
        ],
    }


def _trend(runs: list[Run], name: str) -> dict[str, Any]:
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
