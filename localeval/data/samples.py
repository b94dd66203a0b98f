"""Rows as Python objects."""

from typing import Any

from pydantic import BaseModel, ConfigDict


class SingleTurnSample(BaseModel):
    """One row. Any other field that it is given is kept, and comes back with the scores."""

    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True)

    id: str | int | None = None
    user_input: str | None = None
    retrieved_contexts: list[str] | None = None
    reference_contexts: list[str] | None = None
    response: str | None = None
    reference: str | None = None
    references: list[str] | None = None

    def to_dict(self) -> dict[str, Any]:
        return self.model_dump(exclude_none=True)
