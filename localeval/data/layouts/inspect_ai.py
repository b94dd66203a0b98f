"""The samples of an Inspect AI log in JSON."""

from collections.abc import Mapping
from string import ascii_uppercase
from typing import Any

from localeval.data.cells import BadCell, first_of
from localeval.data.layouts.layout import Layout, Values, score_column
from localeval.data.layouts.payloads import question_in
from localeval.data.messages import as_messages

_GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}


def _columns(values: Values) -> dict[str, Any]:
    if error := values.get("error"):
        raise BadCell(f"Inspect recorded an error: {first_of(error, 'message') or error!s:.200}")

    def resolved(text: Any) -> Any:
        """A long text may be stored once, and named where it is used."""
        return (values.get("attachments") or {}).get(str(text).removeprefix("attachment://"), text)

    choices = first_of(values.get("output"), "choices") or ()
    said = as_messages([{"role": "assistant", **one["message"]} for one in choices[:1]])
    # The target is a letter, which means nothing without the options.
    options = [f"{letter}) {text}" for letter, text in zip(ascii_uppercase, values.get("choices") or (), strict=False)]
    columns = {
        "user_input": "\n".join([resolved(question_in(values["input"])) or "", *options]),
        "response": resolved(said[-1].content) if said else None,
    }
    for name, score in (values.get("scores") or {}).items():
        parts = score["value"] if isinstance(score["value"], Mapping) else {"": score["value"]}
        columns |= {score_column("inspect", f"{name} {key}"): _GRADES.get(str(one), one) for key, one in parts.items()}
    return columns


LAYOUT = Layout(
    "an Inspect AI log", lambda values: {"epoch", "input", "target", "output", "scores"} <= {*values}, _columns
)
