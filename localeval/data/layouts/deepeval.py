"""DeepEval's test runs and datasets."""

from typing import Any

from localeval.core.conversation import Message
from localeval.data.cells import BadCell, as_structure, as_text, first_of
from localeval.data.layouts.layout import Layout, Values, present, score_column
from localeval.data.messages import as_messages, written


def _fits(values: Values) -> bool:
    if values.keys() & {"metricsData", "metrics_data"}:
        return True
    has_output = values.keys() & {"actual_output", "expected_output", "actualOutput", "expectedOutput"}
    return bool("input" in values and has_output and values.keys() & {"retrieval_context", "retrievalContext"})


def _columns(values: Values) -> dict[str, Any]:
    scores = as_structure(first_of(values, "metricsData", "metrics_data")) or ()
    return {
        **present(reference=first_of(values, "expectedOutcome", "expected_outcome"), messages=_messages(values)),
        **{score_column("deepeval", one["name"]): one.get("score") for one in scores},
    }


def _messages(values: Values) -> list[dict[str, Any]] | None:
    if (called := first_of(values, "toolsCalled", "tools_called")) is None or "turns" in values:
        return None
    reply = {"role": "assistant", "content": first_of(values, "actualOutput", "actual_output"), "tools_called": called}
    try:
        return written([Message("user", as_text(values.get("input")) or ""), *(as_messages([reply]) or ())])
    except BadCell:
        return None  # A metric of tool calls then skips the row, and no other reads them.


LAYOUT = Layout("DeepEval test cases", _fits, _columns, separator="|")
