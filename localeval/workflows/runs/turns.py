"""A row's conversation, as `show` and the report draw it."""

from typing import Any

from localeval.core.conversation import Message, lines_of, turns_of
from localeval.core.row import Row

_MOST_LINES = 50


def drawn_turns(row: Row) -> list[dict[str, Any]]:
    """Empty if there is no more to it than a question and a response. The response is marked as judged."""
    turns = turns_of(row.messages or ())
    own = next((turn for turn in reversed(turns) if turn.question == row.user_input), turns[-1] if turns else None)
    if own and (own.question == row.user_input or own.response == row.response):
        earlier = list(row.messages or ())[: own.start] if own is not turns[0] else list(row.history or ())
        before = [*earlier, *own.messages[: own.answer_start]]
        after = list(row.messages or ())[own.start + len(own.messages) :]
    else:
        before, after = [*(row.history or ()), Message("user", row.user_input or "")], []
    judged = [{"role": "assistant", "text": row.response, "judged": True}] if row.response is not None else []
    lines, later = _lines(before), _lines(after)[:4]
    if len(lines) + len(later) <= 1:
        return []
    if len(lines) > _MOST_LINES:
        lines[:-_MOST_LINES] = [
            {"role": "...", "text": f"{len(lines) - _MOST_LINES} earlier messages", "judged": False}
        ]
    return [*lines, *judged, *later]


def _lines(messages: list[Message]) -> list[dict[str, Any]]:
    return [{"role": role, "text": text, "judged": False} for role, text in lines_of(messages)]
