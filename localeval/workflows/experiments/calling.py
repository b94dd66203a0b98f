"""Calls users' functions: by argument name, sync or async, one at a time or in threads."""

import asyncio
import inspect
import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextvars import copy_context
from functools import partial
from itertools import islice
from typing import Any, TypeVar

from localeval.core.errors import InputError, RunIncomplete
from localeval.utils.no_uploads import no_uploads_here

Item = TypeVar("Item")
Result = TypeVar("Result")


def name_of(function: Any) -> str:
    inner = function.func if isinstance(function, partial) else function
    return str(getattr(inner, "__name__", type(inner).__name__))


def bind_by_name(function: Any, offered: Collection[str], pair: tuple[str, str]) -> Callable[[Mapping[str, Any]], Any]:
    """Two required arguments with other names get the `pair`."""
    if not callable(function):
        raise InputError(f"{function!r:.80} is not an evaluator. Give a function, or a metric from localeval.metrics.")
    parameters = [
        one
        for one in inspect.signature(function).parameters.values()
        if one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)
    ]
    required = [one.name for one in parameters if one.default is one.empty]
    sources = {one.name: one.name for one in parameters if one.name in offered}
    if unknown := [name for name in required if name not in offered]:
        if len(required) != 2 or any(sources.get(name, own) != own for name, own in zip(required, pair, strict=True)):
            raise InputError(
                f"The evaluator {name_of(function)} takes {unknown[0]}. Its arguments can be: {', '.join(offered)}."
            )
        sources |= dict(zip(required, pair, strict=True))
    positional = [one.name for one in parameters if one.kind is one.POSITIONAL_ONLY and one.name in sources]

    def call(values: Mapping[str, Any]) -> Any:
        given = {name: values[source] for name, source in sources.items()}
        return function(*[given.pop(name) for name in positional], **given)

    return call


class Caller:
    """Async functions run on `loop`, which is the awaiting program's or else one of our own."""

    def __init__(self, threads: int, loop: asyncio.AbstractEventLoop | None, cancelled: threading.Event | None) -> None:
        self._threads, self._loop, self._cancelled = threads, loop, cancelled
        self._own_loop = False
        self._lock = threading.Lock()

    def call(self, function: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        with no_uploads_here():
            result = function(*arguments, **keywords)
            if not inspect.isawaitable(result):
                return result

            async def awaited() -> Any:
                return await result

            return asyncio.run_coroutine_threadsafe(awaited(), self._running_loop()).result()

    def each(self, work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """The results as they come. With no threads, the work stays on the caller's own."""
        waiting = iter(items)
        if self._threads < 2:
            for item in waiting:
                yield work(item)
                self._check()
            return
        pool = ThreadPoolExecutor(self._threads, thread_name_prefix="localeval-app")
        running: set[Future[Result]] = set()
        try:
            while running := running | {
                pool.submit(copy_context().run, work, item) for item in islice(waiting, self._threads - len(running))
            }:
                done, running = wait(running, return_when=FIRST_COMPLETED)
                yield from (future.result() for future in done)
                self._check()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def close(self) -> None:
        if self._own_loop and self._loop:
            self._loop.call_soon_threadsafe(self._loop.stop)

    def _check(self) -> None:
        if self._cancelled and self._cancelled.is_set():
            raise RunIncomplete("The call was cancelled.")

    def _running_loop(self) -> asyncio.AbstractEventLoop:
        with self._lock:
            if not self._loop:
                self._loop, self._own_loop = asyncio.new_event_loop(), True
                threading.Thread(target=_serve, args=(self._loop,), name="localeval-app-loop", daemon=True).start()
            return self._loop


def _serve(loop: asyncio.AbstractEventLoop) -> None:
    loop.run_forever()
    loop.close()
