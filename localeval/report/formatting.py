"""Figures in words, the same in a terminal, a page and a summary."""

from collections.abc import Mapping, Sequence
from typing import Any

CAUSES = {
    "retrieval_missed": "retrieval missed the facts",
    "generator_failed": "the facts were retrieved, and the generator failed",
    "unsupported_claims": "the response makes unsupported claims",
    "refusal": "the system declined to answer",
    "padded_reference": "the reference may say more than the question asks",
}


def number(value: float | None, signed: bool = False) -> str:
    return "none" if value is None else f"{round(value, 3) + 0:{'+' * signed}.3f}"


def interval(ends: Sequence[float | None], signed: bool = False) -> str:
    return "" if ends[0] is None else f"[{number(ends[0], signed)}, {number(ends[1], signed)}]"


def with_interval(value: float | None, ends: Sequence[float | None], signed: bool = False) -> str:
    return f"{number(value, signed)} {interval(ends, signed)}".strip()


def p_value(value: float | None) -> str:
    return "none" if value is None else "< 0.001" if value < 0.001 else f"{value:.3f}"


def run_label(name: str | None, run_id: str | None, finished: str | None = None) -> str:
    """For example, "nightly (run 1a2b3c4d, finished 2026-01-31 02:00 UTC)"."""
    date = f", finished {finished[:16].replace('T', ' ')} UTC" if finished else ""
    if run_id is None:
        return name or ""
    return f"{name} (run {run_id}{date})" if name and name != run_id else f"run {run_id}{date}"


def size(count: float) -> str:
    return f"{count / 1e9:.2f} GB" if count >= 1e9 else f"{count / 1e6:.1f} MB"


def why(details: Mapping[str, Any]) -> Any:
    """A score's explanation, or else the reason that there is no score."""
    return details.get("explanation") or details.get("reason")
