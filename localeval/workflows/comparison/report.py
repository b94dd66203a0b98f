"""What `localeval report` does: gathers what the page shows, and picks the rows that fit."""

import json
import logging
from collections.abc import Iterator, Sequence
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from localeval.core.errors import InputError
from localeval.core.run import Run
from localeval.core.serialization import to_json
from localeval.data.writers.output import PAGE_SUFFIXES, check_document, write_document
from localeval.report.run_page import Shown, run_page, shortened
from localeval.store.runs import Store
from localeval.store.search import RowSearch
from localeval.utils.paths import home_path
from localeval.workflows.comparison.compare import UNCHANGED, metric_changes, metrics_of_all, ranked
from localeval.workflows.comparison.pairing import Pairing, pair, shared_metrics, signature_changes
from localeval.workflows.comparison.snapshot import Snapshot, take_snapshot
from localeval.workflows.runs.redact import row_without_text, run_without_text
from localeval.workflows.runs.rows import complete_run, describe_row

logger = logging.getLogger(__name__)

MOST_ROWS = 5000
MOST_CHARACTERS = 15_000_000

_BINS = 10


def write_report(names: Sequence[str], out: Path, history: int = 1, no_text: bool = False) -> None:
    with RowSearch(home_path()) as store:
        named = list({run.id: run for run in (complete_run(store, name) for name in names)}.values())
        runs = list({run.id: run for one in named for run in store.history(one, history)}.values())
        if len(runs) == 1 < len(names):
            logger.warning("All of these names stand for the run %s. Add --history 2 for the run before.", runs[0].id)
        check_document(out, PAGE_SUFFIXES, [Path(path) for run in runs for path in run.input_paths])
        shown = gather(store, runs, named, no_text)
    write_document(run_page(shown), out)


def gather(store: RowSearch, runs: Sequence[Run], systems: list[Run], no_text: bool = False) -> Shown:
    """Of three or more systems, the best is set against the runner-up. Otherwise the last two runs are compared."""
    snapshots = [take_snapshot(store, run) for run in (systems if len(systems) > 2 else runs[-2:])]
    board, pairing, comparison, problem = None, None, None, None
    try:
        if len(snapshots) > 2:
            board = _board(snapshots)
            if order := [entry["run"] for entry in next(iter(board["ranking"].values()))]:
                snapshots.sort(key=lambda one: -order.index(one.run_id))
    except InputError as error:
        problem = str(error)
    *base, new = snapshots[-2:]
    try:
        if base:
            pairing = pair(base[0], new)
            comparison = _comparison(pairing)
    except InputError as error:
        problem = str(error)
    if board and comparison:
        _as_on_the_board(comparison, board)
    rows = sorted(_rows(store, new, pairing, no_text), key=lambda row: row["row"])
    compared = [one.run for one in (*base, new) if one.run]
    bins = histograms(store, compared)
    trend = [run for run in runs if not board or (run.series and run.series == compared[-1].series)]
    compared, trend, systems = (
        [*map(run_without_text, some)] if no_text else some for some in (compared, trend, systems)
    )
    return Shown(
        compared,
        bins,
        rows,
        comparison,
        problem,
        trend if len(trend) > 2 else [],
        board,
        systems if board else [],
        no_text,
    )


def _as_on_the_board(comparison: dict[str, Any], board: dict[str, Any]) -> None:
    """The two were picked for being the best, so only a test that is corrected for all the pairs holds."""
    for name, change in comparison["metrics"].items():
        both = {
            one["label"]
            for one in board["ranking"].get(name, ())
            if one["run"] in (comparison["base_run"], comparison["new_run"])
        }
        for lead in board["leads"].get(name, ()):
            if {lead["ahead"], lead["behind"]} == both:
                change |= {"p_value": lead["p_value"], "change": change["change"] if lead["real"] else "unclear"}


