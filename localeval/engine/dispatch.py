"""Carries requests to the judges' event loop, and their outcomes back."""

import asyncio
import queue
from contextlib import suppress
from typing import Any

from localeval.core.backend import Backend, RequestContext, request_context
from localeval.core.requests import Request
from localeval.inference.event_loop import judge_loop


class Dispatcher:
    def __init__(self) -> None:
        self._outbox: list[tuple[bytes, Request, Backend, RequestContext]] = []
        self._outcomes: queue.SimpleQueue[tuple[bytes, Any] | None] = queue.SimpleQueue()
        self._tasks: set[asyncio.Task[None]] = set()
        self._loop: asyncio.AbstractEventLoop | None = None

    def add(self, key: bytes, request: Request, backend: Backend, context: RequestContext) -> None:
        self._outbox.append((key, request, backend, context))

    def exchange(self, timeout: float) -> list[tuple[bytes, Any]]:
        """Sends what was added, waits for an outcome, and returns all that have come: answers or exceptions."""
        if self._outbox:
            self._loop = self._loop or judge_loop()
            self._loop.call_soon_threadsafe(self._start, self._outbox)
            self._outbox = []
        outcomes = []
        with suppress(queue.Empty):
            outcomes.append(self._outcomes.get(timeout=timeout))
            while True:
                outcomes.append(self._outcomes.get_nowait())
        return [outcome for outcome in outcomes if outcome]

    def wake(self) -> None:
        """Ends the wait in `exchange`, from any thread."""
        self._outcomes.put(None)

    def cancel(self) -> None:
        self._outbox = []
        if self._loop:
            self._loop.call_soon_threadsafe(lambda: [task.cancel() for task in self._tasks])

    def _start(self, outbox: list[tuple[bytes, Request, Backend, RequestContext]]) -> None:
        for sent in outbox:
            self._tasks.add(task := asyncio.create_task(self._answer(*sent)))
            task.add_done_callback(self._tasks.discard)

    async def _answer(self, key: bytes, request: Request, backend: Backend, context: RequestContext) -> None:
        request_context.set(context)
        try:
            self._outcomes.put((key, await backend.answer(request)))
        except (Exception, asyncio.CancelledError) as error:
            self._outcomes.put((key, error))
