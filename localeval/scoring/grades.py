"""What the four pass-or-fail graders share."""

from typing import Any

from localeval.core.requests import Verdict
from localeval.core.score import Score
from localeval.text.evidence import closest_text

_WORDING = {"supported": "supports", "contradicted": "contradicts", "not_stated": "does not state"}


def grade(passed: bool, probability: float | None, explanation: str, **details: Any) -> Score:
    return Score(passed, probability=probability, explanation=explanation, **details)


def explain_verdict(verdict: Verdict, source: str, evidence: list[str]) -> str:
    """The judge's reasoning if it gave any, and otherwise the evidence that decided."""
    finding = f'{source} {_WORDING[verdict.verdict]} "{verdict.statement}"'
    if verdict.reason:
        return f"{finding}: {verdict.reason}"
    quote = verdict.passage.text if verdict.passage else closest_text(verdict.statement, evidence)
    return f'{finding} (closest text: "{quote}")' if quote else f"{finding} (it is empty)"


def strength(verdict: Verdict) -> tuple[bool, float]:
    return verdict.supported, verdict.probability or 0
