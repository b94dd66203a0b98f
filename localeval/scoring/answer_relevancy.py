from functools import cache
from statistics import fmean
from typing import Annotated

from pydantic import BaseModel, Field, create_model

from localeval.core.errors import CannotWrite
from localeval.core.requests import Ask, Steps, Template
from localeval.core.row import Row
from localeval.core.score import Score
from localeval.scoring.definition import metric
from localeval.scoring.follow_ups import readings
from localeval.scoring.steps import UNIT, cosine, side_by_side
from localeval.text.evidence import divide
from localeval.text.statements import split_by_rules

_RESPONSE_TOKENS = 700
_TOKENS_PER_QUESTION = 48


@cache
def _reply(count: int) -> type[BaseModel]:
    return create_model("Reply", questions=(list[str], Field(min_length=count, max_length=count)), evasive=(bool, ...))


@metric(
    version=2,
    needs=("user_input", "response"),
    templates=["likely_questions"],
    bounds=UNIT,
    checked=True,
    splits_response=False,
)
def answer_relevancy(row: Row, *, strictness: Annotated[int, Field(ge=1, le=10)] = 3) -> Steps[Score]:
    """How like the real question those are that the judge would guess from the response alone."""
    statements = split_by_rules(row.response or "")
    if not statements:
        return Score(0, evasive=True, compared="questions", questions=[])
    try:
        replies = yield [
            Ask(
                Template("likely_questions", {"response": part, "count": strictness}),
                _reply(strictness),
                max_tokens=32 + _TOKENS_PER_QUESTION * strictness,
            )
            for part in divide(row.response or "", _RESPONSE_TOKENS)
        ]
        compared, evasive = "questions", all(reply.evasive for reply in replies)
        texts = [question for reply in replies for question in reply.questions]
    except CannotWrite:  # An entailment model writes nothing. The details say what was compared instead.
        compared, evasive, texts = "statements", False, statements
    # A question that changes the subject is closer alone than with its history.
    each = (side_by_side([cosine(text, one) for one in readings(row.user_input or "")]) for text in texts)
    cosines = [*map(max, (yield from side_by_side(each)))]
    return Score(
        0 if evasive else max(fmean(cosines), 0),
        evasive=evasive,
        compared=compared,
        questions=[{"text": text, "cosine": value} for text, value in zip(texts, cosines, strict=True)],
    )
