"""One call of the app on one example, which becomes one stored row."""

import inspect
import json
import uuid
from collections.abc import AsyncGenerator, Callable, Generator, Iterable, Mapping
from dataclasses import asdict, dataclass, is_dataclass
from typing import Any

from localeval.core.errors import InputError
from localeval.core.run import NOT_RUN, StoredRow
from localeval.core.serialization import to_json
from localeval.data.fields import map_columns, standard_field
from localeval.data.records import MAX_ROW_CHARACTERS, Record, record_json
from localeval.store.datasets import Example
from localeval.workflows.experiments.calling import Caller, Cancelled, name_of
from localeval.workflows.experiments.tracing import Span, tracing
from localeval.workflows.experiments.values import detached, restored, storable
from localeval.workflows.runs.rows import target_failure


@dataclass
class ChildRun:
    """One call of a `traceable` function, as found in a run's `child_runs`.

    Attributes:
        name: The function's name, or the one given to `traceable`.
        run_type: The kind of step, such as "chain", "llm" or "retriever".
        inputs: The arguments by name, or a note if they were not recorded.
        outputs: The result. One that is no dict is under the key "output".
        error: The exception as one line, or None.
        child_runs: The traced calls that this call made.
        start: The seconds from the start of the row to the start of this call.
        seconds: How long the call took.
        calls: The same calls as `child_runs`, as they are stored in the trace.
        calls_left_out: How many more calls it made after the trace was full.

    Example:
        >>> from localeval import Client, traceable
        >>> @traceable
        ... def shout(text):
        ...     return text.upper()
        >>> data = [{"inputs": {"question": "hi"}}]
        >>> [row] = Client().evaluate(lambda inputs: shout(inputs["question"]), data, show_progress=False)
        >>> [(call.name, call.inputs, call.outputs) for call in row["run"].child_runs]
        [('shout', {'text': 'hi'}, {'output': 'HI'})]
    """

    name: str
    run_type: str
    inputs: dict[str, Any] | str
    outputs: dict[str, Any]
    error: str | None
    child_runs: list["ChildRun"]
    start: float
    seconds: float
    calls: list[dict[str, Any]]
    calls_left_out: int


@dataclass
class ExperimentRun:
    """One call of the app on one example. Evaluators get it as `run`, and an experiment's results hold one per row.

    Attributes:
        id: The call's UUID.
        outputs: What the app returned. A value that is no dict is under the key "output". It is empty after an error.
        error: The app's exception as one line, or None. It starts with "NotRun" if the call was never made.
        execution_time: The seconds that the call took, or None if it was never made.
        repetition: Which call on this example it is, counting from 1.
        trace: The traced calls as they are stored, or None.
        example: The example that the app was called on.

    Example:
        >>> from localeval import Client
        >>> data = [{"inputs": {"question": "Where?"}}]
        >>> [row] = Client().evaluate(lambda inputs: "Lima", data, show_progress=False)
        >>> row["run"].inputs, row["run"].outputs, row["run"].error
        ({'question': 'Where?'}, {'output': 'Lima'}, None)
    """

    id: str
    example: Example
    repetition: int
    outputs: dict[str, Any]
    error: str | None
    execution_time: float | None
    trace: dict[str, Any] | None

    @property
    def inputs(self) -> dict[str, Any]:
        """The example's inputs."""
        return self.example.inputs

    @property
    def child_runs(self) -> list[ChildRun]:
        """The `traceable` functions that the app called, in order."""
        return [_child_run(call) for call in (self.trace or {}).get("calls", ())]


@dataclass
class Attempt(ExperimentRun):
    """A run with its position among the stored rows."""

    position: int

    def stored(self, repeated: bool) -> StoredRow:
        if len(to_json(values := self._values(repeated))) > MAX_ROW_CHARACTERS:
            self.error = f"TooLarge: the row is past the limit of {MAX_ROW_CHARACTERS:,} characters"
            self.outputs, self.trace = {}, None
            values = self._values(repeated)
        return StoredRow(self.position, record_json(Record(values, "row", self.position + 1)), {}, None)

    def _values(self, repeated: bool) -> dict[str, Any]:
        return {
            "example_id": self.example.id,
            **({"repetition": self.repetition} if repeated else {}),
            "inputs": storable(self.inputs),
            "outputs": storable(self.outputs),
            "reference_outputs": storable(self.example.outputs),
            "metadata": storable(self.example.metadata),
            "error": self.error,
            "execution_time": self.execution_time,
            "call_id": self.id,
            "trace": self.trace,
        }

    @classmethod
    def columns(cls, repeated: bool) -> list[str]:
        return list(cls.not_run(0, Example("", {}), 1)._values(repeated))

    @classmethod
    def not_run(cls, position: int, example: Example, repetition: int) -> "Attempt":
        return cls(str(uuid.uuid4()), example, repetition, {}, NOT_RUN, None, None, position)

    @classmethod
    def from_stored(cls, position: int, row: dict[str, Any]) -> "Attempt":
        example = Example(
            row["example_id"], *(restored(row[key]) for key in ("inputs", "reference_outputs", "metadata"))
        )
        outputs, repetition = restored(row["outputs"]), row.get("repetition", 1)
        return cls(
            row["call_id"], example, repetition, outputs, row["error"], row["execution_time"], row["trace"], position
        )


