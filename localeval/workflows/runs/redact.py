"""A stored run without anything that its rows say. It keeps what is known to be safe, and drops the rest."""

import json
import re
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

from localeval.core.requests import VerdictLabel
from localeval.core.run import Run, StoredRow, listed_statements
from localeval.core.serialization import to_json
from localeval.data.writers.output import write_run
from localeval.data.writers.text import Rows
from localeval.workflows.runs.rows import stored_fields

_PLAIN_ID = re.compile(r"[\w.:/-]{1,64}", re.ASCII)


def write_rows(run: Run, rows: Rows, path: Path, no_text: bool) -> None:
    if no_text:
        write_run(run_without_text(run), lambda: (row_without_text(run, row) for row in rows()), path)
    else:
        write_run(run, rows, path)


def run_without_text(run: Run) -> Run:
    summary = run.summary and {
        **{key: run.summary[key] for key in ("run", "name", "rows", "failed_rows", "diagnosis", "usage")},
        "metrics": {name: metric | {"reasons": []} for name, metric in run.summary["metrics"].items()},
    }
    return replace(run, columns=["row", "id"], mapping={"id": "id"}, schema=None, experiment=None, summary=summary)


def row_without_text(run: Run, row: StoredRow) -> StoredRow:
    """An id stays only if it looks like one, since it may be the question itself."""
    fields = stored_fields(run, row)
    plain = _PLAIN_ID.fullmatch(fields.id or "") and fields.id not in (
        fields.user_input,
        fields.response,
        fields.reference,
    )
    kept = {"row": row.position + 1, "id": fields.id if plain else None}
    scores = {
        name: replace(one, details=to_json(_numbers(json.loads(one.details)))) for name, one in row.scores.items()
    }
    return replace(row, input=to_json(kept), scores=scores)


def _numbers(details: dict[str, Any]) -> dict[str, Any]:
    statements = [
        {"side": one["side"], "text": "", "verdict": one["verdict"], "probability": one.get("probability")}
        | ({"unread_characters": one["unread_characters"]} if isinstance(one.get("unread_characters"), int) else {})
        for one in listed_statements(details)
        if one["side"] in ("response", "reference") and one["verdict"] in get_args(VerdictLabel)
    ]
    numbers = {key: value for key, value in details.items() if isinstance(value, int | float) and key.isidentifier()}
    return numbers | ({"statements": statements} if statements else {})
