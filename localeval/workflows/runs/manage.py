"""Lists, shows, exports and deletes stored runs. None of this loads a model."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Any

from localeval.core.backend import Usage
from localeval.core.errors import InputError, did_you_mean
from localeval.core.run import Run, StoredRow
from localeval.data.fields import existing_column
from localeval.data.writers.output import check_output, write_run
from localeval.engine.cache import Cache, cache_path
from localeval.store.labels import LabelStore
from localeval.store.runs import Store
from localeval.utils.paths import home_path
from localeval.workflows.runs.labels import erase_labels, label_columns, with_cells
from localeval.workflows.runs.redact import row_without_text, run_without_text
from localeval.workflows.runs.rows import complete_run, describe_row
from localeval.workflows.runs.summary import summarise, summarise_groups


def list_runs() -> list[dict[str, Any]]:
    with Store(home_path()) as store:
        return [
            {
                "run": run.id,
                "name": run.name,
                "created": run.created,
                "source": run.source,
                "status": "complete" if run.summary else "unfinished",
                "rows": run.summary["rows"] if run.summary else finished_rows(store, run),
                "metrics": run.summary["metrics"] if run.summary else {},
            }
            for run in store.runs()
        ]


def finished_rows(store: Store, run: Run) -> int:
    """An experiment also has a row for each call that it has yet to make."""
    return max(store.count_rows(run) - int((run.experiment or {}).get("not_run", 0)), 0)


def show_run(id_or_name: str, metric: str | None, limit: int, group_by: str | None) -> dict[str, Any]:
    """A run's summary, and its worst rows by one metric."""
    with Store(home_path()) as store:
        run = store.find(id_or_name)
        metric = metric or next(iter(run.metrics), None)
        if metric:
            check_metric(run, metric)
        rows = store.worst_rows(run, metric, limit) if metric else islice(store.rows(run), limit)
        worst = [describe_row(run, stored) for stored in rows]
        summary = run.summary or summarise(store, run, Usage())
        summary.get("experiment", {}).pop("checkpoint", None)  # It is only for resuming.
        if group_by:
            column = existing_column(group_by, run.columns, f"Run {run.id}", "--group-by")
            summary |= {"group_by": column, "groups": summarise_groups(store, run, column)}
        return {**summary, "status": "complete" if run.summary else "unfinished", "sorted_by": metric, "worst": worst}


def check_metric(run: Run, name: str) -> None:
    if name not in run.metrics:
        raise InputError(
            f"Run {run.id} has no metric {name}.{did_you_mean(name, run.metrics)} It has: {', '.join(run.metrics)}."
        )


def export_run(id_or_name: str, out: Path, no_text: bool = False) -> Run:
    with Store(home_path()) as store:
        run = complete_run(store, id_or_name)
        check_output(out, map(Path, run.input_paths))
        names, cells = label_columns(store, run, no_text)

        def rows() -> Iterator[StoredRow]:
            for row in store.rows(run):
                yield with_cells(row_without_text(run, row) if no_text else row, cells(row.position))

        shown = run_without_text(run) if no_text else run
        write_run(replace(shown, columns=[*dict.fromkeys([*shown.columns, *names])]), rows, out)
        return run


def delete_runs(ids_or_names: Sequence[str], erase: bool = False) -> list[str]:
    """Finds them all first, so that a misspelt one deletes nothing."""
    with Store(home_path()) as store:
        runs = {run.id: run for run in map(store.find, ids_or_names)}
        for run in runs.values():
            with store.holding(run.id) as held:
                if not held:
                    raise InputError(f"Run {run.id} is in progress. Stop it first.")
                if erase:  # First, since only the run knows what is its own.
                    _erase_traces(store, run)
                    erase_labels(store, run)
                store.delete(run)
                if not run.summary:
                    store.forget_start(run)
        if erase:
            store.wipe()
        return list(runs)


def prune_cache(older_than_days: float) -> tuple[int, int]:
    """How many answers were removed, and the bytes that the cache now takes."""
    with closing(Cache(cache_path())) as cache, Store(home_path()) as store:
        removed = cache.prune(older_than_days)
        store.wipe()
    return removed, cache_path().stat().st_size


def prune_labels() -> int:
    with LabelStore(home_path()) as store:
        return store.erase_of_deleted_runs()


def _erase_traces(store: Store, run: Run) -> None:
    """Answers for rows that never finished are known only by when they were saved."""
    began, ended = store.lifetime(run)
    with closing(Cache(cache_path())) as cache:
        cache.erase(store.answer_keys(run), began, ended)
    for log in (store.home / "logs").glob("*.log"):
        # An unfinished run has no known end: a try that saved no row may still have left a log.
        if log.stat().st_mtime >= began and not (run.summary and _begun_after(log, ended)):
            log.write_bytes(b"")  # A running server may still hold it open.


def _begun_after(log: Path, moment: float) -> bool:
    """Only its name tells when a log was begun."""
    try:
        return datetime.strptime(log.stem.rpartition("-")[0], "vllm-%Y%m%d-%H%M%S%z").timestamp() > moment
    except ValueError:
        return False
