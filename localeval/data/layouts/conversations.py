"""Gives a row that holds a conversation its question, response, contexts and history, or makes a row of each turn."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

from localeval.core.conversation import Message, Turn, spoken, turns_of
from localeval.core.errors import InputError
from localeval.core.row import FIELDS, is_null
from localeval.data.cells import BadCell, as_structure, as_text
from localeval.data.fields import columns_for, map_columns, name_columns, readable_part, value_at
from localeval.data.layouts.layout import Values, changed_columns, forget_types, with_columns
from localeval.data.messages import as_messages, holds_messages, written
from localeval.data.records import Record, Source, columns_of, peek

logger = logging.getLogger(__name__)

HISTORY_MESSAGES = 20  # So that the rows of a long conversation do not each hold all of it.

_EXPECTED = ("reference", "references", "reference_tool_calls", "reference_context_ids")


def read_conversations(source: Source, column_map: Mapping[str, str], each_turn: bool) -> dict[str, str]:
    """Changes the source's rows if they hold conversations. Returns the column map that then applies."""
    head = peek(source)
    columns = columns_of(head)
    each_turn = each_turn and "turn" not in columns
    if not (reader := Conversations.of(head, column_map)):
        if each_turn and head:
            raise InputError(
                f"{source.name} has no conversations for --each-turn. Its columns: {name_columns(columns)}. "
                "Name the one with the messages, as in --map messages=COLUMN."
            )
        return dict(column_map)
    source.layout = source.layout or "conversations"
    source.records = reader.rows(source.records, each_turn)
    if each_turn:
        source.schema, source.count = None, lambda: None
    forget_types(source, changed_columns(head, (with_columns(one, reader.columns) for one in head)))
    # What the map named for these is now in the standard columns.
    return {field: path for field, path in column_map.items() if path not in reader.holders}


