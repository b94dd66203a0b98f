"""Answers the requests that need no model."""

from typing import Any

from localeval.core.errors import RequestFailed
from localeval.core.requests import RULE, Embed, Passage, Request, Split, Verdict, Verify
from localeval.text.claims import is_refusal


def answer_by_rule(request: Request) -> Any | None:
    match request:
        case Split(text) if not text.strip() or is_refusal(text):
            return []
        case Verify():
            verdicts = [_verdict(statement, request) for statement in request.statements]
            return verdicts if all(verdicts) else None
        case Embed(text) if not text.strip():
            return RequestFailed("A blank text has no embedding")
    return None


def _verdict(statement: str, request: Verify) -> Verdict | None:
    if not any(text.strip() for text in request.evidence):
        return Verdict(statement, "not_stated", 0.0, RULE, "There is no evidence." if request.explain else None)
    for context, text in enumerate(request.evidence):
        if text == statement:
            passage = Passage(context, 0, len(text), text) if request.locate else None
            reason = "The evidence is this very text." if request.explain else None
            return Verdict(statement, "supported", 1.0, RULE, reason, passage)
    return None
