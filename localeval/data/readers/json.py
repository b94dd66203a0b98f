"""Reads rows from JSON Lines, and from the shapes that JSON files come in."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from localeval.core.errors import InputError
from localeval.data.fields import is_known_column
from localeval.data.messages import holds_messages
from localeval.data.readers.json_stream import JsonStream, decoder, json_problem
from localeval.data.readers.text import TextFile
from localeval.data.records import MAX_ROW_CHARACTERS, ReadOptions, Record, nested_too_deep, row_too_large
from localeval.utils.encoding import UNDECODED

PREDICTION = "prediction"

_MAX_COLUMNS = 1000
_SPANS_LINES = re.compile(r'\s*(?:\[\s*[{\]/]|\{[ \t]*[\r\n]+[ \t]*")')
_OBJECT_ON_EACH_LINE = re.compile(r"\s*\{[^\r\n]*\}\s*[\r\n]\s*\{")
_MESSAGES_ON_A_LINE = re.compile(
    r'\s*\[ *\{ *"(?:role|from)": *"(?:system|developer|user|human|assistant)", *"(?:content|value)":'
)


def read_json(file: TextFile, options: ReadOptions, named_lines: bool) -> Iterator[Record]:
    """The content decides where it is clear, because .json and .jsonl files often have the wrong extension."""
    may_be_lines = _MESSAGES_ON_A_LINE.match(file.opening) or not _SPANS_LINES.match(file.opening)
    if _OBJECT_ON_EACH_LINE.match(file.opening) or (named_lines and may_be_lines):
        return _read_lines(file)
    return _Document(file, options).records()


def _read_lines(file: TextFile) -> Iterator[Record]:
    origin = f"{file.name}, line"
    for number, line in enumerate(file.lines(), 1):
        line = line.strip().removesuffix("\x1a")
        if not line or line.startswith(("```", "//", "#")):  # A code fence or a comment.
            continue
        try:
            values = decoder.decode(line.removesuffix(","))
            values = {"messages": values} if isinstance(values, list) and holds_messages(values) else values
            error = None if isinstance(values, dict) else "not a JSON object; write one {...} on each line"
        except ValueError as problem:
            error = json_problem(problem)
        except RecursionError:
            raise nested_too_deep(f"{origin} {number}") from None
        if not line.isascii() and UNDECODED.search(line):
            line, error = UNDECODED.sub("\ufffd", line), "not valid UTF-8"
        yield Record({"unread_line": line} if error else values, origin, number, error)


class _Document:
    def __init__(self, file: TextFile, options: ReadOptions) -> None:
        self._stream, self._name, self._options = JsonStream(file), file.name, options

    def records(self) -> Iterator[Record]:
        while opening := self._stream.peek():
            if opening not in "[{":
                raise self._stream.broken("not a list or an object of rows")
            for number, row in self._items() if opening == "[" else self._members():
                if isinstance(row, list) and holds_messages(row):
                    row = {"messages": row}
                if not isinstance(row, dict):
                    yield Record({"unread_line": row}, f"{self._name}, line", number, "not a JSON object")
                    continue
                for values in _squad_questions(row) if _is_squad_article(row) else [row]:
                    yield Record(values, f"{self._name}, line", number)

    def _items(self) -> Iterator[tuple[int, Any]]:
        for _ in self._stream.items():
            yield self._stream.line, self._stream.value()

    def _members(self) -> Iterator[tuple[int, Any]]:
        """An object may wrap a list of rows, hold rows or predictions by id, hold columns, or be one row."""
        stream, wanted = self._stream, self._options.split
        kept: list[tuple[int, str, Any]] = []
        lists: list[str] = []
        by_id, is_envelope, size = False, False, 0
        for key in stream.keys():  # noqa: SIM118
            line = stream.line
            if (inner := self._envelope(key, kept)) is not None:
                is_envelope = True
                yield from inner
                continue
            # A row may hold a list of objects too, but it has fields beside it.
            may_wrap = not by_id and sum(self._is_field(name) for _, name, _ in kept) + self._is_field(key) < 2
            if stream.peek() == "[" and may_wrap:
                items = self._items()
                first = next(items, None)
                rows = chain([first] if first else [], items)
                is_row = first and not self._is_part_of_a_row(key, first[1]) and self._is_row(first[1])
                if first and (is_row or _is_squad_article(first[1])):
                    lists.append(key)
                    if len(lists) > 1 and not wanted:
                        raise InputError(f"{self._name} has several lists of rows. Pick one, as in --split {key}.")
                    yield from (row for row in rows if wanted in (None, key))
                    continue
                value: Any = self._bounded(item for _, item in rows)
            else:
                value = stream.value()
            kept.append((line, key, value))
            size += len(str(value))
            by_id = by_id or ((len(kept) > _MAX_COLUMNS or size > MAX_ROW_CHARACTERS) and self._are_by_id(kept))
            if by_id:
                yield from map(self._by_id, kept)
                kept = []
            elif size > MAX_ROW_CHARACTERS:
                raise row_too_large(stream.location)
        if lists and wanted and wanted not in lists:
            raise InputError(f"{self._name} has no list {wanted}. Give --split one of: {', '.join(lists)}.")
        if kept and not lists and not is_envelope:
            if self._are_by_id(kept):
                yield from map(self._by_id, kept)
            else:
                members = {key: value for _, key, value in kept}
                is_one = any(self._is_field(key) and holds_messages(value) for key, value in members.items())
                yield from ((kept[0][0], row) for row in (not is_one and rows_of_columns(members)) or [members])

    def _envelope(self, key: str, kept: list[tuple[int, str, Any]]) -> Iterator[tuple[int, Any]] | None:
        """The rows under a key in which another tool keeps them, however large the whole is."""
        opening = self._stream.peek()
        if key == "resourceSpans" and opening == "[":
            return self._within("scopeSpans", "spans")
        is_promptfoo = key == "results" and any(name == "evalId" for _, name, _ in kept)
        return self._members() if opening == "{" and (key == "testRunData" or is_promptfoo) else None

    def _within(self, *path: str) -> Iterator[tuple[int, Any]]:
        """The items of the lists at a path through the list of objects that comes next."""
        stream = self._stream
        if not path:
            yield from self._items()
            return
        for _ in stream.items():
            if stream.peek() != "{":
                raise stream.broken("not an object")
            for key in stream.keys():  # noqa: SIM118
                if key == path[0] and stream.peek() == "[":
                    yield from self._within(*path[1:])
                else:
                    stream.value()

    def _are_by_id(self, members: list[tuple[int, str, Any]]) -> bool:
        if self._options.key:
            return not {self._options.key, "columns"} & {key for _, key, _ in members}
        return all(self._is_row(value) for _, _, value in members)

    def _by_id(self, member: tuple[int, str, Any]) -> tuple[int, dict[str, Any]]:
        line, key, value = member
        return line, {self._options.key or "id": key} | (value if isinstance(value, dict) else {PREDICTION: value})

    def _bounded(self, items: Iterable[Any]) -> list[Any]:
        kept, size = [], 0
        for item in items:
            kept.append(item)
            if (size := size + len(str(item))) > MAX_ROW_CHARACTERS:
                raise row_too_large(self._stream.location)
        return kept

    def _is_field(self, name: str) -> bool:
        return name not in ("id", self._options.key) and is_known_column(name, self._options.mapped_columns)

    def _is_part_of_a_row(self, key: str, item: Any) -> bool:
        """A conversation lists its messages, and a Langfuse trace its steps."""
        is_span = key == "observations" and isinstance(item, dict) and bool({"traceId", "trace_id"} & item.keys())
        return is_span or (self._is_field(key) and holds_messages([item]))

    def _is_row(self, value: Any) -> bool:
        return isinstance(value, dict) and any(map(self._is_field, value))


def rows_of_columns(columns: dict[str, Any]) -> list[dict[str, Any]] | None:
    """The rows of a dict of equally long lists, or of a frame as pandas writes it. None for any other dict."""
    if isinstance(columns.get("columns"), list) and isinstance(columns.get("data"), list):
        return [
            dict(zip(map(str, columns["columns"]), row, strict=False))
            for row in columns["data"]
            if isinstance(row, list)
        ]
    if all(isinstance(column, dict) for column in columns.values()):
        if len({tuple(column) for column in columns.values()}) != 1 or len(columns) == 1:
            return None
        columns = {name: list(column.values()) for name, column in columns.items()}
    if not all(isinstance(column, list) for column in columns.values()):
        return None
    if len(lengths := {len(column) for column in columns.values()}) > 1:
        raise InputError(
            f"The columns {', '.join(columns)} have different lengths: {sorted(lengths)}. Make them equal."
        )
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _is_squad_article(value: Any) -> bool:
    paragraphs = value.get("paragraphs") if isinstance(value, dict) else None
    return (
        bool(paragraphs)
        and isinstance(paragraphs, list)
        and all(isinstance(one, dict) and "qas" in one for one in paragraphs)
    )


def _squad_questions(article: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for paragraph in article["paragraphs"]:
        for question in paragraph["qas"]:
            yield {"title": article.get("title"), "context": paragraph.get("context"), **question}
