"""Runs tasks that async callers and threads hand in one at a time, so that concurrent calls are batched."""

import os
import threading
from concurrent.futures import Future, InvalidStateError
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, TypeAlias

from localeval.engine.cache import Cache
from localeval.engine.runner import Job, Result, Runner, Task

TaskJob: TypeAlias = Job[tuple[str, Task[Result]], Result]
"""A job of one task, with its name."""


class BackgroundRunner:
    """A runner on a thread that lives as long as there is work."""

    def __init__(self, key: object, cache: Path | None) -> None:
        self.inbox: list[TaskJob[Any]] = []
        self.runner: Runner[tuple[str, Task[Any]], Any] = Runner(Cache(cache), lambda named: dict([named]))
        threading.Thread(target=self._run, args=(key,), name="localeval-rows", daemon=True).start()

    def _run(self, key: object) -> None:
        open_jobs: set[TaskJob[Any]] = set()
        try:
            with closing(self.runner):
                while True:
                    with _lock:
                        arrived, self.inbox = self.inbox, []
                        open_jobs.update(arrived)
                        if all(job.tag.done() for job in open_jobs):
                            del _runners[key]
                            return
                    for job in arrived:
                        self.runner.start(job)
                    finished = self.runner.collect(wait=not arrived)
                    if finished:
                        self.runner.save()  # The program may end as soon as it has its result.
                    for job in finished:
                        open_jobs.remove(job)
                        _resolve(job, job.errors.get(job.item[0]))
        except BaseException as error:
            with _lock:
                if _runners.get(key) is self:
                    del _runners[key]
            for job in [*open_jobs, *self.inbox]:
                _resolve(job, error)


_lock = threading.Lock()
_runners: dict[object, BackgroundRunner] = {}
os.register_at_fork(after_in_child=_runners.clear)


def submit(job: TaskJob[Result], cache: Path | None) -> Future[Result]:
    future: Future[Result] = Future()
    job.tag = future
    _, task = job.item
    key = (cache, task.judge, task.embedder)  # So that a judge that breaks fails only its own callers.
    with _lock:
        if key not in _runners:
            _runners[key] = BackgroundRunner(key, cache)
        _runners[key].inbox.append(job)
        _runners[key].runner.wake()
    return future


def _resolve(job: TaskJob[Any], error: BaseException | None) -> None:
    with suppress(InvalidStateError):  # Its caller has given up.
        if error:
            job.tag.set_exception(error)
        else:
            job.tag.set_result(job.results[job.item[0]])
