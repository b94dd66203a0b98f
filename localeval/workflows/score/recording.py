"""Feeds a run's rows to a runner, skipping those that it has, and saves them as they finish."""

import logging
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress

from localeval.core.errors import LocalevalError, RunIncomplete
from localeval.core.run import Run, StoredRow, StoredScore
from localeval.core.score import Score
from localeval.core.serialization import to_json
from localeval.data.fields import other_columns, read_row
from localeval.data.records import Record, record_json
from localeval.engine.runner import Job
from localeval.engine.scorer import RowJob
from localeval.report.progress import RowProgress
from localeval.scoring.diagnosis import DIAGNOSED, LOW, diagnose
from localeval.store.runs import Store
from localeval.utils.clock import work_clock
from localeval.workflows.score.plan import check_names, stopped_by_strict
from localeval.workflows.score.runners import Prepared

logger = logging.getLogger(__name__)


_SAVE_SECONDS = 1
_SAVE_ROWS = 4000
_SAVE_BYTES = 16_000_000
_MAX_ROW_WARNINGS = 10


class Recorder:
    def __init__(
        self,
        store: Store,
        run: Run,
        optional: set[str],
        progress: RowProgress,
        strict: bool = False,
        cancelled: threading.Event | None = None,
        quiet: bool = False,
    ) -> None:
        self._max_row_warnings = 0 if quiet else _MAX_ROW_WARNINGS
        self._store, self._run, self._progress, self._strict, self._cancelled = store, run, progress, strict, cancelled
        self._diagnosed = {
            info.metric: name
            for name, info in reversed(run.metrics.items())
            if info.metric in DIAGNOSED and "code" not in info.signature
        }
        self._optional = optional
        self._may_caution = [name for name, info in run.metrics.items() if info.signature["metric"] == "exact_match:1"]
        self.unmatched = 0
        self._rows_read = self._rows_scored = 0
        self._unsaved: list[StoredRow] = []
        self._unsaved_bytes = 0
        self._saved_at = time.monotonic()

    def record(self, records: Iterable[Record], prepared: Prepared) -> None:
        began = work_clock.now()
        try:
            for finished in prepared.runner.run(self._jobs(records, prepared.extra)):
                self._keep(finished, prepared)
                if self._cancelled and self._cancelled.is_set():
                    raise RunIncomplete("The call was cancelled.")
        except BaseException:
            with suppress(LocalevalError):  # The first error is the one to report.
                self._keep(prepared.runner.take_finished(), prepared)
                self._save(prepared)
            raise
        self._save(prepared)
        self._store.drop_rows_from(self._run, self._rows_read)
        usage = prepared.runner.usage
        if usage.requests or not usage.cached:
            fresh = self._rows_scored * (usage.requests / (usage.requests + usage.cached) if usage.requests else 1)
            self._run.rows_per_second = fresh / max(work_clock.now() - began, 1e-6) or None

    def _jobs(self, records: Iterable[Record], extra: set[str] | None) -> Iterator[RowJob]:
        run = self._run
        stored_rows = self._store.rows(run)
        stored = next(stored_rows, None)
        columns: set[str] = set()
        broken = 0
        for position, record in enumerate(records):
            self._rows_read += 1
            self.unmatched += record.unmatched is not None
            if not columns.issuperset(record.values):
                check_names(list(run.metrics), record.values, record.place)
                run.columns += [name for name in record.values if name not in columns]
                columns.update(record.values)
            text = record_json(record)
            while stored and stored.position < position:
                stored = next(stored_rows, None)
            done = stored and (stored.position, stored.input) == (position, text) and stored.scores
            if done and all(score.status != "failed" for score in done.values()):
                self._progress.advance(1)
                continue
            row = read_row(record, run.mapping, self._optional)
            if isinstance(row, str):
                if self._strict:
                    raise stopped_by_strict(row)
                if (broken := broken + 1) <= self._max_row_warnings:
                    logger.warning("%s. It counts as failed.", row)
            elif extra is not None:
                row.extra = other_columns(record, run.mapping, extra)
            yield Job(row, (position, text, record.flat), len(text))

    def _keep(self, finished: list[RowJob], prepared: Prepared) -> None:
        for job in finished:
            for name in self._may_caution:
                if caution := job.results[name].details.get("caution"):
                    logger.warning("Row %d: %s", job.tag[0] + 1, caution)
                    self._may_caution = []
            diagnosis = self._diagnose(job)
            scores = {name: stored_score(one) for name, one in job.results.items()}
            position, text, flat = job.tag
            self._unsaved.append(StoredRow(position, text, scores, diagnosis, b"".join(job.keys) or None, flat))
            self._unsaved_bytes += job.size
        self._rows_scored += len(finished)
        self._progress.advance(len(finished))
        overdue = time.monotonic() - self._saved_at >= _SAVE_SECONDS
        if overdue or len(self._unsaved) >= _SAVE_ROWS or self._unsaved_bytes >= _SAVE_BYTES:
            self._save(prepared)

    def _diagnose(self, job: RowJob) -> str | None:
        """The cause also goes into the low scores' details, so that it travels with an exported row."""
        if not self._diagnosed or isinstance(job.item, str):
            return None
        scores = {metric: job.results[name] for metric, name in self._diagnosed.items()}
        if cause := diagnose(job.item, scores):
            for score in scores.values():
                if score.value is not None and score.value < LOW:
                    score.details["diagnosis"] = cause
        return cause

    def _save(self, prepared: Prepared) -> None:
        try:
            prepared.runner.save()  # First, since a resumed run never asks again for a saved row's answers.
        finally:
            self._store.save_rows(self._run, self._unsaved)
            self._unsaved, self._unsaved_bytes, self._saved_at = [], 0, time.monotonic()


def stored_score(score: Score) -> StoredScore:
    try:
        return StoredScore(score.status, score.value, to_json(score.details))
    except RecursionError:
        return stored_score(Score.failed("the score's details contain themselves"))
