"""Drives many rows' metrics at once. It runs on its caller's thread, and only model work leaves it."""

import itertools
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from localeval.core.backend import Backend, RequestContext, Usage
from localeval.core.errors import InputError, LocalevalError, RequestFailed, RunIncomplete, describe
from localeval.core.requests import Ask, Choose, Embed, Request, Steps, Template, Verify
from localeval.core.row import Row, alternatives
from localeval.core.score import Score
from localeval.core.serialization import digest
from localeval.engine.cache import Cache, cache_key, decode_answer, encode_answer
from localeval.engine.dispatch import Dispatcher
from localeval.engine.rules import answer_by_rule

WINDOW_ROWS = 1024
WINDOW_BYTES = 32_000_000
_TICK_SECONDS = 0.25


@dataclass(frozen=True)
class Scorer:
    """A metric with its parameters and models in place."""

    name: str
    function: Callable[[Row], Any]
    needs: tuple[str, ...]
    judge: Backend | None
    embedder: Backend | None
    explain: bool = False
    adjust: Callable[[Score], Score] | None = None


@dataclass(slots=True, eq=False)
class Job:
    """One row to score. `row` is a message instead if the row could not be read. `tag` is the caller's own."""

    row: Row | str
    scorers: Sequence[Scorer]
    tag: Any = None
    size: int = 0
    scores: dict[str, Score] = field(default_factory=dict)
    keys: set[bytes] = field(default_factory=set)


@dataclass(slots=True, eq=False)
class _Task:
    job: Job
    scorer: Scorer
    steps: Steps[Any]
    turn: int
    answers: list[Any] = field(default_factory=list)
    awaited: int = 0


