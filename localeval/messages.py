"""The messages of a `MultiTurnSample`."""

from localeval.api.messages import AIMessage, HumanMessage, ToolCall, ToolMessage

__all__ = ["AIMessage", "HumanMessage", "ToolCall", "ToolMessage"]