class Conversations:
    def __init__(self, holders: list[str], head: Sequence[Record], column_map: Mapping[str, str]) -> None:
        """`holders` are the columns whose messages make up the conversation."""
        self.holders = holders
        columns = [one for one in columns_of(head) if one not in holders]
        asked = {field: path for field, path in column_map.items() if path not in holders}
        talks = [record for record in head if any(_given(value_at(record.values, one)) for one in holders)]
        answer = [column for column in columns if column.strip().lower() == "answer"]
        known = [*columns, *(path.partition(".")[0] for path in asked.values())]
        try:
            self._own, self._is_undecided = map_columns(known, asked, None, ""), False
        except InputError:  # The run itself names what is ambiguous, if it still is.
            self._own = {field: found[0] for field in FIELDS if (found := columns_for(field, columns))} | asked
            self._is_undecided = bool(answer) and not any(self._is_answered(one.values) for one in talks)
        # Beside a system's own response, the last message may be the right answer, and must never stand in for it.
        response = self._own.get("response")
        given = [(value_at(one.values, response), one.flat) for one in talks] if response else []
        self._has_response = "response" in asked or any(_given(one) or (one == "" and not flat) for one, flat in given)
        self._has_stepped_back = False

    @classmethod
    def of(cls, head: Sequence[Record], column_map: Mapping[str, str]) -> "Conversations | None":
        columns = columns_of(head)
        question, response = (
            [column_map[field]] if field in column_map else columns_for(field, columns)
            for field in ("user_input", "response")
        )
        named = [*columns_for("messages", columns), *columns_for("conversation", columns), *question]
        found = [one for one in named if _holds(head, one) or (one == "messages" and _lists_objects(head, one))]
        if not (holders := [column_map["messages"]] if "messages" in column_map else found[:1]):
            return None
        if any(path.startswith(f"{holders[0]}.") for path in column_map.values()):
            return None  # The user picks from the messages.
        replies = [one for one in response if _holds(head, one)] if holders[0] in question else []
        return cls([*holders, *replies[:1]], head, column_map)

    def rows(self, records: Iterator[Record], each_turn: bool) -> Iterator[Record]:
        self._has_stepped_back = has_warned = False
        for number, record in enumerate(records, 1):
            yield from self._turn_rows(record, number) if each_turn else [with_columns(record, self.columns)]
            if self._has_stepped_back and not has_warned:
                has_warned = True
                logger.warning(
                    "%s ends with a message that has no answer, so the turn before is scored. Other rows may too.",
                    record.place,
                )

    def columns(self, values: Values) -> dict[str, Any]:
        try:
            messages = self._messages(values)
        except BadCell:
            if all(self._gives(values, field) for field in ("user_input", "response")):
                return {}  # Only a metric that needs the messages fails the row.
            raise
        if messages is None:
            return {}
        turns = turns_of(messages)
        added: dict[str, Any] = {} if self.holders == ["messages"] else {"messages": written(messages)}
        if not turns:
            if self._gives(values, "response"):
                return added
            raise BadCell(f"{self.holders[0]} has no message from the user")
        turn = turns[-1]
        if "response" not in self._own and not turn.has_reply and len(turns) > 1 and not self._has_answer(values):
            turn, self._has_stepped_back = turns[-2], True
        found = _fields(messages, turn)
        asked = self._gives(values, "user_input") and as_text(value_at(values, self._own["user_input"]))
        if asked and asked.strip() not in turn.question and self._has_response and turn.response != self._said(values):
            found = {"history": _history(messages, len(messages))}  # All of the messages came before its question.
        if self._has_response or self._is_undecided:
            found.pop("response", None)
        for field, value in found.items():
            if not self._gives(values, field) and (value is not None or field != "retrieved_contexts"):
                added[self._column(field)] = value
        return added

    def _turn_rows(self, record: Record, number: int) -> Iterator[Record]:
        values = record.values
        names = (value_at(values, self._own.get("id", "id")), values.get("conversation_id"), number)
        name = str(next(filter(_given, names)))
        read = with_columns(record, lambda _: {"_messages": self._messages(values)})
        messages = read.values.get("_messages") or ()
        turns = turns_of(messages)
        turns = [turn for turn in turns if turn.has_reply or (turn is turns[-1] and self._has_response)]
        shared = {key: value for key, value in values.items() if key not in self.holders}
        if read.error or not turns:
            missing = "no message from the user that the assistant answers"
            failure = read.error or (None if self._gives(values, "response") else f"{self.holders[0]} has {missing}")
            yield replace(record, values=values | {"conversation": name, "turn": 1}, error=failure)
            return
        expects, earlier = self._expects(values), readable_part(record, {"history": self._column("history")}).history
        for count, turn in enumerate(turns, 1):
            found = _fields(messages, turn)
            found["history"] = [*written(earlier or ()), *found["history"]][-HISTORY_MESSAGES:]
            if turn is turns[-1]:  # The row's own fields are about its last turn.
                found = {f: one for f, one in found.items() if f == "history" or not self._gives(values, f)}
                found |= {"response": value_at(values, self._own["response"])} if self._has_response else {}
            else:
                found |= {field: None for field in (*_EXPECTED, "retrieved_context_ids") if field in self._own}
                found |= {"answer": None} if "answer" in shared and "answer" not in self._own.values() else {}
            if found.get("retrieved_contexts") is None:
                found.pop("retrieved_contexts", None)
            own = messages if expects and turn is turns[-1] else turn.messages
            place = {"id": f"{name}:{count}", "conversation": name, "turn": count, "messages": written(own)}
            yield replace(record, values=shared | {self._column(field): one for field, one in found.items()} | place)

    def _messages(self, values: Values) -> tuple[Message, ...] | None:
        given = [value_at(values, column) for column in self.holders]
        try:
            if len(given) == 1 or not _given(given[0]):
                return as_messages(given[0])
            parts = zip(("user", "assistant"), given, strict=True)
            return as_messages([*chain.from_iterable(_as_list(role, one) for role, one in parts)])
        except BadCell as error:
            raise BadCell(f"{' with '.join(self.holders)} {error}") from None

    def _column(self, field: str) -> str:
        return self._own.get(field, field)

    def _gives(self, values: Values, field: str) -> bool:
        return field in self._own and _given(value_at(values, self._own[field]))

    def _said(self, values: Values) -> Any:
        return value_at(values, self._own["response"])

    def _expects(self, values: Values) -> bool:
        return any(self._gives(values, field) for field in _EXPECTED)

    def _has_answer(self, values: Values) -> bool:
        """A right answer is to the last question, so no earlier turn may be scored against it."""
        return self._is_undecided or any(self._gives(values, field) for field in ("reference", "references"))

    def _is_answered(self, values: Values) -> bool:
        try:
            return any(turn.has_reply for turn in turns_of(self._messages(values) or ())[-1:])
        except BadCell:
            return False


def _fields(messages: Sequence[Message], turn: Turn) -> dict[str, Any]:
    return {
        "user_input": turn.question,
        "response": turn.response,
        "retrieved_contexts": None if turn.contexts is None else list(turn.contexts),
        "history": _history(messages, turn.start),
    }


def _history(messages: Sequence[Message], end: int) -> list[dict[str, Any]]:
    said = spoken(messages[max(end - 10 * HISTORY_MESSAGES, 0) : end])[-HISTORY_MESSAGES:]
    return [{"role": one.role, "content": one.content} for one in said]


def _given(value: Any) -> bool:
    return not is_null(value) and not (isinstance(value, str) and not value.strip())


def _as_list(role: str, value: Any) -> list[Any]:
    if holds_messages(value):
        return list(as_structure(value))
    return [{"role": role, "content": value}] if _given(value) else []


def _holds(head: Sequence[Record], column: str) -> bool:
    return any(holds_messages(value_at(record.values, column)) for record in head)


def _lists_objects(head: Sequence[Record], column: str) -> bool:
    """Even if none has a role, so that the rows say what is wrong with them."""
    lists = (value for record in head if isinstance(value := record.values.get(column), list))
    return any(isinstance(item, Mapping) for items in lists for item in items)
