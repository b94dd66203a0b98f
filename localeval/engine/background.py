"""Scores rows that async callers hand in one at a time, together, so that gathered calls are batched."""

import os
import threading
from concurrent.futures import Future, InvalidStateError
from contextlib import closing, suppress
from pathlib import Path

from localeval.engine.cache import Cache
from localeval.engine.runner import Job, Runner


class BackgroundRunner:
    """A runner on a thread that lives as long as there is work."""

    def __init__(self, key: object, cache: Path | None) -> None:
        self.inbox: list[Job] = []
        self.runner = Runner(Cache(cache))
        threading.Thread(target=self._serve, args=(key,), name="localeval-rows", daemon=True).start()

    def _serve(self, key: object) -> None:
        open_jobs: set[Job] = set()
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
                        self.runner.save()  # The program may end as soon as it has its score.
                    for job in finished:
                        open_jobs.remove(job)
                        with suppress(InvalidStateError):  # Its caller has given up.
                            job.tag.set_result(job)
        except BaseException as error:
            with _lock:
                if _runners.get(key) is self:
                    del _runners[key]
            for job in [*open_jobs, *self.inbox]:
                with suppress(InvalidStateError):
                    job.tag.set_exception(error)


_lock = threading.Lock()
_runners: dict[object, BackgroundRunner] = {}
os.register_at_fork(after_in_child=_runners.clear)


def submit(job: Job, cache: Path | None) -> Future[Job]:
    future: Future[Job] = Future()
    job.tag = future
    # A desk for each set of models, so that a judge that breaks fails only its own callers.
    key = (cache, *((scorer.judge, scorer.embedder) for scorer in job.scorers))
    with _lock:
        if key not in _runners:
            _runners[key] = BackgroundRunner(key, cache)
        _runners[key].inbox.append(job)
        _runners[key].runner.wake()
    return future
