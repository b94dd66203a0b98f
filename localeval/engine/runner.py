"""Drives many generators of requests at once. It runs on its caller's thread, and only model work leaves it."""

import itertools
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Generic, TypeVar

from localeval.core.backend import Backend, RequestContext, Usage
from localeval.core.errors import InputError, LocalevalError, RequestFailed, RunIncomplete, describe
from localeval.core.requests import Ask, Choose, Embed, Request, Steps, Template, Verify
from localeval.core.serialization import digest
from localeval.engine.cache import Cache, cache_key, decode_answer, encode_answer
from localeval.engine.dispatch import Dispatcher
from localeval.engine.rules import answer_by_rule, with_evidence_limit

Item = TypeVar("Item")
Result = TypeVar("Result")

WINDOW_JOBS = 1024
WINDOW_BYTES = 32_000_000
_TICK_SECONDS = 0.25
_NOT_REQUESTS = "a metric must yield a list of requests, as in `[statements] = yield [Split(text)]`"


@dataclass(slots=True)
class Task(Generic[Result]):
    """A generator of requests, and the models that answer them."""

    steps: Steps[Result]
    judge: Backend | None = None
    embedder: Backend | None = None
    explain: bool = False
    max_evidence: int | None = None  # Replaces the limit of each `Verify` that has one.


@dataclass(slots=True, eq=False)
class Job(Generic[Item, Result]):
    """One item of work, such as a row. `tag` is the caller's own, and `size` counts against the runner's window."""

    item: Item
    tag: Any = None
    size: int = 0
    results: dict[str, Result] = field(default_factory=dict)  # By the name of the task.
    errors: dict[str, RequestFailed] = field(default_factory=dict)  # Of the tasks that did not catch a failed request.
    keys: set[bytes] = field(default_factory=set)  # Of the cached answers that it used.
    open_tasks: int = 0


@dataclass(slots=True, eq=False)
class _Running:
    job: Job[Any, Any]
    name: str
    task: Task[Any]
    priority: int
    answers: list[Any] = field(default_factory=list)
    awaited: int = 0


