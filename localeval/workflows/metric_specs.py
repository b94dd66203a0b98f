"""Reads what `-m` takes."""

import ast
from typing import Any

from localeval.core.errors import InputError, did_you_mean
from localeval.scoring.builtin import BUILT_IN
from localeval.workflows.metric import Metric, from_definition


def as_metric(spec: Any) -> Metric:
    """A metric from itself or from text such as `answer_correctness(beta=2)`, which is parsed and never evaluated."""
    if isinstance(spec, type) and issubclass(spec, Metric):
        return spec()
    if isinstance(spec, Metric):
        return spec
    if not isinstance(spec, str):
        raise InputError(f"{spec!r} is not a metric. Give one from localeval.metrics, or its name.")
    name, bracket, arguments = spec.strip().partition("(")
    return _named(name.strip())(**(_keywords(spec, arguments) if bracket else {}))


def _named(name: str) -> Metric:
    if name not in BUILT_IN:
        raise InputError(f"Unknown metric {name!r}.{did_you_mean(name, BUILT_IN)} The metrics: {', '.join(BUILT_IN)}.")
    return from_definition(BUILT_IN[name])


def _keywords(spec: str, arguments: str) -> dict[str, Any]:
    try:
        call = ast.parse(f"metric({arguments}", mode="eval").body
        if isinstance(call, ast.Call) and isinstance(call.func, ast.Name) and not call.args:
            keywords = {keyword.arg: ast.literal_eval(keyword.value) for keyword in call.keywords if keyword.arg}
            if len(keywords) == len(call.keywords):
                return keywords
    except (SyntaxError, ValueError, TypeError, MemoryError, RecursionError):
        pass
    raise InputError(
        f"Cannot read the metric {spec}. Give each parameter a name and a plain value, with quotes around text, "
        """as in 'answer_correctness(weights=[0.9, 0.1], name="strict")'."""
    )
