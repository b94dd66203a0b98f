"""Reads Markdown as lines of plain text that make sense alone."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

_FENCE = re.compile(r"```|~~~")
_RULE = re.compile(r"[-*_=| :]{3,}")
_HEADING = re.compile(r"#{1,6} +")
_ITEM = re.compile(r"(?:[-*+•–] +|•|\d{1,3}[.)] +|step \d{1,2}[.:] +)(?=\S)", re.IGNORECASE)
_EMPHASIS = re.compile(r"(?<![\w*])(\*{1,3})(?=[^\s*])([^*]{1,400})(?<=\S)\1(?![\w*])|`([^`]{1,400})`")
_LINK = re.compile(r"\[([^\[\]]{1,200})\]\((https?://[^\s()]{1,500})\)")


@dataclass(frozen=True)
class Line:
    kind: Literal["prose", "heading", "item", "verbatim"]
    text: str


def read_lines(text: str) -> list[Line]:
    """A table row carries its column names, and a paragraph that was wrapped by hand is one line again."""
    lines: list[Line] = []
    wrapped = False
    for line in _lines(text):
        if line and wrapped and line.kind == "prose" and line.text[0].islower():
            lines[-1] = Line(lines[-1].kind, f"{lines[-1].text} {line.text}")
        elif line:
            lines.append(line)
        wrapped = bool(line and line.kind != "verbatim" and 40 <= len(line.text) < 130 and line.text[-1] not in ".!?:")
        wrapped = wrapped and len(lines[-1].text) < 5000
    return lines


def _lines(text: str) -> Iterator[Line | None]:
    raw = [line.strip() for line in text.splitlines()]
    numbered = sum(bool(line[:1].isdigit() and _ITEM.match(line)) for line in raw)
    in_code = False
    header: list[str] = []
    for line, following in zip(raw, [*raw[1:], ""], strict=False):
        if "|" not in line:
            header = []
        if _FENCE.match(line) and not _FENCE.search(line, 3):
            in_code = not in_code
        elif not line or (_RULE.fullmatch(line) and not in_code):
            yield None
        elif in_code:
            yield Line("verbatim", line)
        elif header:
            cells = _cells(line)
            names = header + [""] * (len(cells) - len(header))
            pairs = (f"{name}: {cell}" if name else cell for name, cell in zip(names, cells, strict=False) if cell)
            yield Line("verbatim", row) if (row := ", ".join(pairs)) else None
        elif "|" in line and "|" in following and _RULE.fullmatch(following):
            header = _cells(line)
        else:
            marker = _HEADING.match(line) or _ITEM.match(line)
            if marker and line[0].isdigit() and numbered == 1 and not line.startswith(("1.", "1)")):
                marker = None  # As in "42. That is the answer."
            body = _unstyled(line[marker.end() :] if marker else line)
            kind: Literal["prose", "heading", "item"] = "heading" if line[0] == "#" else "item"
            yield Line(kind if marker else "prose", body) if body else None


def _cells(line: str) -> list[str]:
    return [_unstyled(cell) for cell in line.strip("|").split("|")]


def _unstyled(text: str) -> str:
    return _EMPHASIS.sub(lambda found: found[2] or found[3], _LINK.sub(r"\1 (\2)", text)).strip()
