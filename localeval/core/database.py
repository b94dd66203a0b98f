"""Opens SQLite files and brings their format up to date."""

import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from localeval.core.errors import InputError, RunIncomplete

_BUSY_SECONDS = 60


def open_database(path: Path | str, migrations: Sequence[str]) -> sqlite3.Connection:
    """Applies the migrations that the file lacks. Their count is the format version, so only ever append to them."""
    try:
        connection = sqlite3.connect(path, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False)
        version = _version(connection)
        if version > len(migrations):
            connection.close()
            raise InputError(
                f"{path} has format {version}, and this localeval reads up to {len(migrations)}. Upgrade localeval."
            )
        if not version:
            connection.execute("PRAGMA auto_vacuum = INCREMENTAL")
        _use_write_ahead_log(connection)
        connection.execute("PRAGMA cache_size = -8000")
        if version < len(migrations):
            with transaction(connection):
                for script in migrations[_version(connection) :]:
                    for statement in script.split(";"):
                        connection.execute(statement)
                connection.execute(f"PRAGMA user_version = {len(migrations)}")
    except sqlite3.DatabaseError as error:
        raise InputError(
            f"Cannot open {path}: {error}. Move the file aside, or set LOCALEVAL_HOME to another folder."
        ) from error
    return connection


@contextmanager
def transaction(connection: sqlite3.Connection) -> Iterator[None]:
    try:
        with connection:
            connection.execute("BEGIN IMMEDIATE")
            yield
    except sqlite3.OperationalError as error:
        path = connection.execute("PRAGMA database_list").fetchone()[2]
        raise RunIncomplete(f"Cannot write to {path}: {error}. Check its permissions and the free space.") from error


def shrink(connection: sqlite3.Connection) -> None:
    """Gives the space of deleted rows back to the disk."""
    connection.executescript("PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(TRUNCATE)")


def _version(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def _use_write_ahead_log(connection: sqlite3.Connection) -> None:
    # SQLite does not wait its turn for this switch when two processes create the same file.
    deadline = time.monotonic() + _BUSY_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            break
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.02)
    connection.execute("PRAGMA synchronous = NORMAL")
