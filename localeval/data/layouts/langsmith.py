"""A LangSmith dataset's examples, and its exported runs."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from localeval.data.fields import columns_for
from localeval.data.layouts.layout import Layout, Values, present
from localeval.data.layouts.payloads import answer_in, decoded, field_in, question_in, said_in
from localeval.data.layouts.spans import Span, free_form_span, trace_rows
from localeval.data.messages import written


def _is_example(values: Values) -> bool:
    has_own = columns_for("response", values) or columns_for("user_input", values)
    return "outputs" in values and isinstance(decoded(values.get("inputs")), Mapping) and not has_own


def _columns(values: Values) -> dict[str, Any]:
    """In a dataset, the outputs are the right answer. In an example that still names its trace, they are the app's."""
    inputs, outputs = values["inputs"], values["outputs"]
    columns = present(user_input=question_in(inputs), history=written(said_in(inputs)[:-1]) or None)
    contexts = field_in(inputs, "retrieved_contexts")
    if values.keys() & {"trace_id", "reference_outputs"}:
        columns |= {"response": answer_in(outputs), **present(reference=_reference(values.get("reference_outputs")))}
        contexts = own if (own := field_in(outputs, "retrieved_contexts")) is not None else contexts
    else:
        columns["reference"] = _reference(outputs)
    return columns | present(retrieved_contexts=contexts)


def _reference(outputs: Any) -> Any:
    named = field_in(outputs, "references") or field_in(outputs, "reference", "answer")
    return named if isinstance(named, str | list) else answer_in(outputs if named is None else named)


def _spans(values: Values) -> Iterator[Span]:
    where = (values["trace_id"], values["id"], values.get("parent_run_id"), values.get("start_time"))
    payloads = (values.get("inputs"), values.get("outputs"), values.get("error"))
    yield free_form_span(*where, values["run_type"], values.get("name"), *payloads)
    for child in values.get("child_runs") or ():
        yield from _spans(child)


DATASET = Layout("a LangSmith dataset", _is_example, _columns)
RUNS = Layout("LangSmith runs", lambda values: {"run_type", "trace_id"} <= {*values}, rows=partial(trace_rows, _spans))
