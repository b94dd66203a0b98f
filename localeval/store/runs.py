"""Reads and writes runs."""

import json
import logging
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from datetime import UTC, datetime
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

from localeval.core.errors import InputError, did_you_mean
from localeval.core.run import KEY_BYTES, MetricInfo, Run, StoredRow, StoredScore
from localeval.core.serialization import to_json
from localeval.store.database import StoreFile, timestamp
from localeval.utils.sqlite import Damaged, shrink, transaction

logger = logging.getLogger(__name__)

_RUN = "SELECT id, name, created, setup, summary FROM runs"
NUMBER = "(SELECT number FROM runs WHERE id = ?)"
_NAMED = "name IN (?1, ?1 || '-' || id)"  # An experiment also goes by its prefix.
_SAVING_SECONDS = 2  # The cache may save that much later than the store.
_PAGE_ROWS = 1000
_PAGE_BYTES = 16_000_000


class Store(StoreFile):
    def runs(self) -> list[Run]:
        """Newest first."""
        return [_run(*row) for row in self._database.execute(f"{_RUN} ORDER BY number DESC")]

    def find(self, id_or_name: str, strict: bool = False) -> Run:
        """The run with this id, or else the latest complete one with this name.

        If a newer run of that name is unfinished or failed to start, this warns, or raises if `strict`.
        """
        run = self.resolve(id_or_name)
        if run.id == id_or_name:
            return run
        if newer := self._newer_unfinished(id_or_name, run):
            problem = f"The latest run named {id_or_name} ({newer}) is unfinished."
            fix = f"Finish {newer} by running its command again, delete it with `localeval runs delete {newer}`,"
        elif start := self._database.execute("SELECT started FROM starts WHERE name = ?", (id_or_name,)).fetchone():
            problem = f"A run named {id_or_name} was started at {start[0]}, and has stored nothing."
            fix = "Run its command again,"
        else:
            return run
        older = f"the older run {run.id}, finished {self.finished(run)}"
        if strict:
            raise InputError(
                f"{problem} The name would stand for {older}. {fix} or give the id {run.id} to use the older run."
            )
        logger.warning("%s Using %s.", problem, older)
        return run

    def note_start(self, name: str) -> None:
        """Until a run of this name finishes, the name does not vouch for an older one."""
        with transaction(self._database):
            self._database.execute("INSERT OR REPLACE INTO starts VALUES (?, ?)", (name, timestamp()))

    def forget_start(self, run: Run) -> None:
        with transaction(self._database):
            self._database.execute("DELETE FROM starts WHERE name = ?", (run.series,))

    def resolve(self, id_or_name: str) -> Run:
        """Like `find`, but it does not look for newer unfinished runs."""
        found = self._database.execute(
            f"{_RUN} WHERE id = ?1 OR ({_NAMED} AND summary IS NOT NULL) ORDER BY id = ?1 DESC, finished DESC",
            (id_or_name,),
        ).fetchone()
        if found:
            return _run(*found)
        runs = self.runs()
        if unfinished := next((run for run in runs if id_or_name in (run.name, run.series)), None):
            advice = "Run its command again."
            if unfinished.experiment is not None:
                advice = (
                    f'Repeat its call, or score its outputs with client.evaluate("{unfinished.id}", evaluators=[...]).'
                )
            raise InputError(f"The run {id_or_name} ({unfinished.id}) is unfinished. {advice}")
        known = [label for run in runs for label in (run.id, run.name, run.series) if label]
        raise InputError(
            f"There is no run {id_or_name} in {self.home}.{did_you_mean(id_or_name, known)} See `localeval runs`."
        )

    def finished(self, run: Run) -> str:
        """When a complete run ended, in ISO 8601. For a resumed run this can be long after it was created."""
        [seconds] = self._database.execute("SELECT finished FROM runs WHERE id = ?", (run.id,)).fetchone()
        return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")

    def history(self, run: Run, most: int) -> list[Run]:
        """The last complete runs of this one's name, up to and with it, oldest first."""
        until = "summary IS NOT NULL AND finished <= (SELECT finished FROM runs WHERE id = ?2)"
        query = f"{_RUN} WHERE ({_NAMED} OR id = ?2) AND {until} ORDER BY finished DESC LIMIT ?3"
        return [_run(*row) for row in self._database.execute(query, (run.series, run.id, most))][::-1]

    def completed(self, resume_key: str) -> Run | None:
        """The latest run with this key in which no row failed."""
        query = f"{_RUN} WHERE resume_key = ? AND json_extract(summary, '$.failed_rows') = 0 ORDER BY number DESC"
        found = self._database.execute(query, (resume_key,)).fetchone()
        return _run(*found) if found else None

    @contextmanager
    def begin(self, new: Run, resume_key: str) -> Iterator[Run]:
        """Resumes an unfinished run with this key that no live process holds, or else records the new one."""
        unfinished = "SELECT id FROM runs WHERE resume_key = ? AND summary IS NULL ORDER BY number DESC"
        for (run_id,) in [*self._database.execute(unfinished, (resume_key,)), (new.id,)]:
            with self.holding(run_id) as held:
                # Another process may have finished it while we looked.
                if not held or (
                    run_id != new.id and (run_id,) not in [*self._database.execute(unfinished, (resume_key,))]
                ):
                    continue
                with transaction(self._database):
                    self._database.execute(
                        "INSERT INTO runs (id, name, created, finished, resume_key, setup) VALUES (?, ?, ?, ?, ?, ?) "
                        "ON CONFLICT (id) DO UPDATE SET name = coalesce(excluded.name, name), "
                        "finished = excluded.finished",
                        (run_id, new.name, new.created, time.time(), resume_key, _setup(new)),
                    )
                stored = self.find(run_id)
                yield replace(new, id=run_id, name=stored.name, created=stored.created)
                return

    @contextmanager
    def holding(self, run_id: str) -> Iterator[bool]:
        """Locks a run against other processes. Yields False if one holds the lock already."""
        from filelock import FileLock, Timeout

        lock = FileLock(self.home / "locks" / run_id)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            yield False
            return
        except OSError as error:
            raise InputError(
                f"Cannot write in {self.home}: {error.strerror}. Set LOCALEVAL_HOME to a writable folder."
            ) from None
        try:
            yield True
            Path(lock.lock_file).unlink(missing_ok=True)  # The run is complete or gone, so nobody will ask again.
        finally:
            lock.release()

    def save_rows(self, run: Run, rows: Sequence[StoredRow]) -> None:
        with transaction(self._database):
            [number] = self._database.execute(f"SELECT {NUMBER}", (run.id,)).fetchone()
            self._database.executemany(
                "INSERT INTO rows VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (run, position) DO UPDATE "
                "SET input = excluded.input, diagnosis = excluded.diagnosis, flat = excluded.flat, "
                "answers = CAST(coalesce(answers, x'') || coalesce(excluded.answers, x'') AS BLOB)",
                ((number, row.position, row.input, row.diagnosis, row.answers, row.flat) for row in rows),
            )
            self._database.executemany(
                "INSERT OR REPLACE INTO scores VALUES (?, ?, ?, ?, ?, ?)",
                (
                    (number, row.position, metric, score.status, score.value, score.details)
                    for row in rows
                    for metric, score in row.scores.items()
                ),
            )
            # Until the run has a summary, `finished` is the time of its last activity.
            update = "UPDATE runs SET setup = ?, finished = ? WHERE number = ?"
            self._database.execute(update, (_setup(run), time.time(), number))

    def drop_rows_from(self, run: Run, position: int) -> None:
        with transaction(self._database):
            for table in ("rows", "scores"):
                self._database.execute(
                    f"DELETE FROM {table} WHERE run = {NUMBER} AND position >= ?", (run.id, position)
                )

    def drop_scores(self, run: Run, keep: Sequence[str]) -> None:
        with transaction(self._database):
            self._database.execute(
                f"DELETE FROM scores WHERE run = {NUMBER} AND metric NOT IN (SELECT value FROM json_each(?))",
                (run.id, to_json(keep)),
            )

    def finish(self, run: Run) -> None:
        with transaction(self._database):
            self._database.execute(
                "UPDATE runs SET finished = ?, setup = ?, summary = ? WHERE id = ?",
                (time.time(), _setup(run), to_json(run.summary), run.id),
            )
        self.forget_start(run)

    def delete(self, run: Run) -> None:
        with transaction(self._database):
            for table in ("rows", "scores"):
                self._database.execute(f"DELETE FROM {table} WHERE run = {NUMBER}", (run.id,))
            self._database.execute("DELETE FROM runs WHERE id = ?", (run.id,))
        shrink(self._database)

    def answer_keys(self, run: Run) -> Iterator[bytes]:
        for (keys,) in self._database.execute(f"SELECT answers FROM rows WHERE run = {NUMBER}", (run.id,)):
            yield from (keys[start : start + KEY_BYTES] for start in range(0, len(keys or b""), KEY_BYTES))

    def lifetime(self, run: Run) -> tuple[float, float]:
        [finished] = self._database.execute("SELECT finished FROM runs WHERE id = ?", (run.id,)).fetchone()
        began = datetime.fromisoformat(run.created).timestamp()
        return began, (finished or began) + _SAVING_SECONDS

    def last_active(self, run: Run) -> float:
        return self.lifetime(run)[1] - _SAVING_SECONDS

    def count_rows(self, run: Run) -> int:
        return int(self._database.execute(f"SELECT count(*) FROM rows WHERE run = {NUMBER}", (run.id,)).fetchone()[0])

    def rows(self, run: Run, first: int = 0) -> Iterator[StoredRow]:
        """In input order. They are read a page at a time, so the caller may write meanwhile."""
        while page := self._page(run, first, _PAGE_ROWS):
            yield from page
            first = page[-1].position + 1

    def worst_rows(self, run: Run, metric: str, limit: int) -> list[StoredRow]:
        """Failed rows, then scored ones from the worst, then skipped ones."""
        direction = "ASC" if run.metrics[metric].higher_is_better else "DESC"
        positions = self._database.execute(
            f"SELECT position FROM scores WHERE run = {NUMBER} AND metric = ? "
            f"ORDER BY status, value {direction}, position LIMIT ?",
            (run.id, metric, limit),
        ).fetchall()
        return [self.row(run, position) for (position,) in positions]

    def row(self, run: Run, position: int) -> StoredRow:
        return self._page(run, position, 1)[0]

    def values(self, run: Run) -> Iterable[tuple[int, str, str, float | None]]:
        """The position, metric, status and value of every score, in input order."""
        return self._database.execute(
            f"SELECT position, metric, status, value FROM scores WHERE run = {NUMBER} ORDER BY position", (run.id,)
        )

    def commonest_reasons(self, run: Run, metric: str) -> list[dict[str, Any]]:
        """Why rows have no score."""
        found = self._database.execute(
            "SELECT status, json_extract(details, '$.reason') AS reason, count(*) AS rows FROM scores "
            f"WHERE run = {NUMBER} AND metric = ? AND status != 'scored' "
            "GROUP BY status, reason ORDER BY rows DESC, min(position) LIMIT 5",
            (run.id, metric),
        )
        return [{"status": status, "reason": reason, "rows": rows} for status, reason, rows in found]

    def count_scores_with(self, run: Run, metric: str, key: str) -> int:
        """How many of a metric's scores have this key anywhere in their details."""
        query = f"SELECT count(*) FROM scores WHERE run = {NUMBER} AND metric = ? AND instr(details, ?)"
        return int(self._database.execute(query, (run.id, metric, f'"{key}":')).fetchone()[0])

    def count_diagnoses(self, run: Run) -> dict[str, int]:
        return dict(
            self._database.execute(
                f"SELECT diagnosis, count(*) FROM rows WHERE run = {NUMBER} AND diagnosis IS NOT NULL "
                "GROUP BY diagnosis ORDER BY count(*) DESC",
                (run.id,),
            )
        )

    def _newer_unfinished(self, name: str, run: Run) -> str | None:
        # Order by last activity, because a resumed run keeps its creation date. Older stores may lack that time.
        found = self._database.execute(
            "SELECT id FROM runs, (SELECT finished AS ended, number AS older FROM runs WHERE id = ?2) "
            f"WHERE {_NAMED} AND summary IS NULL AND coalesce(finished > ended, number > older) ORDER BY finished DESC",
            (name, run.id),
        ).fetchall()
        return found[0][0] if found else None

    def _page(self, run: Run, first: int, most: int) -> list[StoredRow]:
        # Spelled out, because with USING SQLite scans all later scores for each row.
        cursor = self._database.execute(
            "SELECT rows.position, input, diagnosis, flat, metric, status, value, details "
            "FROM rows LEFT JOIN scores ON scores.run = +rows.run AND scores.position = +rows.position "
            f"WHERE rows.run = {NUMBER} AND rows.position >= ? ORDER BY rows.position",
            (run.id, first),
        )
        page: list[StoredRow] = []
        size = 0
        for (position, text, diagnosis, flat), scores in groupby(cursor, key=itemgetter(0, 1, 2, 3)):
            found = {score[4]: StoredScore(*score[5:]) for score in scores if score[4] is not None}
            page.append(StoredRow(position, text, found, diagnosis, flat=bool(flat)))
            size += len(text)
            if len(page) == most or size > _PAGE_BYTES:
                break
        cursor.close()
        return page


def _setup(run: Run) -> str:
    return to_json(
        {key: value for key, value in asdict(run).items() if key not in ("id", "name", "created", "summary")}
    )


def _run(run_id: str, name: str | None, created: str, setup: str, summary: str | None) -> Run:
    try:
        fields: dict[str, Any] = json.loads(setup)
        fields["metrics"] = {
            key: MetricInfo(**info | {"bounds": info["bounds"] and tuple(info["bounds"])})
            for key, info in fields["metrics"].items()
        }
        return Run(run_id, name, created, summary=json.loads(summary) if summary else None, **fields)
    except (ValueError, TypeError, LookupError):
        raise Damaged("runs.sqlite", f"run {run_id} cannot be read") from None
