"""Records the calls that an app makes for one row."""

import inspect
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial, wraps
from typing import Any, TypeAlias

from localeval.core.errors import describe
from localeval.core.serialization import to_json
from localeval.workflows.experiments.service_options import ignore_service_options
from localeval.workflows.experiments.values import storable

_MOST_CHARACTERS = 100_000
_MOST_CALLS = 1000
_DEEPEST = 12

_Process: TypeAlias = Callable[[Any], Any] | None


@dataclass
class Span:
    name: str
    run_type: str = "chain"
    inputs: Any = None
    outputs: Any = None
    error: str | None = None
    start: float = 0  # Seconds since the row began.
    seconds: float = 0
    calls: list["Span"] = field(default_factory=list)
    calls_left_out: int = 0


@dataclass
class _Trace:
    began: float = field(default_factory=time.perf_counter)
    calls: int = 0


_current: ContextVar[tuple[_Trace, Span, int] | None] = ContextVar("span", default=None)


@contextmanager
def tracing(root: Span) -> Iterator[None]:
    trace = _Trace()
    with _timed(trace, root), _inside((trace, root, 0)):
        yield


def traceable(
    function: Any = None,
    /,
    *,
    name: str | None = None,
    run_type: str = "chain",
    process_inputs: _Process = None,
    process_outputs: _Process = None,
    **for_a_service: Any,
) -> Any:
    """Records a function's calls in an experiment's rows, and does nothing outside one.

    `process_inputs` and `process_outputs` can change what is recorded. LangSmith's other options are ignored.
    """
    ignore_service_options("traceable", for_a_service, "name", "run_type", "process_inputs", "process_outputs")
    if not callable(function):
        return partial(
            traceable,
            name=name,
            run_type=function or run_type,
            process_inputs=process_inputs,
            process_outputs=process_outputs,
        )
    name = name or getattr(function, "__name__", type(function).__name__)
    call = partial(_Call, function, str(name), run_type, process_inputs, process_outputs)

    def plain(*arguments: Any, **keywords: Any) -> Any:
        with call(arguments, keywords).whole() as made, made.step():
            return made.returned(function(*arguments, **keywords))

    async def awaited(*arguments: Any, **keywords: Any) -> Any:
        with call(arguments, keywords).whole() as made, made.step():
            return made.returned(await function(*arguments, **keywords))

    def stream(*arguments: Any, **keywords: Any) -> Iterator[Any]:
        with call(arguments, keywords).whole() as made:
            items = function(*arguments, **keywords)
            return (yield from made.relay(items) if made.place else items)  # type: ignore[no-any-return]

    async def awaited_stream(*arguments: Any, **keywords: Any) -> AsyncIterator[Any]:
        with call(arguments, keywords).whole() as made:
            items = function(*arguments, **keywords)
            try:
                while True:
                    with made.step():
                        item = await anext(items, _END)
                    if item is _END:
                        return
                    yield made.yielded(item)
            finally:
                await items.aclose()

    kinds = (
        (inspect.iscoroutinefunction, awaited),
        (inspect.isasyncgenfunction, awaited_stream),
        (inspect.isgeneratorfunction, stream),
    )
    wrapper: Any = next((wrapper for is_kind, wrapper in kinds if is_kind(function)), plain)
    return wraps(function)(wrapper)


_END = object()


class _Call:
    def __init__(
        self,
        function: Any,
        name: str,
        run_type: str,
        process_inputs: _Process,
        process_outputs: _Process,
        arguments: Any,
        keywords: dict[str, Any],
    ) -> None:
        keywords.pop("langsmith_extra", None)
        self.place: tuple[_Trace, Span, int] | None = None
        self._process = process_outputs
        self._result: Any = None
        if not (current := _current.get()):
            return
        trace, parent, depth = current
        if trace.calls >= _MOST_CALLS or depth >= _DEEPEST:
            parent.calls_left_out += 1
            return
        trace.calls += 1
        given = {"args": arguments, **keywords}
        with suppress(TypeError, ValueError):
            given = dict(inspect.signature(function).bind(*arguments, **keywords).arguments)
        given = {name: value for name, value in given.items() if name not in ("self", "cls")}
        parent.calls.append(span := Span(name, run_type, _recorded(given, process_inputs)))
        self.place = trace, span, depth + 1

    @contextmanager
    def whole(self) -> Iterator["_Call"]:
        if not self.place:
            yield self
            return
        try:
            with _timed(*self.place[:2]):
                yield self
        finally:
            self.place[1].outputs = _recorded(self._result, self._process)

    def step(self) -> Any:
        """A generator is the current call only while it runs, and not while its consumer does."""
        return _inside(self.place or _current.get())

    def returned(self, result: Any) -> Any:
        self._result = result
        return result

    def yielded(self, item: Any) -> Any:
        if self.place:
            self._result = self._result or []
            self._result.append(item)
        return item

    def relay(self, items: Any) -> Any:
        advance: Callable[[], Any] = items.__next__
        while True:
            try:
                with self.step():
                    item = advance()
            except StopIteration as stop:
                return stop.value
            try:
                advance = partial(items.send, (yield self.yielded(item)))
            except GeneratorExit:
                items.close()
                raise
            except BaseException as error:
                advance = partial(items.throw, error)


@contextmanager
def _inside(place: tuple[_Trace, Span, int] | None) -> Iterator[None]:
    token = _current.set(place)
    try:
        yield
    finally:
        _current.reset(token)


@contextmanager
def _timed(trace: _Trace, span: Span) -> Iterator[None]:
    span.start = round(time.perf_counter() - trace.began, 6)
    try:
        yield
    except Exception as error:
        span.error = describe(error).removesuffix(": ")
        raise
    finally:
        span.seconds = round(time.perf_counter() - trace.began - span.start, 6)


def _recorded(value: Any, process: _Process) -> Any:
    try:
        copy = storable(process(value) if process and value is not None else value, hide_keys=True)
    except Exception as error:  # It may have been meant to hide something, so nothing is shown.
        return f"<not recorded: {type(error).__name__}>"
    size = len(to_json(copy))
    return copy if size <= _MOST_CHARACTERS else f"<not recorded: {size:,} characters>"