def histograms(store: RowSearch, runs: Sequence[Run]) -> dict[str, tuple[list[float], list[list[int]]]]:
    """For each metric of the last run, the edges of the bins and each run's counts."""
    found = {}
    for name, info in runs[-1].metrics.items():
        having = [run for run in runs if name in run.metrics]
        if store.extent(runs[-1], name):
            ends = [end for run in having for end in store.extent(run, name) or ()] + [*(info.bounds or ())]
            low, high = min(ends), max(*ends, min(ends) + 1e-6 * max(abs(min(ends)), 1))
            edges = np.linspace(low, high, _BINS + 1).tolist()
            found[name] = edges, [store.histogram(run, name, edges) for run in having]
    return found


def _board(snapshots: Sequence[Snapshot]) -> dict[str, Any]:
    base, *others = snapshots
    names = metrics_of_all(base, others)
    changed = {name for other in others for name in signature_changes(base, other, names)}
    if not (alike := [name for name in names if name not in changed and base.metrics[name].is_numeric]):
        raise InputError("These runs were not all scored in the same way, so they are not ranked.")
    board = ranked([pair(base, other) for other in others], alike)
    board["warnings"] += [f"{name} is not ranked, because its signature differs." for name in sorted(changed)]
    return board


def _comparison(pairing: Pairing) -> dict[str, Any]:
    """Scores with different signatures are shown, and not tested."""
    base, new = pairing.base.snapshot, pairing.new.snapshot
    names = shared_metrics(base, new)
    changes = signature_changes(base, new, names)
    alike = [name for name in names if name not in changes and new.metrics[name].is_numeric]
    return metric_changes(pairing, alike) | {"signature_changes": changes}


def _rows(store: Store, new: Snapshot, pairing: Pairing | None, no_text: bool) -> Iterator[dict[str, Any]]:
    budget = MOST_CHARACTERS
    for position in _by_interest(new, pairing):
        row = shown_row(store, new.run, position, no_text)
        if pairing and (partners := np.flatnonzero(pairing.base.units == pairing.new.units[position])).size:
            repetition = int((pairing.new.units[:position] == pairing.new.units[position]).sum())
            row["base"] = shown_row(
                store, pairing.base.snapshot.run, int(partners[repetition % len(partners)]), no_text
            )
        if (budget := budget - len(to_json(row))) < 0:
            return
        yield row


def _by_interest(new: Snapshot, pairing: Pairing | None) -> list[int]:
    """Interleaves rows with no score, the worst by each metric, the largest drops, and a random draw from all."""
    queues = [np.random.default_rng(0).permutation(len(new.ids))]
    for name, values in new.values.items():
        merit = values if new.metrics[name].higher_is_better else -values
        queues += [np.flatnonzero(np.isnan(values)), np.argsort(merit, kind="stable")]
        if pairing and name in pairing.base.snapshot.metrics:
            gains = pairing.gains(name)[pairing.new.units]
            queues.append(np.argsort(gains, kind="stable")[: int((gains < -UNCHANGED).sum())])
    interleaved = chain.from_iterable(zip_longest(*(queue[:MOST_ROWS].tolist() for queue in queues)))
    return [position for position in dict.fromkeys(interleaved) if position is not None][:MOST_ROWS]


def shown_row(store: Store, run: Run | None, position: int, no_text: bool, whole: bool = False) -> dict[str, Any]:
    assert run
    stored = store.row(run, position)
    traced = run.from_experiment and not no_text
    if no_text:
        run, stored = run_without_text(run), row_without_text(run, stored)
    row = describe_row(run, stored)
    if traced:
        values = json.loads(stored.input)
        row |= {key: values.get(key) for key in ("trace", "error", "repetition")}
        row["user_input"] = row["user_input"] or to_json(values.get("inputs"))
        row["response"] = row["response"] or (to_json(values["outputs"]) if values.get("outputs") else None)
    row = {key: value for key, value in row.items() if value and key != "reference"}
    return row if whole else dict(shortened(row))
