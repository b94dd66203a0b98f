"""Reads a JSON document a value at a time, so that its size does not matter."""

import json
import re
from collections.abc import Iterator
from typing import Any

from localeval.core.errors import InputError
from localeval.data.readers.text import TextFile
from localeval.data.records import MAX_ROW_CHARACTERS, WrittenNumber, nested_too_deep, row_too_large
from localeval.utils.encoding import UNDECODED

_GAP = re.compile(r"(?:[\s\x1a\ufeff]+|```\w*|//[^\n]*\n|/\*.*?\*/)*+", re.DOTALL)


decoder = json.JSONDecoder(parse_float=WrittenNumber, parse_constant=lambda _: None, strict=False)


def json_problem(error: ValueError) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"not valid JSON ({error.msg.removesuffix(' at')} at character {error.colno})"
    return "a number has too many digits; put it in quotes"


class JsonStream:
    def __init__(self, file: TextFile) -> None:
        self._file = file
        self._text = ""
        self._at = 0
        self.line = 1

    def peek(self) -> str:
        """The next character that is not white space or a comment. Empty at the end."""
        while True:
            gap = _GAP.match(self._text, self._at)
            assert gap
            self._move(gap.end())
            if self._text[self._at : self._at + 1] not in ("", "/") or not self._fill():
                return self._text[self._at : self._at + 1]

    def value(self) -> Any:
        self.peek()
        while True:
            try:
                value, end = decoder.raw_decode(self._text, self._at)
                if end + 2 < len(self._text) or not self._fill():  # A number may go on in the next block.
                    break
            except RecursionError:
                raise nested_too_deep(self.location) from None
            except ValueError as error:
                position = getattr(error, "pos", self._at)
                cut_short = position > len(self._text) - 10 or "Unterminated" in str(error)
                if not (cut_short and self._fill()):
                    self._move(position)
                    raise self.broken(json_problem(error).partition(" at character")[0].replace("(", "- ", 1)) from None
        if UNDECODED.search(self._text, self._at, end):
            raise self.broken("not valid UTF-8")
        self._move(end)
        return value

    def items(self) -> Iterator[None]:
        """Stops before each item of the array or object that comes next. The caller reads the item."""
        closing = "]" if self.peek() == "[" else "}"
        self._move(self._at + 1)
        while self.peek() != closing:
            yield
            if self.peek() != closing:
                self.expect(",")
        self._move(self._at + 1)

    def keys(self) -> Iterator[str]:
        """The keys of the object that comes next. The caller reads each one's value."""
        for _ in self.items():
            if self.peek() != '"':
                raise self.broken("not valid JSON - a key in double quotes is expected")
            key = self.value()
            self.expect(":")
            yield key

    def expect(self, token: str) -> None:
        if (found := self.peek()) != token:
            raise self.broken(f"not valid JSON - {token!r} is expected" + (", but the file ends" if not found else ""))
        self._move(self._at + 1)

    @property
    def location(self) -> str:
        return f"{self._file.name}, line {self.line}"

    def broken(self, problem: str) -> InputError:
        return InputError(f"{self.location}: {problem}. Fix it there: JSON cannot be read past a syntax error.")

    def _move(self, to: int) -> None:
        self.line += self._text.count("\n", self._at, to)
        self._at = to

    def _fill(self) -> bool:
        """Doubles the unread text, so that a large value is parsed only a few times."""
        unread = len(self._text) - self._at
        if unread > MAX_ROW_CHARACTERS:
            raise row_too_large(self.location)
        parts, wanted = [], max(unread, 1)
        while wanted > 0 and (part := next(self._file.blocks, None)) is not None:
            parts.append(part)
            wanted -= len(part)
        if parts:
            self._text, self._at = self._text[self._at :] + "".join(parts), 0
        return bool(parts)
