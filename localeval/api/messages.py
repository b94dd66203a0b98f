"""A conversation as Ragas programs write it."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict


class ToolCall(BaseModel):
    """A call of a tool.

    Args:
        name: The tool's name.
        args: Its arguments, by name.
    """

    name: str
    args: dict[str, Any] = {}


class HumanMessage(BaseModel):
    """What the user said.

    Args:
        content: The text.
        metadata: Kept, and not read.
    """

    content: str
    metadata: dict[str, Any] | None = None
    type: Literal["human"] = "human"


class AIMessage(BaseModel):
    """What the assistant said.

    Args:
        content: The text.
        tool_calls: The calls that it made.
        metadata: Kept, and not read.
    """

    content: str = ""
    tool_calls: list[ToolCall] | None = None
    metadata: dict[str, Any] | None = None
    type: Literal["ai"] = "ai"


class ToolMessage(BaseModel):
    """A tool's result. Results come in the order of their calls.

    Args:
        content: The text.
        metadata: Kept, and not read.
    """

    content: str
    metadata: dict[str, Any] | None = None
    type: Literal["tool"] = "tool"


class MultiTurnSample(BaseModel):
    """One conversation to score. Any other field is kept as a column and comes back with the scores.

    Args:
        user_input: The messages: those of `localeval.messages`, or any that the field `messages` takes.
        reference: The right answer to the last question, or the outcome that `goal_accuracy` looks for.
        reference_tool_calls: The calls that should have been made.

    Example:
        >>> from localeval import MultiTurnSample
        >>> from localeval.messages import AIMessage, HumanMessage
        >>> from localeval.metrics import exact_match
        >>> talk = [HumanMessage(content="Capital of Peru?"), AIMessage(content="Lima")]
        >>> exact_match.multi_turn_score(MultiTurnSample(user_input=talk, reference="Lima"))
        1.0
    """

    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True)

    user_input: list[Any]
    reference: str | None = None
    reference_tool_calls: list[Any] | None = None

    def to_dict(self) -> dict[str, object]:
        """Convert the sample to a dict.

        Returns:
            The fields that have a value.

        Example:
            >>> from localeval import MultiTurnSample
            >>> MultiTurnSample(user_input=[]).to_dict()
            {'user_input': []}
        """
        return self.model_dump(exclude_none=True)
