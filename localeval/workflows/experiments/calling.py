"""Calls users' functions: by argument name, sync or async, one at a time or in threads."""

import asyncio
import inspect
import threading
from collections.abc import Awaitable, Callable, Collection, Iterable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack
from contextvars import copy_context
from functools import partial
from itertools import islice
from typing import Any, TypeVar

from localeval.core.errors import InputError, RunIncomplete
from localeval.utils.no_uploads import no_uploads_here
from localeval.utils.threads import Cancellation

Item = TypeVar("Item")
Result = TypeVar("Result")


def name_of(function: Any) -> str:
    inner = function.func if isinstance(function, partial) else function
    return str(getattr(inner, "__name__", type(inner).__name__))


def bind_by_name(
    function: Any, offered: Collection[str], pair: tuple[str, str]
) -> tuple[Callable[[Mapping[str, Any]], Any], set[str]]:
    """A way to call the function, and the offered names that it uses. Two other required arguments get the `pair`."""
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

    return call, set(sources.values())


class Cancelled(RunIncomplete):
    def __init__(self) -> None:
        super().__init__("The call was cancelled.")


class Caller:
    """Async functions run on `loop`, which is the awaiting program's, or else on a private one."""

    def __init__(self, threads: int, loop: asyncio.AbstractEventLoop | None, cancellation: Cancellation | None) -> None:
        self._threads, self._loop = threads, loop
        self.cancellation = cancellation or Cancellation()
        self._own_loop = self._stopped = False
        self._awaited: set[Future[Any]] = set()
        self._lock = threading.Lock()
        self._exit = ExitStack()
        self._exit.enter_context(self.cancellation.calling(self._stop))

    def call(self, function: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        with no_uploads_here():
            result = function(*arguments, **keywords)
            return self._await(result) if inspect.isawaitable(result) else result

    def each(self, work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """The results as they come. With no threads, the work runs on the calling thread."""
        self.check_cancelled()
        waiting = iter(items)
        for result in map(work, waiting) if self._threads < 2 else self._in_threads(work, waiting):
            self.check_cancelled()  # After a cancellation, the app's settings may have been changed under it.
            yield result
            self.check_cancelled()

    def check_cancelled(self) -> None:
        if self._stopped or self.cancellation.is_set():
            raise Cancelled

    def close(self) -> None:
        self._exit.close()
        self._stop()
        if self._own_loop and self._loop:
            self._loop.call_soon_threadsafe(self._loop.stop)

    def _in_threads(self, work: Callable[[Item], Result], waiting: Iterator[Item]) -> Iterator[Result]:
        pool = ThreadPoolExecutor(self._threads, thread_name_prefix="localeval-app")
        running: set[Future[Result]] = set()
        try:
            while running := running | {
                pool.submit(copy_context().run, work, item) for item in islice(waiting, self._threads - len(running))
            }:
                done, running = wait(running, return_when=FIRST_COMPLETED)
                # Results come first, so that an interruption in one thread does not discard the others'.
                yield from (future.result() for future in sorted(done, key=lambda one: one.exception() is not None))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def _await(self, awaitable: Awaitable[Any]) -> Any:
        async def outcome() -> tuple[Any, BaseException | None]:
            try:
                return await awaitable, None
            except (KeyboardInterrupt, SystemExit) as error:  # It would end the loop, and leave its thread waiting.
                return None, error
            except asyncio.CancelledError as error:
                if (task := asyncio.current_task()) and task.cancelling():
                    raise
                return None, CancelledError(*error.args)  # The function raised it, so only its row fails.

        with self._lock:
            if self._stopped and inspect.iscoroutine(awaitable):
                awaitable.close()
            self.check_cancelled()
            if not self._loop:
                self._loop, self._own_loop = asyncio.new_event_loop(), True
                threading.Thread(target=_run_loop, args=(self._loop,), name="localeval-app-loop", daemon=True).start()
            self._awaited.add(future := asyncio.run_coroutine_threadsafe(outcome(), self._loop))
        try:
            result, raised = future.result()
        except CancelledError:
            if future.cancelled():
                raise Cancelled from None
            raise
        finally:
            if future.done():
                self._awaited.discard(future)
        if raised:
            raise raised
        return result

    def _stop(self) -> None:
        """Cancels the coroutines in flight, which releases the threads that wait for them."""
        with self._lock:
            self._stopped = True
            for future in list(self._awaited):
                future.cancel()


def _run_loop(loop: asyncio.AbstractEventLoop) -> None:
    with asyncio.Runner(loop_factory=lambda: loop):  # On leaving, it lets cancelled tasks clean up.
        loop.run_forever()
