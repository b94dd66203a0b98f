"""The private event loop that owns all judge I/O. Sync and async callers alike submit to it."""

import asyncio
import os
import threading
from collections.abc import Coroutine
from typing import Any, TypeVar

Result = TypeVar("Result")

_lock = threading.Lock()
_loops: dict[int, asyncio.AbstractEventLoop] = {}  # By process, since a thread does not survive a fork.


def judge_loop() -> asyncio.AbstractEventLoop:
    with _lock:
        if (loop := _loops.get(os.getpid())) is None:
            loop = _loops[os.getpid()] = asyncio.SelectorEventLoop()
            threading.Thread(target=loop.run_forever, name="localeval-judges", daemon=True).start()
        return loop


def run_on_loop(coroutine: Coroutine[Any, Any, Result]) -> Result:
    """Runs a coroutine there and waits for it, from any other thread."""
    future = asyncio.run_coroutine_threadsafe(coroutine, judge_loop())
    try:
        return future.result()
    finally:
        future.cancel()
