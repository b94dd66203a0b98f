"""The pytest plugin. Until a test uses it, it imports nothing else from localeval."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Mapping
from dataclasses import fields
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

import pytest

if TYPE_CHECKING:
    from localeval.api.results import EvaluationResult
    from localeval.core.gate import GateResult


class _Rules(TypedDict, total=False):
    min: Mapping[str, float]
    max: Mapping[str, float]
    tolerance: float
    baseline: EvaluationResult | str | os.PathLike[str] | None
    sustained: int | None
    alpha: float
    min_drop: float
    max_failed: str | float
    max_skipped: str | float
    max_lost: str | float
    max_new: str | float
    force: bool
    trust_ids: bool
    no_text: bool


def assert_gate(run: EvaluationResult | str, **rules: Unpack[_Rules]) -> GateResult:
    """Check a run as `localeval gate` does, and fail the test with the worst rows if it does not pass.

    A gate that passes with warnings reports them as one `UserWarning`, which is never turned into an error.

    Args:
        run: A result of `evaluate` or `Client.evaluate`, a run's id, or its name.
        **rules: The options of `localeval gate`, except those that write files or JSON.
            `min` and `max` map a metric to a floor or a ceiling for its mean, and a miss within `tolerance` only warns.
            `baseline` is a result, a run or a baseline file, and `sustained` is a number of runs.
            `alpha` is the false alarm rate of their tests, and a drop smaller than `min_drop` only warns.
            `max_failed`, `max_skipped`, `max_lost` and `max_new` take a share of rows, such as "5%", or a number.
            `force` compares scores whose signatures differ, and `trust_ids` pairs rows whose questions differ.
            `no_text` keeps the rows' text out of the result.

    Returns:
        What `localeval gate --json` prints: the run's id and dates, its baseline, and every check.

    Raises:
        AssertionError: A check failed.
        InputError: A rule is unknown or not valid, the run or the baseline is missing or unfinished, or the two
            cannot be compared.

    Example:
        >>> from localeval import evaluate
        >>> from localeval.testing import assert_gate
        >>> result = evaluate([{"response": "Paris", "reference": "Paris"}], ["exact_match"], show_progress=False)
        >>> assert_gate(result, min={"exact_match": 0.9})["checks"][0]["reason"]
        'the mean 1.000 meets the floor of 0.9'
    """
    __tracebackhide__ = True
    return _verdict(_gate(run, rules))


@pytest.fixture
def localeval_gate(request: pytest.FixtureRequest) -> Callable[..., GateResult]:
    """Provide `assert_gate` as a fixture that also records the run in pytest's own JUnit file.

    The test case gets the properties `localeval_run` (the run's id) and `localeval_finished` (its date).

    Args:
        request: Supplied by pytest.

    Returns:
        A function with the arguments, result and errors of `assert_gate`.

    Example:
        >>> from localeval import evaluate
        >>> def test_answers(localeval_gate):
        ...     result = evaluate([{"response": "Paris", "reference": "Paris"}], ["exact_match"])
        ...     localeval_gate(result, min={"exact_match": 0.9})
    """

    def check(run: EvaluationResult | str, **rules: Unpack[_Rules]) -> GateResult:
        __tracebackhide__ = True
        result = _gate(run, rules)
        request.node.user_properties += [("localeval_run", result["run"]), ("localeval_finished", result["finished"])]
        return _verdict(result)

    return check


def _gate(run: EvaluationResult | str, rules: Mapping[str, Any]) -> GateResult:
    from localeval.core.errors import InputError, did_you_mean
    from localeval.workflows.comparison.gate import gate
    from localeval.workflows.comparison.rules import Rules

    known = [field.name for field in fields(Rules)]
    for name in rules:
        if name not in known:
            raise InputError(f"The gate has no rule {name}.{did_you_mean(name, known)} Its rules: {', '.join(known)}.")
    if not isinstance(id_or_name := getattr(run, "run_id", run), str):
        raise InputError(f"Cannot gate {run!r:.80}. Give a result of evaluate, a run's id or its name.")
    if hasattr(rules.get("baseline"), "run_id"):
        rules = {**rules, "baseline": rules["baseline"].run_id}
    return gate(id_or_name, Rules(**rules), home=getattr(run, "_home", None))


def _verdict(result: GateResult) -> GateResult:
    __tracebackhide__ = True
    from localeval.report.gate import gate_text

    if not result["passed"]:
        raise AssertionError(gate_text(result))
    if any(check["status"] == "warn" for check in result["checks"]):
        with warnings.catch_warnings(action="always"):  # The gate passed, so `-W error` must not fail the test.
            warnings.warn(gate_text(result), stacklevel=3)
    return result
