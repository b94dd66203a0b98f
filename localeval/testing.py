"""The pytest plugin. Until a test uses it, it imports nothing else."""

from collections.abc import Callable
from typing import Any

import pytest


def assert_gate(run: Any, **rules: Any) -> dict[str, Any]:
    """Fails as `localeval gate` would, and shows the worst rows.

    `run` is a result, a run's id or its name. The rules are the command's options, as in `min={"faithfulness": 0.8}`,
    except those that write files or JSON.
    """
    __tracebackhide__ = True
    from localeval.report.gate import gate_text
    from localeval.workflows.comparison.gate import gate
    from localeval.workflows.comparison.rules import Rules

    if hasattr(rules.get("baseline"), "run_id"):
        rules["baseline"] = rules["baseline"].run_id
    result = gate(getattr(run, "run_id", run), Rules(**rules), home=getattr(run, "_home", None))
    if not result["passed"]:
        raise AssertionError(gate_text(result))
    return result


@pytest.fixture
def localeval_gate(request: pytest.FixtureRequest) -> Callable[..., dict[str, Any]]:
    """`assert_gate`, which also notes the run's id in pytest's own JUnit file."""

    def check(run: Any, **rules: Any) -> dict[str, Any]:
        __tracebackhide__ = True
        request.node.user_properties.append(("localeval_run", getattr(run, "run_id", run)))
        return assert_gate(run, **rules)

    return check
