"""Records the calls that an app makes for one row."""

import inspect
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial, wraps
from typing import Any, TypeAlias, TypeVar, overload

from localeval.core.errors import describe
from localeval.core.serialization import to_json
from localeval.workflows.experiments.service_options import ignore_service_options
from localeval.workflows.experiments.values import storable

_MAX_CHARACTERS = 100_000
_MAX_CALLS = 1000
_MAX_DEPTH = 12

_Process: TypeAlias = Callable[[Any], object] | None
_Function = TypeVar("_Function", bound=Callable[..., object])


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


@overload
def traceable(
    function: _Function,
    /,
    *,
    name: str | None = None,
    run_type: str = "chain",
    process_inputs: _Process = None,
    process_outputs: _Process = None,
    **langsmith_options: object,
) -> _Function: ...
@overload
def traceable(
    function: str | None = None,
    /,
    *,
    name: str | None = None,
    run_type: str = "chain",
    process_inputs: _Process = None,
    process_outputs: _Process = None,
    **langsmith_options: object,
) -> Callable[[_Function], _Function]: ...
def traceable(
    function: Callable[..., Any] | str | None = None,
    /,
    *,
    name: str | None = None,
    run_type: str = "chain",
    process_inputs: Callable[[dict[str, Any]], object] | None = None,
    process_outputs: Callable[[Any], object] | None = None,
    **langsmith_options: object,
) -> Callable[..., object]:
    """Record a function's calls in the rows of an experiment. Outside an experiment it does nothing.

    Args:
        function: A sync or async function or generator. As in LangSmith, a string here is the `run_type`.
        name: The call's name in the trace. The default is the function's name.
        run_type: The kind of step, such as "chain", "llm" or "retriever".
        process_inputs: Takes the arguments as a dict, and returns what to record instead.
        process_outputs: Takes the result, and returns what to record instead.
        **langsmith_options: LangSmith's other options, such as `tags`. They are ignored.

    Returns:
        The traced function or, if none was given, a decorator.

    Raises:
        TypeError: If a keyword is not one of LangSmith's.

    Example:
        >>> from localeval import Client, traceable
        >>> @traceable(run_type="retriever")
        ... def retrieve(question):
        ...     return ["The pool opens at seven."]
        >>> data = [{"inputs": {"question": "When does the pool open?"}}]
        >>> [row] = Client().evaluate(lambda inputs: retrieve(inputs["question"])[0], data, show_progress=False)
        >>> [(call.name, call.run_type) for call in row["run"].child_runs]
        [('retrieve', 'retriever')]
    """
    ignore_service_options("traceable", langsmith_options, "name", "run_type", "process_inputs", "process_outputs")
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
        with call(arguments, keywords).recording() as traced, traced.step():
            return traced.returned(function(*arguments, **keywords))

    async def awaited(*arguments: Any, **keywords: Any) -> Any:
        with call(arguments, keywords).recording() as traced, traced.step():
            return traced.returned(await function(*arguments, **keywords))

    def stream(*arguments: Any, **keywords: Any) -> Iterator[Any]:
        with call(arguments, keywords).recording() as traced:
            items = function(*arguments, **keywords)
            return (yield from traced.relay(items) if traced.context else items)  # type: ignore[no-any-return]

    async def awaited_stream(*arguments: Any, **keywords: Any) -> AsyncIterator[Any]:
        with call(arguments, keywords).recording() as traced:
            items = function(*arguments, **keywords)
            try:
                while True:
                    with traced.step():
                        item = await anext(items, _END)
                    if item is _END:
                        return
                    yield traced.yielded(item)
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
        self.context: tuple[_Trace, Span, int] | None = None
        self._process = process_outputs
        self._result: Any = None
        if not (current := _current.get()):
            return
        trace, parent, depth = current
        if trace.calls >= _MAX_CALLS or depth >= _MAX_DEPTH:
            parent.calls_left_out += 1
            return
        trace.calls += 1
        given = {"args": arguments, **keywords}
        with suppress(TypeError, ValueError):
            given = dict(inspect.signature(function).bind(*arguments, **keywords).arguments)
        given = {name: value for name, value in given.items() if name not in ("self", "cls")}
        parent.calls.append(span := Span(name, run_type, _recorded(given, process_inputs)))
        self.context = trace, span, depth + 1

    @contextmanager
    def recording(self) -> Iterator["_Call"]:
        if not self.context:
            yield self
            return
        try:
            with _timed(*self.context[:2]):
                yield self
        finally:
            self.context[1].outputs = _recorded(self._result, self._process)

    def step(self) -> Any:
        """A generator is the current call only while it runs, and not while its consumer does."""
        return _inside(self.context or _current.get())

    def returned(self, result: Any) -> Any:
        self._result = result
        return result

    def yielded(self, item: Any) -> Any:
        if self.context:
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
def _inside(context: tuple[_Trace, Span, int] | None) -> Iterator[None]:
    token = _current.set(context)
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
    return copy if size <= _MAX_CHARACTERS else f"<not recorded: {size:,} characters>"