def as_record(row: StoredRow) -> Record:
    """A stored row as the metrics read it. A row with an error fails every metric."""
    values = json.loads(row.input)
    return Record(values, "row", row.position + 1, unmatched=values["error"] and target_failure(values["error"]))


def call_app(app: Callable[..., Any], caller: Caller, position: int, example: Example, repetition: int) -> Attempt:
    span = Span(name_of(app))
    outputs: dict[str, Any] = {}
    extras = {"metadata": detached(example.metadata)} if _takes(app, "metadata") else {}
    try:
        with tracing(span):
            # A copy, since an app may change what it is given.
            result = caller.call(app, detached(example.inputs), **extras)
            if isinstance(result, Generator | AsyncGenerator):
                parts = list(result) if isinstance(result, Generator) else caller.call(_drained, result)
                result = "".join(parts) if all(isinstance(part, str) for part in parts) else parts
            if (is_dataclass(result) or hasattr(result, "model_dump")) and not hasattr(result, "content"):
                result = vars(result) if hasattr(result, "__dict__") else asdict(result)
            outputs = detached(dict(result) if isinstance(result, Mapping) else {"output": result})
    except Cancelled:
        raise
    except Exception:
        pass  # The span has the error.
    return Attempt(str(uuid.uuid4()), example, repetition, outputs, span.error, span.seconds, _plain(span), position)


def map_fields(attempts: Iterable[Attempt], asked: Mapping[str, str]) -> dict[str, str]:
    """Where each standard field is in an experiment's rows."""
    seen: dict[str, dict[str, None]] = {"inputs": {}, "outputs": {}, "reference_outputs": {}}
    for one in attempts:
        for known, part in zip(seen.values(), (one.inputs, one.outputs, one.example.outputs), strict=True):
            known |= dict.fromkeys(part or ())
    mapping = {"id": "example_id"}
    for column, fields in (
        ("inputs", ("user_input", "retrieved_contexts", "history")),
        ("outputs", ("response", "retrieved_contexts", "messages", "retrieved_context_ids")),
        ("reference_outputs", ("reference", "references", "reference_tool_calls", "reference_context_ids")),
    ):
        keys = list(seen[column])
        main = next((key for key in (fields[0], "answer", "output", "result") if key in keys), None)
        try:
            found = map_columns(keys, {fields[0]: main} if main and column != "inputs" else {}, (), column)
        except InputError:
            found = {}
        found = {name: key for name, key in found.items() if name in fields}
        rest = [key for key in keys if key not in found.values()]
        if len(rest) == 1 and not found.keys() & {fields[0], "references"}:
            found[fields[0]] = rest[0]
        elif "messages" in found:
            found.setdefault("response", f"{found['messages']}.-1")
        mapping |= {name: f"{column}.{key}" for name, key in found.items()}
    return mapping | {standard_field(name): path for name, path in asked.items()}


def _child_run(call: dict[str, Any]) -> ChildRun:
    outputs = restored(call["outputs"])
    fields: dict[str, Any] = call | {"outputs": outputs if isinstance(outputs, dict) else {"output": outputs}}
    return ChildRun(**fields, child_runs=[_child_run(inner) for inner in call["calls"]])


async def _drained(stream: AsyncGenerator[Any, None]) -> list[Any]:
    return [part async for part in stream]


def _takes(function: Callable[..., Any], name: str) -> bool:
    try:
        return name in list(inspect.signature(function).parameters)[1:]
    except (TypeError, ValueError):
        return False


def _plain(span: Span) -> dict[str, Any]:
    return vars(span) | {"calls": [_plain(call) for call in list(span.calls)]}