class Runner:
    def __init__(self, cache: Cache) -> None:
        self.usage = Usage()
        self._cache = cache
        self._dispatcher = Dispatcher()
        self._in_flight: dict[bytes, list[tuple[_Task, int, Request]]] = {}
        self._new: list[tuple[bytes, Request, Backend, int]] = []
        self._fingerprints: dict[tuple[Backend, str | None], str] = {}
        self._turns = itertools.count()
        self._finished: list[Job] = []
        self._open_rows = self._open_bytes = 0

    def run(self, jobs: Iterable[Job]) -> Iterator[list[Job]]:
        """Yields the jobs that have finished, in any order, a few times a second."""
        waiting: Iterator[Job] | None = iter(jobs)
        while waiting or self._open_rows:
            deadline = time.monotonic() + _TICK_SECONDS
            while waiting and self._has_room() and time.monotonic() < deadline:
                if job := next(waiting, None):
                    self.start(job)
                else:
                    waiting = None
            yield self.collect(wait=not (self._finished or (waiting and self._has_room())))

    def start(self, job: Job) -> None:
        self._open_rows += 1
        self._open_bytes += job.size
        turn = next(self._turns)
        for scorer in job.scorers:
            if isinstance(job.row, str):
                self._finish(job, scorer, Score.failed(job.row))
            elif unfit := missing_field(job.row, scorer.needs):
                self._finish(job, scorer, unfit)
            else:
                try:
                    outcome = scorer.function(job.row)
                except Exception as error:
                    outcome = Score.failed(describe(error))
                if isinstance(outcome, Generator):
                    self._advance(_Task(job, scorer, outcome, turn), None)
                else:
                    self._finish(job, scorer, outcome)

    def collect(self, wait: bool) -> list[Job]:
        """Moves on every metric whose answers have come, and hands over the finished jobs."""
        self._serve_or_send()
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

    def take_finished(self) -> list[Job]:
        finished, self._finished = self._finished, []
        self._open_rows -= len(finished)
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
        return self._open_rows < WINDOW_ROWS and self._open_bytes < WINDOW_BYTES

    def _serve_or_send(self) -> None:
        """Looks new requests up in bulk. An answer from the cache may lead its metric to more."""
        while self._new:
            new, self._new = self._new, []
            found = self._cache.find([key for key, *_ in new])
            for key, request, backend, turn in new:
                if key in found and self._deliver(key, found[key]):
                    self.usage.cached += 1
                else:
                    self.usage.requests += 1
                    self._dispatcher.add(key, request, backend, RequestContext(turn, self.usage))

    def _deliver(self, key: bytes, outcome: bytes | RequestFailed) -> bool:
        """Gives False for an answer that was damaged in the cache."""
        try:
            # Fresh answers are decoded too, so that a metric sees the same whether or not they were cached.
            answers = [
                outcome if isinstance(outcome, RequestFailed) else decode_answer(request, outcome)
                for *_, request in self._in_flight[key]
            ]
        except (ValueError, TypeError, LookupError):
            return False
        for (task, place, _), answer in zip(self._in_flight.pop(key), answers, strict=True):
            task.answers[place] = answer
            task.awaited -= 1
            if not task.awaited:
                self._advance(task, task.answers)
        return True

    def _advance(self, task: _Task, answers: Any) -> None:
        """Runs a metric until it ends or has to wait for a model."""
        while True:
            failure = next((answer for answer in answers or () if isinstance(answer, RequestFailed)), None)
            try:
                requests = task.steps.throw(failure.with_traceback(None)) if failure else task.steps.send(answers)
                if not isinstance(requests, list | tuple) or not all(isinstance(one, Request) for one in requests):
                    raise TypeError(
                        "a metric must yield a list of requests, as in `[statements] = yield [Split(text)]`"
                    )
            except StopIteration as stop:
                return self._finish(task.job, task.scorer, stop.value)
            except Exception as error:
                return self._finish(task.job, task.scorer, Score.failed(describe(error)))
            answers = task.answers = [self._look_up(task, place, request) for place, request in enumerate(requests)]
            if task.awaited:
                return None

    def _look_up(self, task: _Task, place: int, request: Request) -> Any:
        """A request's answer if a rule has it. Otherwise the task waits for the cache or a model."""
        scorer = task.scorer
        if scorer.explain and isinstance(request, Verify | Choose):
            request = replace(request, explain=True)
        if (answer := answer_by_rule(request)) is not None:
            return answer
        model, backend = ("embedder", scorer.embedder) if isinstance(request, Embed) else ("judge", scorer.judge)
        if backend is None:
            raise InputError(f'The metric {scorer.name} asks the {model}, so add "{model}" to its uses=.')
        key = cache_key(request, self._fingerprint(backend, request))
        task.job.keys.add(key)
        if key not in self._in_flight:
            self._new.append((key, request, backend, task.turn))
        self._in_flight.setdefault(key, []).append((task, place, request))
        task.awaited += 1
        return None

    def _fingerprint(self, backend: Backend, request: Request) -> str:
        prompt = request.prompt if isinstance(request, Choose | Ask) else None
        template = prompt.name if isinstance(prompt, Template) else None
        if (backend, template) not in self._fingerprints:
            self._fingerprints[backend, template] = digest(backend.fingerprint([template] if template else []))
        return self._fingerprints[backend, template]

    def _finish(self, job: Job, scorer: Scorer, outcome: Any) -> None:
        score = outcome if isinstance(outcome, Score) else _as_score(outcome)
        job.scores[scorer.name] = scorer.adjust(score) if scorer.adjust else score
        if len(job.scores) == len(job.scorers):
            self._finished.append(job)


def missing_field(row: Row, needs: Iterable[str]) -> Score | None:
    """A missing response is the system's failure. Without any other field, a metric does not apply."""
    for name in needs:
        if getattr(row, name, None) is None and all(getattr(row, field) is None for field in alternatives(name)):
            return (Score.failed if name == "response" else Score.skipped)(f"the row has no {name}")
    return None


def _as_score(outcome: Any) -> Score:
    try:
        return Score(outcome.item() if hasattr(outcome, "item") else outcome)
    except (TypeError, ValueError):
        return Score.failed(f"the metric returned {outcome!r:.80}, and not a Score or a finite number")
