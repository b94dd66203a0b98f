"""Writes each cell of a Markdown table with its row and column names, and maps offsets back to the original."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import accumulate

from markdown_it import MarkdownIt

from localeval.text.words import terms

_MAX_ROW_NAME = 80
_NEGATION = re.compile(r"\b(?:not|no|never|than|unlike|instead)\b|n't", re.IGNORECASE)
_RULE = re.compile(r"\| ?:?-+:? ?\||-:? ?\| ?:?-")


@dataclass(frozen=True)
class Cell:
    row: str
    column: str
    text: str


@dataclass(frozen=True)
class Rewritten:
    """A text in which some lines have been replaced, one for one."""

    original: str
    lines: tuple[str, ...]
    cells: tuple[Cell, ...]

    @property
    def text(self) -> str:
        return "\n".join(self.lines)

    def original_span(self, start: int, end: int) -> tuple[int, int]:
        """A span that reaches into a replaced line takes in all of that line."""
        old = self.original.split("\n")
        starts, old_starts = ([0, *accumulate(len(line) + 1 for line in lines)] for lines in (self.lines, old))
        first, last = bisect_right(starts, start) - 1, bisect_right(starts, end - 1) - 1
        return (
            old_starts[first] + (start - starts[first] if old[first] == self.lines[first] else 0),
            old_starts[last] + (end - starts[last] if old[last] == self.lines[last] else len(old[last])),
        )


def with_named_cells(text: str) -> Rewritten | None:
    """None if the text has no table."""
    if not _RULE.search(text) or "\r" in text.replace("\r\n", ""):
        return None
    lines = text.split("\n")
    names: list[str] = []
    cells: list[str] = []
    found: list[Cell] = []
    line = 0
    for token in _parser().parse(text):
        if token.type == "table_open":
            names = []
        elif token.type == "tr_open" and token.map:
            line, cells = token.map[0], []
        elif token.type == "inline":
            cells.append(token.content)
        elif token.type == "tr_close" and not names:
            names, lines[line : line + 2] = list(cells), ["", ""]
        elif token.type == "tr_close":
            row = [Cell(cells[0], name, cell) for name, cell in zip(names[1:], cells[1:], strict=True) if cell]
            # A long first cell is text and no name, and repeating it would multiply the evidence.
            label = _named(names[0], cells[0])
            parts = [_named(cell.column, cell.text) for cell in row]
            short = parts and len(label) <= _MAX_ROW_NAME
            lines[line] = " ".join(f"{label}, {part}." for part in parts) if short else ", ".join([label, *parts]) + "."
            found += row
    return Rewritten(text, tuple(lines), tuple(found)) if names else None


def wrong_cell(statement: str, cells: Sequence[Cell]) -> tuple[Cell, Cell] | None:
    """The cell that a statement gives, and the different one whose row and column it names."""
    said = terms(statement)
    if not cells or _NEGATION.search(statement):
        return None
    fits = [(len(terms(cell.row) & said), len(terms(cell.column) & said)) for cell in cells]
    best = max(fits, key=sum)
    if not all(best) or sum(sum(fit) == sum(best) for fit in fits) > 1:
        return None
    named = cells[fits.index(best)]
    rest, expected = said - terms(f"{named.row} {named.column}"), terms(named.text)
    beside = (cell for cell in cells if cell.row == named.row or cell.column == named.column)
    given = next((cell for cell in beside if (own := terms(cell.text)) - expected and own <= rest), None)
    return (given, named) if given and expected and not (expected - terms(given.text)) & said else None


def _named(name: str, text: str) -> str:
    return f"{name}: {text}" if name else text


@cache
def _parser() -> MarkdownIt:
    return MarkdownIt("zero").enable(["table", "fence"])