class Runner(Generic[Item, Result]):
    """Merges, caches and batches requests. `tasks_for` gives an item's tasks by name, when its job starts."""

    def __init__(self, cache: Cache, tasks_for: Callable[[Item], Mapping[str, Task[Result]]]) -> None:
        self.usage = Usage()
        self._cache, self._tasks_for = cache, tasks_for
        self._dispatcher = Dispatcher()
        self._in_flight: dict[bytes, list[tuple[_Running, int, Request]]] = {}
        self._new: list[tuple[bytes, Request, Backend, int]] = []
        self._fingerprints: dict[tuple[Backend, str | None], str] = {}
        self._priorities = itertools.count()
        self._finished: list[Job[Item, Result]] = []
        self._open_jobs = self._open_bytes = 0

    def run(self, jobs: Iterable[Job[Item, Result]]) -> Iterator[list[Job[Item, Result]]]:
        """Yields the jobs that have finished, in any order, a few times a second."""
        waiting: Iterator[Job[Item, Result]] | None = iter(jobs)
        while waiting or self._open_jobs:
            deadline = time.monotonic() + _TICK_SECONDS
            while waiting and self._has_room() and time.monotonic() < deadline:
                if job := next(waiting, None):
                    self.start(job)
                else:
                    waiting = None
            yield self.collect(wait=not (self._finished or (waiting and self._has_room())))

    def start(self, job: Job[Item, Result]) -> None:
        self._open_jobs += 1
        self._open_bytes += job.size
        tasks, priority = self._tasks_for(job.item), next(self._priorities)
        job.open_tasks = len(tasks)
        for name, task in tasks.items():
            self._advance(_Running(job, name, task, priority), None)
        if not tasks:
            self._finished.append(job)

    def collect(self, wait: bool) -> list[Job[Item, Result]]:
        """Moves on every task whose answers have come, and hands over the finished jobs."""
        self._answer_or_send()
        outcomes = self._dispatcher.exchange(_TICK_SECONDS if wait and self._in_flight and not self._finished else 0)
        fatal = None
        for key, outcome in outcomes:
            if isinstance(outcome, BaseException) and not isinstance(outcome, RequestFailed):
                fatal = fatal or outcome
                continue
            if not isinstance(outcome, RequestFailed):
                self._cache.put(key, outcome := encode_answer(self._in_flight[key][0][2], outcome))
            if not self._deliver(key, outcome):
                self._deliver(key, RequestFailed("The model's answer cannot be read"))
        self._cache.save_if_due()
        if isinstance(fatal, LocalevalError):
            raise fatal
        if fatal:
            raise RunIncomplete(f"A model broke: {describe(fatal)}.") from fatal
        return self.take_finished()

    def take_finished(self) -> list[Job[Item, Result]]:
        finished, self._finished = self._finished, []
        self._open_jobs -= len(finished)
        self._open_bytes -= sum(job.size for job in finished)
        return finished

    def wake(self) -> None:
        self._dispatcher.wake()

    def save(self) -> None:
        self._cache.save()

    def close(self) -> None:
        """Drops the requests in flight and saves the answers that have come."""
        self._dispatcher.cancel()
        self._cache.close()

    def _has_room(self) -> bool:
        return self._open_jobs < WINDOW_JOBS and self._open_bytes < WINDOW_BYTES

    def _answer_or_send(self) -> None:
        """Looks new requests up in bulk. An answer from the cache may lead its task to more."""
        while self._new:
            new, self._new = self._new, []
            found = self._cache.find([key for key, *_ in new])
            for key, request, backend, priority in new:
                if key in found and self._deliver(key, found[key]):
                    self.usage.cached += 1
                else:
                    self.usage.requests += 1
                    self._dispatcher.add(key, request, backend, RequestContext(priority, self.usage))

    def _deliver(self, key: bytes, outcome: bytes | RequestFailed) -> bool:
        """Gives False for an answer that was damaged in the cache."""
        try:
            # Fresh answers are decoded too, so that a task sees the same whether or not they were cached.
            answers = [
                outcome if isinstance(outcome, RequestFailed) else decode_answer(request, outcome)
                for *_, request in self._in_flight[key]
            ]
        except (ValueError, TypeError, LookupError):
            return False
        for (running, index, _), answer in zip(self._in_flight.pop(key), answers, strict=True):
            running.answers[index] = answer
            running.awaited -= 1
            if not running.awaited:
                self._advance(running, running.answers)
        return True

    def _advance(self, running: _Running, answers: Any) -> None:
        """Runs a task until it ends or has to wait for a model."""
        job, steps = running.job, running.task.steps
        while True:
            failure = answers and next((answer for answer in answers if isinstance(answer, RequestFailed)), None)
            try:
                requests = steps.throw(failure.with_traceback(None)) if failure else steps.send(answers)
                while not (isinstance(requests, list | tuple) and all(isinstance(one, Request) for one in requests)):
                    requests = steps.throw(TypeError(_NOT_REQUESTS))
            except StopIteration as stop:
                job.results[running.name] = stop.value
                break
            except RequestFailed as error:
                job.errors[running.name] = error
                break
            answers = running.answers = [self._look_up(running, index, one) for index, one in enumerate(requests)]
            if running.awaited:
                return
        job.open_tasks -= 1
        if not job.open_tasks:
            self._finished.append(job)

    def _look_up(self, running: _Running, index: int, request: Request) -> Any:
        """A request's answer if a rule has it. Otherwise the task waits for the cache or a model."""
        task = running.task
        if task.explain and isinstance(request, Verify | Choose):
            request = replace(request, explain=True)
        if (answer := answer_by_rule(request)) is not None:
            return answer
        request = with_evidence_limit(request, task.max_evidence)
        model, backend = ("embedder", task.embedder) if isinstance(request, Embed) else ("judge", task.judge)
        if backend is None:
            raise InputError(f'The metric {running.name} asks the {model}, so add "{model}" to its uses=.')
        key = cache_key(request, self._fingerprint(backend, request))
        running.job.keys.add(key)
        if key not in self._in_flight:
            self._new.append((key, request, backend, running.priority))
        self._in_flight.setdefault(key, []).append((running, index, request))
        running.awaited += 1
        return None

    def _fingerprint(self, backend: Backend, request: Request) -> str:
        prompt = request.prompt if isinstance(request, Choose | Ask) else None
        template = prompt.name if isinstance(prompt, Template) else None
        if (backend, template) not in self._fingerprints:
            self._fingerprints[backend, template] = digest(backend.fingerprint([template] if template else []))
        return self._fingerprints[backend, template]
