"""The one file that holds runs and datasets."""

import datetime
from pathlib import Path
from types import TracebackType
from typing import Self

from localeval.core.database import open_database
from localeval.store.migrations import MIGRATIONS


class StoreFile:
    def __init__(self, home: Path) -> None:
        self.home = home
        # Looking for runs where there are none must not create a state folder.
        self._database = open_database(home / "runs.sqlite" if home.is_dir() else ":memory:", MIGRATIONS)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        self._database.close()


def timestamp() -> str:
    return datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
