"""Tells the time spent judging from that spent loading models."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager


class _WorkClock:
    """Stands still while any model loads."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._loads = 0
        self._paused_at = self._paused_for = 0.0

    def now(self) -> float:
        with self._lock:
            return (self._paused_at if self._loads else time.monotonic()) - self._paused_for

    @contextmanager
    def paused(self) -> Iterator[None]:
        with self._lock:
            if not self._loads:
                self._paused_at = time.monotonic()
            self._loads += 1
        try:
            yield
        finally:
            with self._lock:
                self._loads -= 1
                if not self._loads:
                    self._paused_for += time.monotonic() - self._paused_at


work_clock = _WorkClock()
