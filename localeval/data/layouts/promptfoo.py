"""promptfoo's results."""

import re
from typing import Any

from localeval.data.cells import BadCell, first_of
from localeval.data.layouts.layout import Layout, Values, present, score_column
from localeval.data.layouts.payloads import field_in, question_in
from localeval.data.messages import result_text

_EXPECTING = ("equals", "factuality", "model-graded-factuality", "similar")  # Their value is a whole right answer.


def _columns(values: Values) -> dict[str, Any]:
    case = values.get("testCase") or {}
    given = values.get("vars") or case.get("vars") or {}
    reply = values.get("response")  # It is text already in a file that we wrote.
    if (output := reply if isinstance(reply, str) else first_of(reply, "output")) is None and values.get("error"):
        raise BadCell(f"promptfoo recorded an error and no output: {values['error']!s:.200}")
    expected = [one.get("value") for one in case.get("assert") or () if one.get("type") in _EXPECTING]
    expected = [_rendered(one, given) for one in expected]
    reference = field_in(given, "reference", "answer")
    asked = field_in(given, "user_input")
    return {
        # Its own id is new in every run, so two runs could not be paired by it.
        **({"id": f"{values['testIdx']}:{values['promptIdx']}"} if "testIdx" in values else {}),
        "user_input": question_in(first_of(values.get("prompt"), "raw") if asked is None else asked),
        "response": None if output is None else result_text(output),
        **present(
            reference=next((one for one in (reference, *expected) if isinstance(one, str | int | float)), None),
            retrieved_contexts=field_in(given, "retrieved_contexts"),
            original_id=values.get("id"),
            promptfoo_score=values.get("score"),
            promptfoo_success=values.get("success"),
        ),
        **{score_column("promptfoo", name): score for name, score in (values.get("namedScores") or {}).items()},
    }


def _rendered(value: Any, variables: Values) -> Any:
    """None if it takes more than a variable's value to work it out."""
    if not isinstance(value, str):
        return value
    text = re.sub(r"{{\s*(\w+)\s*}}", lambda slot: str(variables.get(slot[1], slot[0])), value)
    return None if re.search(r"{[{%]|^file://", text) else text


LAYOUT = Layout(
    "promptfoo results", lambda values: "gradingResult" in values or {"testCase", "vars"} <= {*values}, _columns
)
