"""The one file that holds runs, datasets and labels.

Its format version is the number of migrations: append to them, and never change a released one.
"""

import datetime
from pathlib import Path
from types import TracebackType
from typing import Self

from localeval.utils.sqlite import Damaged, is_damage, open_database, wipe

MIGRATIONS = (
    """
    CREATE TABLE runs (
        number INTEGER PRIMARY KEY AUTOINCREMENT,
        id TEXT NOT NULL UNIQUE,
        name TEXT,
        created TEXT NOT NULL,
        finished REAL,
        resume_key TEXT NOT NULL,
        setup TEXT NOT NULL,
        summary TEXT
    );
    CREATE TABLE rows (
        run INTEGER NOT NULL REFERENCES runs,
        position INTEGER NOT NULL,
        input TEXT NOT NULL,
        diagnosis TEXT,
        UNIQUE (run, position)
    );
    CREATE TABLE scores (
        run INTEGER NOT NULL REFERENCES runs,
        position INTEGER NOT NULL,
        metric TEXT NOT NULL,
        status TEXT NOT NULL,
        value REAL,
        details TEXT NOT NULL,
        UNIQUE (run, position, metric)
    )
    """,
    """
    CREATE TABLE datasets (
        id TEXT PRIMARY KEY,
        name TEXT NOT NULL UNIQUE,
        description TEXT,
        created TEXT NOT NULL,
        version INTEGER NOT NULL,
        size INTEGER NOT NULL
    );
    CREATE TABLE examples (
        dataset TEXT NOT NULL REFERENCES datasets,
        id TEXT NOT NULL,
        position INTEGER NOT NULL,
        added INTEGER NOT NULL,
        removed INTEGER,
        content TEXT NOT NULL,
        UNIQUE (dataset, id, added)
    );
    ALTER TABLE rows ADD COLUMN answers BLOB
    """,
    # Earlier runs did not record whether their rows came from a table, so the name of their input decides.
    """
    ALTER TABLE rows ADD COLUMN flat INTEGER NOT NULL DEFAULT 1;
    UPDATE rows SET flat = 0 WHERE run IN (
        SELECT number
        FROM (SELECT number, CASE WHEN json_valid(setup) THEN json_extract(setup, '$.source') END AS name FROM runs)
        WHERE name LIKE '%.json' OR name LIKE '%.jsonl' OR name LIKE '%.parquet'
    );
    CREATE TABLE starts (name TEXT PRIMARY KEY, started TEXT NOT NULL)
    """,
    """
    CREATE TABLE labels (
        row_key TEXT NOT NULL,
        metric TEXT NOT NULL,
        statement TEXT NOT NULL,
        labeller TEXT NOT NULL,
        passed INTEGER,
        note TEXT NOT NULL,
        drawn TEXT NOT NULL,
        run TEXT NOT NULL,
        position INTEGER NOT NULL,
        created TEXT NOT NULL,
        UNIQUE (row_key, metric, statement, labeller)
    );
    CREATE INDEX scores_by_value ON scores (run, metric, status, value, position);
    CREATE INDEX rows_by_diagnosis ON rows (run, diagnosis, position) WHERE diagnosis IS NOT NULL
    """,
)
_NAME = "runs.sqlite"


class StoreFile:
    def __init__(self, home: Path, create: bool = False) -> None:
        self.home = home
        # Looking for runs where there are none must not create a state folder.
        self._database = open_database(home / _NAME if create or (home / _NAME).exists() else ":memory:", MIGRATIONS)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        self._database.close()
        if is_damage(error):
            raise Damaged(self.home / _NAME, error) from error

    def wipe(self) -> None:
        wipe(self._database)


def timestamp() -> str:
    return datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
