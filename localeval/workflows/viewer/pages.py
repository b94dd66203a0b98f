"""The viewer's pages about runs."""

import time
from collections import defaultdict
from dataclasses import replace
from typing import Any, Literal

from pydantic import BaseModel, Field

from localeval.core.backend import Usage
from localeval.core.errors import InputError
from localeval.core.run import Run
from localeval.core.serialization import digest
from localeval.report.html import as_data, render_page
from localeval.report.run_page import Shown, row_data, run_page, trend
from localeval.store.search import RowSearch
from localeval.workflows.comparison.compare import MOST_RUNS
from localeval.workflows.comparison.report import gather, histograms
from localeval.workflows.runs.manage import finished_rows
from localeval.workflows.runs.rows import complete_run
from localeval.workflows.runs.summary import summarise
from localeval.workflows.viewer.labelling import question_for
from localeval.workflows.viewer.rows import remembered

_PAGE_RUNS = 50
_MOST_TRENDS = 6
_TREND_RUNS = 30
_QUIET_SECONDS = 120


class RunsQuery(BaseModel):
    q: str = Field("", max_length=500)
    page: int = Field(0, ge=0, le=10**9)


class LabelQuery(BaseModel):
    metric: str | None = None
    queue: Literal["random", "doubtful"] = "random"


def runs_page(store: RowSearch, query: RunsQuery) -> str:
    every, words = store.runs(), query.q.casefold().split()
    runs = [run for run in every if all(word in _searched(run) for word in words)]
    series: dict[str, list[Run]] = defaultdict(list)
    for run in runs:
        if run.series and run.summary:
            series[run.series].append(run)
    lines = [(name, own, metric) for name, own in series.items() if len(own) > 1 for metric in own[0].metrics]
    first = query.page * _PAGE_RUNS
    return render_page(
        "runs.html",
        ("server.js", "runs.js"),
        True,
        home=store.home,
        query=query.q,
        runs=runs[first : first + _PAGE_RUNS],
        first=first,
        page=query.page,
        total=len(runs),
        trends={f"{name}: {one}": trend(own[:_TREND_RUNS][::-1], one) for name, own, one in lines[:_MOST_TRENDS]},
        data=as_data({"state": _state(every)}),
    )


def progress(store: RowSearch) -> dict[str, Any]:
    def of(run: Run) -> dict[str, Any]:
        rows, quiet = finished_rows(store, run), time.time() - store.last_active(run)
        expected = store.count_rows(run) if run.experiment else run.expected_rows and max(run.expected_rows, rows)
        state = "running" if quiet < _QUIET_SECONDS else f"no new row for {quiet / 60:,.0f} minutes"
        return {
            "rows": rows,
            "expected": expected,
            "text": f"{rows:,}{f' of {expected:,}' if expected else ''} rows, {state}",
        }

    runs = store.runs()
    return {"state": _state(runs), "unfinished": {run.id: of(run) for run in runs if not run.summary}}


def one_run_page(store: RowSearch, run: Run) -> str:
    bins = remembered(store, run, "histograms of", lambda: histograms(store, [run]))
    shown = replace(run, summary=run.summary or summarise(store, run, Usage()))
    history = store.history(run, _TREND_RUNS) if run.summary and run.series else []
    return run_page(
        Shown([shown], bins, None, trend=history * (len(history) > 1)), served=True, unfinished=not run.summary
    )


def comparison_page(store: RowSearch, names: list[str]) -> str:
    """The oldest is the base, in whatever order they were ticked."""
    runs = {run.id: run for run in (complete_run(store, name) for name in names[: MOST_RUNS + 1])}
    if not 2 <= len(runs) <= MOST_RUNS:
        raise InputError(f"Tick from 2 to {MOST_RUNS} runs to compare.")
    in_order = [run for run in reversed(store.runs()) if run.id in runs]
    return run_page(gather(store, in_order, in_order), served=True)


def label_page(run: Run, query: LabelQuery) -> str:
    metric = query.metric or next(iter(run.metrics), "")
    chosen = {"metric": metric, "queue": query.queue}
    scripts = ("rows.js", "server.js", "labels.js", "queue.js")
    values = {"run": run, "question": question_for(run, metric), "data": row_data(run, **chosen)}
    return render_page("label.html", scripts, True, **values, **chosen)


def _searched(run: Run) -> str:
    return " ".join([run.id, run.name or "", run.source, run.created, *run.metrics]).casefold()


def _state(runs: list[Run]) -> str:
    return digest([(run.id, bool(run.summary)) for run in runs])[:16]
