"""The samples that lm-evaluation-harness logs. Its scores are columns already."""

from typing import Any

from localeval.data.cells import BadCell, as_structure
from localeval.data.layouts.layout import Layout, Values, present
from localeval.data.layouts.payloads import field_in


def _columns(values: Values) -> dict[str, Any]:
    replies = as_structure(values["filtered_resps"])
    reply = replies[0] if isinstance(replies, list) else replies
    reply = reply[0] if isinstance(reply, list) and len(reply) == 1 else reply
    if isinstance(reply, list):
        raise BadCell("filtered_resps holds likelihoods and no text; only a task that generates can be scored")
    question = field_in(values.get("doc"), "user_input", "problem")
    return {"id": values["doc_id"], **present(user_input=question), "response": reply}


LAYOUT = Layout("lm-evaluation-harness samples", lambda values: {"doc_id", "filtered_resps"} <= {*values}, _columns)
