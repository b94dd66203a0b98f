"""Keeps answers, so that no request is sent twice."""

import hashlib
import json
import logging
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from localeval.core.errors import RequestFailed, RunIncomplete, describe
from localeval.core.requests import Ask, Choice, Choose, Embed, FollowUp, Passage, Request, Verdict, Verify
from localeval.core.run import KEY_BYTES
from localeval.core.serialization import to_json
from localeval.utils.paths import home
from localeval.utils.sqlite import Damaged, is_damage, open_database, transaction, wipe

logger = logging.getLogger(__name__)


_MIGRATIONS = ("CREATE TABLE answers (key BLOB NOT NULL UNIQUE, answer BLOB NOT NULL, saved INTEGER NOT NULL)",)
_SAVE_SECONDS = 1
_DAMAGED_SUFFIX = ".damaged"
_KEYS_PER_QUERY = 500


def cache_path() -> Path:
    return home() / "cache.sqlite"


def cache_key(request: Request, fingerprint: str) -> bytes:
    parts = [type(request).__name__, fingerprint, request]
    if isinstance(request, Verify) and isinstance(request.question, FollowUp):
        parts.append(request.question.own)
    return hashlib.sha256(to_json(parts).encode()).digest()[:KEY_BYTES]


def encode_answer(request: Request, answer: Any) -> bytes:
    if isinstance(request, Embed):
        return bytes(answer.astype("<f4").tobytes())
    if isinstance(request, Ask):  # The judge's own JSON, so that the class's validators see it afresh each time.
        return str(answer).encode()
    return to_json(answer).encode()


def decode_answer(request: Request, stored: bytes) -> Any:
    match request:
        case Embed():
            import numpy as np

            return np.frombuffer(stored, "<f4")
        case Ask():
            try:
                return request.schema.model_validate_json(stored)
            except Exception as error:  # Its validators are the user's code, and may have changed.
                return RequestFailed(f"The judge's answer does not fit the schema: {describe(error)[:300]}")
        case Choose():
            return Choice(**json.loads(stored))
        case Verify():
            return [
                Verdict(**fields | {"passage": fields["passage"] and Passage(**fields["passage"])})
                for fields in json.loads(stored)
            ]
    return json.loads(stored)


class Cache:
    """With no path, it lasts only as long as this object."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._unsaved: dict[bytes, bytes] = {}
        self._saved_at = time.monotonic()
        try:
            self._open()
        except Damaged:
            self._rebuild()

    def find(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        found = {key: self._unsaved[key] for key in keys if key in self._unsaved}
        with self._repairing():
            for start in range(0, len(keys), _KEYS_PER_QUERY):
                some = keys[start : start + _KEYS_PER_QUERY]
                placeholders = ",".join("?" * len(some))
                found.update(
                    self._database.execute(f"SELECT key, answer FROM answers WHERE key IN ({placeholders})", some)
                )
        return found

    def put(self, key: bytes, answer: bytes) -> None:
        self._unsaved[key] = answer

    def save_if_due(self) -> None:
        if time.monotonic() - self._saved_at >= _SAVE_SECONDS:
            self.save()

    def save(self) -> None:
        if self._unsaved:
            now = int(time.time())
            with self._repairing():
                with transaction(self._database):
                    self._database.executemany(
                        "INSERT OR REPLACE INTO answers VALUES (?, ?, ?)",
                        ((key, answer, now) for key, answer in self._unsaved.items()),
                    )
                self._unsaved.clear()
        self._saved_at = time.monotonic()

    def prune(self, older_than_days: float) -> int:
        """Removes the answers that were saved so long ago, and says how many."""
        return self.erase((), 0, time.time() - older_than_days * 86400)

    def erase(self, keys: Iterable[bytes], start: float, end: float) -> int:
        """Removes these answers and all that were saved between two times, beyond recovery."""
        removed = 0
        with self._repairing():
            with transaction(self._database):
                removed += self._database.executemany(
                    "DELETE FROM answers WHERE key = ?", ((key,) for key in keys)
                ).rowcount
                removed += self._database.execute(
                    "DELETE FROM answers WHERE saved BETWEEN ? AND ?", (int(start), end)
                ).rowcount
            wipe(self._database)
        for damaged in self._path.parent.glob(f"{self._path.name}*{_DAMAGED_SUFFIX}") if self._path else ():
            damaged.unlink()
        return removed

    def close(self) -> None:
        try:
            self.save()
        finally:
            self._database.close()

    def _open(self) -> None:
        self._file = self._path.stat().st_ino if self._path and self._path.exists() else None
        self._database = open_database(self._path or "", _MIGRATIONS)

    @contextmanager
    def _repairing(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            if not is_damage(error):
                raise RunIncomplete(f"Cannot use the cache {self._path}: {error}. Check its disk.") from error
            self._database.close()
            self._rebuild()

    def _rebuild(self) -> None:
        from filelock import FileLock

        assert self._path
        with FileLock(self._path.parent / "locks" / "cache"):
            # Another command may have set it aside already.
            if self._path.exists() and self._file in (None, self._path.stat().st_ino):
                logger.warning(
                    "The cache is damaged. It is set aside as %s%s, and rebuilt.", self._path, _DAMAGED_SUFFIX
                )
                for suffix in ("-wal", "-shm"):
                    Path(f"{self._path}{suffix}").unlink(missing_ok=True)
                self._path.replace(f"{self._path}{_DAMAGED_SUFFIX}")
            self._open()
