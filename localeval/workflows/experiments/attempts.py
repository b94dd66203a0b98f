"""One call of the app on one example, which becomes one stored row."""

import inspect
import uuid
from collections.abc import AsyncGenerator, Callable, Generator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, is_dataclass
from types import SimpleNamespace
from typing import Any

from localeval.core.errors import InputError
from localeval.core.serialization import to_json
from localeval.data.fields import map_columns, standard_field
from localeval.data.records import MAX_ROW_CHARACTERS, Record
from localeval.store.datasets import Example
from localeval.workflows.experiments.calling import Caller, name_of
from localeval.workflows.experiments.tracing import Span, tracing
from localeval.workflows.experiments.values import detached, restored, storable
from localeval.workflows.runs.rows import target_failure


@dataclass
class Attempt:
    """Evaluators know this as `run`. Only the attributes that docs/experiments.md lists are public."""

    id: str
    position: int
    example: Example
    repetition: int
    outputs: Any
    error: str | None
    execution_time: float
    trace: dict[str, Any] | None
    answer_keys: set[bytes] = field(default_factory=set, repr=False)

    @property
    def inputs(self) -> dict[str, Any]:
        return self.example.inputs

    @property
    def child_runs(self) -> list[Any]:
        def as_run(call: dict[str, Any]) -> Any:
            outputs = restored(call["outputs"])
            own = {"outputs": outputs if isinstance(outputs, dict) else {"output": outputs}}
            return SimpleNamespace(**call | own, child_runs=[as_run(inner) for inner in call["calls"]])

        return [as_run(call) for call in (self.trace or {}).get("calls", ())]

    def record(self, repeated: bool) -> Record:
        values = {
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
        if len(to_json(values)) > MAX_ROW_CHARACTERS:
            self.error = f"TooLarge: the row is past the limit of {MAX_ROW_CHARACTERS:,} characters"
            values |= {"outputs": {}, "trace": None, "error": self.error}
        return Record(values, "row", self.position + 1, unmatched=self.error and target_failure(self.error))

    @classmethod
    def columns(cls, repeated: bool) -> list[str]:
        """Those of every record, which a run needs before the app is first called."""
        return list(cls("", 0, Example("", {}), 1, {}, None, 0, None).record(repeated).values)

    @classmethod
    def from_stored(cls, position: int, row: dict[str, Any]) -> "Attempt":
        example = Example(
            row["example_id"], *(restored(row[key]) for key in ("inputs", "reference_outputs", "metadata"))
        )
        outputs, repetition = restored(row["outputs"]), row.get("repetition", 1)
        return cls(
            row["call_id"], position, example, repetition, outputs, row["error"], row["execution_time"], row["trace"]
        )


def attempt(target: Callable[..., Any], caller: Caller, position: int, example: Example, repetition: int) -> Attempt:
    span = Span(name_of(target))
    outputs: Any = {}
    extras = {"metadata": example.metadata} if _takes(target, "metadata") else {}
    with suppress(Exception), tracing(span):
        # A copy, since an app may change what it is given.
        result = caller.call(target, detached(example.inputs), **extras)
        if isinstance(result, Generator | AsyncGenerator):
            parts = list(result) if isinstance(result, Generator) else caller.call(_drained, result)
            result = "".join(parts) if all(isinstance(part, str) for part in parts) else parts
        if (is_dataclass(result) or hasattr(result, "model_dump")) and not hasattr(result, "content"):
            result = vars(result) if hasattr(result, "__dict__") else asdict(result)
        outputs = detached(dict(result) if isinstance(result, Mapping) else {"output": result})
    return Attempt(str(uuid.uuid4()), position, example, repetition, outputs, span.error, span.seconds, _plain(span))


def map_fields(attempts: Sequence[Attempt], asked: Mapping[str, str]) -> dict[str, str]:
    """Where each standard field is in an experiment's rows."""
    mapping = {"id": "example_id"}
    for column, parts, fields in (
        ("inputs", [one.inputs for one in attempts], ("user_input", "retrieved_contexts")),
        ("outputs", [one.outputs for one in attempts], ("response", "retrieved_contexts")),
        ("reference_outputs", [one.example.outputs or {} for one in attempts], ("reference", "references")),
    ):
        keys = list(dict.fromkeys(str(key) for part in parts for key in part))
        main = next((key for key in (fields[0], "answer", "output", "result") if key in keys), None)
        try:
            found = map_columns(keys, {fields[0]: main} if main and column != "inputs" else {}, (), column)
        except InputError:
            found = {}
        found = {name: key for name, key in found.items() if name in fields}
        rest = [key for key in keys if key not in found.values()]
        if len(rest) == 1 and not found.keys() & {fields[0], "references"}:
            found[fields[0]] = rest[0]
        mapping |= {name: f"{column}.{key}" for name, key in found.items()}
    return mapping | {standard_field(name): path for name, path in asked.items()}


async def _drained(stream: AsyncGenerator[Any, None]) -> list[Any]:
    return [part async for part in stream]


def _takes(function: Callable[..., Any], name: str) -> bool:
    try:
        return name in list(inspect.signature(function).parameters)[1:]
    except (TypeError, ValueError):
        return False


def _plain(span: Span) -> dict[str, Any]:
    return vars(span) | {"calls": [_plain(call) for call in list(span.calls)]}
