"""A metric from a rubric: criteria, named levels with scores, and the fields that the judge sees."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from localeval.core.conversation import lines_of
from localeval.core.requests import MAX_LABELS, Choose, Steps, Template
from localeval.core.row import Row
from localeval.core.score import Score
from localeval.core.serialization import digest
from localeval.scoring.definition import Definition, metric
from localeval.scoring.follow_ups import with_history


class Level(BaseModel):
    model_config = ConfigDict(
        extra="forbid", allow_inf_nan=False, str_strip_whitespace=True, coerce_numbers_to_str=True
    )

    name: str = Field(min_length=1)
    score: float
    description: str = ""


class Rubric(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    format: int = 1
    name: str | None = None
    criteria: str = Field(min_length=1)
    fields: list[Literal["user_input", "response", "reference", "retrieved_contexts"]] = Field(min_length=1)
    levels: list[Level] = Field(min_length=2, max_length=MAX_LABELS)
    higher_is_better: bool = True
    long_contexts: Literal["best", "worst"] | None = None

    @field_validator("levels")
    @classmethod
    def _differ(cls, levels: list[Level]) -> list[Level]:
        if len({level.name for level in levels}) < len(levels):
            raise ValueError("two levels have the same name")
        return levels


def rubric_metric(rubric: Rubric, name: str, as_given: bool = False) -> Definition:
    """With `as_given`, the judge sees those of the fields that a row has, and all of a conversation."""
    # When contexts are read in chunks, the level that comes first is the one that any chunk may give the whole.
    best_first = rubric.long_contexts != "worst"
    levels = sorted(rubric.levels, key=lambda level: level.score, reverse=rubric.higher_is_better == best_first)
    scores = {level.name: level.score for level in levels}
    wording: dict[str, Any] = {
        "criteria": rubric.criteria,
        "levels": {level.name: level.description for level in levels},
    }

    @metric(
        name=rubric.name or name,
        version=digest([wording, scores, rubric.fields, rubric.long_contexts])[:8],
        needs=["response or messages"] if as_given else rubric.fields,
        uses=["judge"],
        templates=["rubric"],
        higher_is_better=rubric.higher_is_better,
        bounds=(min(scores.values()), max(scores.values())),
    )
    def graded(row: Row) -> Steps[Score]:
        texts: dict[str, Any] = {
            "user_input": [with_history(row).user_input],
            "reference": row.references,
            "response": [row.response],
            "retrieved_contexts": row.retrieved_contexts or [""],
        }
        if as_given:
            texts["user_input"] = [*filter(None, texts["user_input"])]
            texts["retrieved_contexts"] = row.retrieved_contexts or []
            if len(said := [": ".join(line) for line in lines_of(row.messages or ())]) > 2 or row.response is None:
                texts |= {"user_input": [], "response": ["\n".join(said)], "retrieved_contexts": []}
        shown: dict[str, Any] = {field: texts[field] if field in rubric.fields else [] for field in texts}
        contexts = None
        if rubric.long_contexts and shown["retrieved_contexts"]:
            contexts, shown["retrieved_contexts"] = "\n\n".join(shown["retrieved_contexts"]), []
        [choice] = yield [Choose(Template("rubric", wording | shown), list(scores), contexts)]
        explanation = choice.reason or wording["levels"][choice.label] or choice.label
        return Score(
            scores[choice.label],
            level=choice.label,
            probabilities=choice.probabilities,
            explanation=explanation,
            model=choice.model,
        )

    return graded
