"""Lists, shows, exports and deletes stored runs. None of this loads a model."""

import json
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import Any

from localeval.core.backend import Usage
from localeval.core.errors import InputError
from localeval.core.places import home_path
from localeval.core.row import FIELDS, Row
from localeval.core.run import Run, StoredRow
from localeval.data.columns import existing_column
from localeval.data.json_stream import decoder
from localeval.data.records import Record, Source
from localeval.data.rows import read_row
from localeval.data.writers import check_output, write_run
from localeval.engine.cache import Cache, cache_path
from localeval.store.runs import Store
from localeval.workflows.summary import summarise, summarise_groups


def list_runs() -> list[dict[str, Any]]:
    with Store(home_path()) as store:
        return [
            {
                "run": run.id,
                "name": run.name,
                "created": run.created,
                "source": run.source,
                "status": "complete" if run.summary else "unfinished",
                "rows": run.summary["rows"] if run.summary else store.count_rows(run),
                "metrics": run.summary["metrics"] if run.summary else {},
            }
            for run in store.runs()
        ]


def show_run(id_or_name: str, metric: str | None, limit: int, group_by: str | None) -> dict[str, Any]:
    """A run's summary, and its worst rows by one metric."""
    with Store(home_path()) as store:
        run = store.find(id_or_name)
        metric = metric or next(iter(run.metrics))
        if metric not in run.metrics:
            raise InputError(f"Run {run.id} has no metric {metric}. It has: {', '.join(run.metrics)}.")
        worst = []
        for stored in store.worst_rows(run, metric, limit):
            scores = {
                name: {"value": score.value, "status": score.status, "details": json.loads(score.details)}
                for name in run.metrics
                for score in [stored.scores[name]]
            }
            worst.append(
                {
                    "row": stored.position + 1,
                    **asdict(stored_fields(run, stored)),
                    "diagnosis": stored.diagnosis,
                    "scores": scores,
                }
            )
        summary = run.summary or summarise(store, run, Usage())
        if group_by:
            column = existing_column(group_by, run.columns, f"Run {run.id}", "--group-by")
            summary |= {"group_by": column, "groups": summarise_groups(store, run, column)}
        return {**summary, "status": "complete" if run.summary else "unfinished", "sorted_by": metric, "worst": worst}


def complete_run(store: Store, id_or_name: str) -> Run:
    run = store.find(id_or_name)
    if not run.summary:
        raise InputError(f"Run {run.id} is unfinished. Run its command again to finish it.")
    return run


def stored_record(stored: StoredRow) -> Record:
    return Record(decoder.decode(stored.input), "row", stored.position + 1, flat=True)


def stored_fields(run: Run, stored: StoredRow) -> Row:
    """As much of a stored row's standard fields as can be read."""
    row = read_row(stored_record(stored), run.mapping, optional=FIELDS)
    return row if isinstance(row, Row) else Row()


def stored_source(run: Run) -> Source:
    def records() -> Iterator[Record]:
        with Store(home_path()) as store:
            yield from map(stored_record, store.rows(run))

    return Source(f"run {run.id}", records(), lambda: (run.summary or {}).get("rows"), list(map(Path, run.input_paths)))


def export_run(id_or_name: str, out: Path) -> Run:
    with Store(home_path()) as store:
        run = complete_run(store, id_or_name)
        check_output(out, map(Path, run.input_paths))
        write_run(run, lambda: store.rows(run), out)
        return run


def delete_runs(ids_or_names: Sequence[str]) -> list[str]:
    """Finds them all first, so that a misspelt one deletes nothing."""
    with Store(home_path()) as store:
        runs = {run.id: run for run in map(store.find, ids_or_names)}
        for run in runs.values():
            with store.holding(run.id) as held:
                if not held:
                    raise InputError(f"Run {run.id} is in progress. Stop it first.")
                store.delete(run)
        return list(runs)


def prune_cache(older_than_days: float) -> tuple[int, int]:
    """How many answers were removed, and the bytes that the cache now takes."""
    with closing(Cache(cache_path())) as cache:
        removed = cache.prune(older_than_days)
    return removed, cache_path().stat().st_size
