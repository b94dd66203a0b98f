"""Reads JSON Lines."""

import json
from collections.abc import Iterator
from typing import Any

from localeval.data.records import Record, nested_too_deep
from localeval.data.text_lines import UNDECODED, TextFile


class WrittenNumber(float):
    """A number that remembers how it was written, since as an answer 1.10 is not 1.1."""

    __slots__ = ("text",)

    def __init__(self, text: str) -> None:
        self.text = text


_decoder = json.JSONDecoder(parse_float=WrittenNumber, parse_constant=lambda _: None, strict=False)


def read_json_lines(file: TextFile) -> Iterator[Record]:
    origin = f"{file.name}, line"
    for number, line in enumerate(file.lines(), 1):
        if not (line := line.strip().removesuffix("\x1a")):
            continue
        values: Any = None
        error = None
        try:
            values = _decoder.decode(line)
        except json.JSONDecodeError as problem:
            error = f"not valid JSON ({problem.msg.removesuffix(' at')} at character {problem.pos + 1})"
        except ValueError:
            error = "a number has too many digits; put it in quotes"
        except RecursionError:
            raise nested_too_deep(f"{origin} {number}") from None
        if not error and not isinstance(values, dict):
            error = "not a JSON object; write one {...} on each line"
        if not line.isascii() and UNDECODED.search(line):
            error = "not valid UTF-8"
        yield Record({"unread_line": line} if error else values, origin, number, error)
