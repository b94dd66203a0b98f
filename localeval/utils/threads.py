"""Lets async code await a blocking workflow."""

import asyncio
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import partial
from typing import Any, TypeVar

Result = TypeVar("Result")


class Cancellation(threading.Event):
    """An event that runs callbacks as it is set, before the code that cancelled a workflow goes on."""

    def __init__(self) -> None:
        super().__init__()
        self._callbacks: list[Callable[[], None]] = []

    def set(self) -> None:
        for callback in self._callbacks[::-1]:
            callback()
        super().set()

    @contextmanager
    def calling(self, callback: Callable[[], None]) -> Iterator[None]:
        self._callbacks.append(callback)
        try:
            yield
        finally:
            self._callbacks.remove(callback)


awaiting: ContextVar[tuple[asyncio.AbstractEventLoop | None, Cancellation | None]] = ContextVar(
    "awaiting", default=(None, None)
)
"""The loop that awaits this workflow, and an event that is set once it has stopped waiting."""


async def await_blocking(workflow: Callable[..., Result], /, *arguments: Any, **options: Any) -> Result:
    cancelled = Cancellation()
    context = copy_context()
    context.run(awaiting.set, (asyncio.get_running_loop(), cancelled))
    # A thread of its own: the loop's shared ones are few, and gathered calls are batched only if they overlap.
    thread = ThreadPoolExecutor(1, thread_name_prefix="localeval-evaluate")
    try:
        return await asyncio.wrap_future(thread.submit(context.run, partial(workflow, *arguments, **options)))
    finally:
        cancelled.set()
        thread.shutdown(wait=False)
