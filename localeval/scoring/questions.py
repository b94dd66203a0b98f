"""Yes-or-no questions about a passage, which graders and context metrics share."""

from collections.abc import Iterable
from typing import Any

from localeval.core.requests import RULE, Choice, Choose, Steps, Template


def ask_about(passage: str, question: Template) -> Steps[Choice]:
    """The answer is no, by rule, for a blank passage."""
    if not passage.strip():
        return Choice("no", {"yes": 0.0, "no": 1.0}, RULE)
    [choice] = yield [Choose(question, ("yes", "no"), passage)]
    assert isinstance(choice, Choice)
    return choice


def chance(choice: Choice) -> float | None:
    """The probability of yes."""
    return choice.probabilities["yes"] if choice.probabilities else None


def strongest(choices: Iterable[Choice]) -> Choice:
    return max(choices, key=lambda choice: (choice.label == "yes", chance(choice) or 0))


def listed_contexts(quality: str, choices: Iterable[Choice]) -> list[dict[str, Any]]:
    """One choice for each context, as they appear in a score's details."""
    return [
        {
            "context": index,
            quality: choice.label == "yes",
            "probability": chance(choice),
            "model": choice.model,
            **({"passed_on": True} if choice.passed_on else {}),
            **({"reason": choice.reason} if choice.reason is not None else {}),
        }
        for index, choice in enumerate(choices)
    ]
