"""Keeps answers, so that no request is sent twice."""

import hashlib
import json
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from localeval.core.database import open_database, shrink, transaction
from localeval.core.encoding import to_json
from localeval.core.errors import RequestFailed, describe
from localeval.core.places import home
from localeval.core.requests import Ask, Choice, Choose, Embed, Passage, Request, Verdict, Verify

_MIGRATIONS = ("CREATE TABLE answers (key BLOB NOT NULL UNIQUE, answer BLOB NOT NULL, saved INTEGER NOT NULL)",)
_SAVE_SECONDS = 1
_KEYS_PER_QUERY = 500


def cache_path() -> Path:
    return home() / "cache.sqlite"


def cache_key(request: Request, fingerprint: str) -> bytes:
    return hashlib.sha256(to_json([type(request).__name__, fingerprint, request]).encode()).digest()[:20]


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
        self._database = open_database(path or "", _MIGRATIONS)
        self._unsaved: dict[bytes, bytes] = {}
        self._saved_at = time.monotonic()

    def find(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        found = {key: self._unsaved[key] for key in keys if key in self._unsaved}
        for start in range(0, len(keys), _KEYS_PER_QUERY):
            some = keys[start : start + _KEYS_PER_QUERY]
            marks = ",".join("?" * len(some))
            found.update(self._database.execute(f"SELECT key, answer FROM answers WHERE key IN ({marks})", some))
        return found

    def put(self, key: bytes, answer: bytes) -> None:
        self._unsaved[key] = answer

    def save_if_due(self) -> None:
        if time.monotonic() - self._saved_at >= _SAVE_SECONDS:
            self.save()

    def save(self) -> None:
        if self._unsaved:
            now = int(time.time())
            with transaction(self._database):
                self._database.executemany(
                    "INSERT OR IGNORE INTO answers VALUES (?, ?, ?)",
                    ((key, answer, now) for key, answer in self._unsaved.items()),
                )
            self._unsaved.clear()
        self._saved_at = time.monotonic()

    def prune(self, older_than_days: float) -> int:
        """Removes the answers that were saved so long ago, and says how many."""
        with transaction(self._database):
            before = time.time() - older_than_days * 86400
            removed = self._database.execute("DELETE FROM answers WHERE saved <= ?", (before,)).rowcount
        shrink(self._database)
        return removed

    def close(self) -> None:
        try:
            self.save()
        finally:
            self._database.close()
