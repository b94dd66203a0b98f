"""MTRAG's tasks. Their `input` is read as any other conversation."""

from typing import Any

from localeval.data.cells import as_texts
from localeval.data.layouts.layout import Layout, Values


def _columns(values: Values) -> dict[str, Any]:
    return {"id": values["task_id"], "references": list(as_texts(values["targets"]) or ())}


LAYOUT = Layout("MTRAG tasks", lambda values: {"task_id", "input", "targets"} <= {*values}, _columns)
