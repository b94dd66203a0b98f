"""Scores a source of rows into a stored run."""

import datetime
import os
import threading
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from localeval.core.backend import Usage
from localeval.core.encoding import digest, to_json
from localeval.core.errors import InputError, LocalevalError, RunIncomplete
from localeval.core.notices import notices
from localeval.core.places import home
from localeval.core.run import Run, StoredRow, StoredScore
from localeval.data.records import ReadOptions, Record, check_nesting
from localeval.data.rows import read_row
from localeval.data.sources import open_source
from localeval.data.writers import check_output, write_run
from localeval.engine.cache import Cache, cache_path
from localeval.engine.runner import Job, Runner, Scorer
from localeval.report.progress import RowProgress, row_progress
from localeval.scoring.diagnosis import DIAGNOSED, LOW, diagnose
from localeval.store.runs import Store
from localeval.workflows.judge import Models
from localeval.workflows.metric import bind
from localeval.workflows.metric_specs import as_metric
from localeval.workflows.plan import check_names, plan_run
from localeval.workflows.summary import summarise

_SAVE_SECONDS = 1
_SAVE_ROWS = 4000
_SAVE_BYTES = 16_000_000
_BROKEN_ROWS_TOLD = 10


@dataclass(frozen=True)
class ScoreOptions:
    metrics: Sequence[Any] = ()
    llm: Any = None
    embeddings: Any = None
    column_map: Mapping[str, str] = field(default_factory=dict)
    encoding: str | None = None
    limit: int | None = None
    name: str | None = None
    out: Path | None = None
    explain: bool = False
    cache: bool = True
    show_progress: bool = True
    cancelled: threading.Event | None = None


def score(data: Any, options: ScoreOptions) -> Run:
    with row_progress(options.show_progress) as progress:
        metrics = [as_metric(spec) for spec in options.metrics]
        source = open_source(data, ReadOptions(options.encoding, tuple(options.column_map.values())))
        if options.out:
            check_output(options.out, source.paths)
        plan = plan_run(source, metrics, options.column_map)
        models = Models(options.llm, options.embeddings)
        bound = [bind(metric, models, options.explain) for metric in plan.metrics]
        new = Run(
            id=os.urandom(4).hex(),
            name=options.name,
            created=datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
            source=source.name,
            metrics={scorer.name: info for scorer, info in bound},
            mapping=plan.mapping,
            input_paths=[str(path.resolve()) for path in source.paths],
        )
        # The first rows find a run to resume, even in a stream. Each stored row is then checked against the input.
        resume_key = digest([plan.head_digest, plan.mapping, new.metrics, options.limit, options.cache])
        progress.expect(source.count, options.limit)
        with Store(home()) as store:
            with store.begin(new, resume_key) as run:
                scoring = _Scoring(store, run, [scorer for scorer, _ in bound], options, progress)
                scoring.complete(islice(plan.records, options.limit))
            if options.out:
                write_run(run, lambda: store.rows(run), options.out)
    return run


class _Scoring:
    """Feeds a run's rows to a runner, and saves them as they finish."""

    def __init__(
        self, store: Store, run: Run, scorers: list[Scorer], options: ScoreOptions, progress: RowProgress
    ) -> None:
        self._store, self._run, self._scorers, self._options, self._progress = store, run, scorers, options, progress
        self._diagnosed = {
            info.metric: name for name, info in reversed(run.metrics.items()) if info.metric in DIAGNOSED
        }
        self._usage = Usage()
        self._rows_read = 0
        self._unsaved: list[StoredRow] = []
        self._unsaved_bytes = 0
        self._saved_at = time.monotonic()

    def complete(self, records: Iterable[Record]) -> None:
        store, run = self._store, self._run
        if stored := store.count_rows(run):
            notices.info("Resuming run %s, which has %d rows", run.id, stored)
        try:
            self._score(records)
        except InputError:
            if not store.count_rows(run):
                store.delete(run)
            raise
        except RunIncomplete as error:
            kept = f"Run {run.id} keeps its {store.count_rows(run)} finished rows: run the same command to resume it."
            raise RunIncomplete(f"{error}\n{kept}") from error
        store.drop_rows_from(run, self._rows_read)
        run.summary = summarise(store, run, self._usage)
        store.finish(run)

    def _score(self, records: Iterable[Record]) -> None:
        with closing(Runner(Cache(cache_path() if self._options.cache else None), self._usage)) as runner:
            try:
                for finished in runner.run(self._jobs(records)):
                    self._keep(finished)
                    if self._options.cancelled and self._options.cancelled.is_set():
                        raise RunIncomplete("The call was cancelled.")
            except BaseException:
                with suppress(LocalevalError):  # The first error is the one to report.
                    self._keep(runner.take_finished())
                    self._save()
                raise
        self._save()

    def _jobs(self, records: Iterable[Record]) -> Iterator[Job]:
        run = self._run
        stored_rows = self._store.rows(run)
        stored = next(stored_rows, None)
        columns: set[str] = set()
        broken = 0
        for position, record in enumerate(records):
            self._rows_read += 1
            if not columns.issuperset(record.values):
                check_names(list(run.metrics), record.values, record.place)
                run.columns += [name for name in record.values if name not in columns]
                columns.update(record.values)
            check_nesting(record)
            text = to_json(record.values)
            while stored and stored.position < position:
                stored = next(stored_rows, None)
            done = stored and (stored.position, stored.input) == (position, text) and stored.scores
            if done and all(score.status != "failed" for score in done.values()):
                self._progress.advance(1)
                continue
            row = read_row(record, run.mapping)
            if isinstance(row, str) and (broken := broken + 1) <= _BROKEN_ROWS_TOLD:
                notices.warning("%s. It counts as failed.", row)
            yield Job(row, self._scorers, (position, text), len(text))

    def _keep(self, finished: list[Job]) -> None:
        for job in finished:
            diagnosis = self._diagnose(job)
            scores = {
                name: StoredScore(one.status, one.value, to_json(one.details)) for name, one in job.scores.items()
            }
            position, text = job.tag
            self._unsaved.append(StoredRow(position, text, scores, diagnosis))
            self._unsaved_bytes += job.size
        self._progress.advance(len(finished))
        overdue = time.monotonic() - self._saved_at >= _SAVE_SECONDS
        if overdue or len(self._unsaved) >= _SAVE_ROWS or self._unsaved_bytes >= _SAVE_BYTES:
            self._save()

    def _diagnose(self, job: Job) -> str | None:
        """The cause also goes into the low scores' details, so that it travels with an exported row."""
        if not self._diagnosed or isinstance(job.row, str):
            return None
        scores = {metric: job.scores[name] for metric, name in self._diagnosed.items()}
        if cause := diagnose(job.row, scores):
            for score in scores.values():
                if score.value is not None and score.value < LOW:
                    score.details["diagnosis"] = cause
        return cause

    def _save(self) -> None:
        if self._unsaved:
            self._store.save_rows(self._run, self._unsaved)
        self._unsaved, self._unsaved_bytes, self._saved_at = [], 0, time.monotonic()
