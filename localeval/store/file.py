"""The one file that holds runs and datasets."""

import datetime
from pathlib import Path
from types import TracebackType
from typing import Self

from localeval.core.database import Damaged, is_damage, open_database, wipe
from localeval.store.migrations import MIGRATIONS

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
