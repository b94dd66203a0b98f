"""A metric from a user's own prompt, whose slots a row fills, and from the labels that the judge picks among."""

from collections.abc import Mapping
from string import Formatter
from typing import Any

from localeval.core.errors import InputError
from localeval.core.requests import Choose, Steps, Template
from localeval.core.row import EXTRA, FIELDS, Row
from localeval.core.score import Score
from localeval.core.serialization import digest, to_json
from localeval.scoring.definition import Definition, metric
from localeval.scoring.follow_ups import with_history


def prompt_pieces(name: str, prompt: str) -> list[tuple[str, str | None]]:
    """Each piece of text, with the name of the slot after it."""
    try:
        pieces = [(text, slot) for text, slot, *_ in Formatter().parse(prompt)]
    except (ValueError, TypeError):
        pieces = []
    slots = [slot for _, slot in pieces if slot is not None]
    if not slots or not all(map(str.isidentifier, slots)):
        raise InputError(f"The prompt of {name} needs slots such as {{response}}. Write any other brace twice.")
    return pieces


def prompt_metric(name: str, prompt: str, scores: Mapping[str, float | None]) -> Definition:
    """`scores` has each label's number, or None if the labels have no order."""
    pieces = prompt_pieces(name, prompt)
    slots = [*dict.fromkeys(slot for _, slot in pieces if slot)]
    numbers = [one for one in scores.values() if one is not None]
    try:
        Choose(prompt, [*scores])
    except ValueError:
        raise InputError(f"{name} needs from 2 to 20 different allowed_values.") from None

    @metric(
        name=name,
        version=digest([prompt, scores])[:8],
        needs=[f"{slot} or {EXTRA}{slot}" if slot in FIELDS else f"{EXTRA}{slot}" for slot in slots],
        uses=["judge"],
        templates=["own_prompt"],
        bounds=(min(numbers), max(numbers)) if numbers else None,
    )
    def prompted(row: Row) -> Steps[Score]:
        row = with_history(row)
        own = {slot: getattr(row, slot) for slot in slots if slot in FIELDS and getattr(row, slot) is not None}
        parts = [(text, _texts({**row.extra, **own}[slot]) if slot else []) for text, slot in pieces]
        [choice] = yield [Choose(Template("own_prompt", {"parts": parts}), [*scores], explain=True)]
        explanation = choice.reason or f"The judge chose {choice.label}."
        details = {"value": choice.label, "probabilities": choice.probabilities, "explanation": explanation}
        number = scores[choice.label]
        return Score.skipped("a category, and not a number", **details) if number is None else Score(number, **details)

    return prompted


def _texts(value: Any) -> list[str]:
    return [
        one if isinstance(one, str) else to_json(one) for one in (value if isinstance(value, list | tuple) else [value])
    ]
