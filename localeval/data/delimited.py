"""Reads CSV and TSV. Every cell stays the text that it is."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from localeval.data.records import MAX_ROW_CHARACTERS, ReadOptions, Record, row_too_large
from localeval.data.tables import HEADER_SEARCH_ROWS, Cells, find_header, read_table
from localeval.data.text_lines import UNDECODED, TextFile

_SEPARATORS = ",;\t|"
_SEPARATOR_HINT = re.compile(r'"?sep=(.)"?\s*')  # Excel's first line.


def read_delimited(file: TextFile, options: ReadOptions) -> Iterator[Record]:
    csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_ROW_CHARACTERS))
    lines = file.lines()
    first = list(islice(lines, 2 * HEADER_SEARCH_ROWS))
    separators = _SEPARATORS
    if first and (hint := _SEPARATOR_HINT.fullmatch(first[0])):
        separators, first[0] = hint[1], "\n"

    def sample(separator: str) -> tuple[int, int, bool]:
        rows = [cells for _, cells, error in _rows(first, separator, False, file.name) if any(cells) and not error]
        if not rows:
            return 0, 0, False
        index, known = find_header(rows, options)
        header = rows[index]
        return known, len(header), len(header) > 1 and all(name.startswith(" ") for name in header[1:])

    separator = max(separators, key=sample)
    *_, spaced = sample(separator)
    yield from read_table(_rows(chain(first, lines), separator, spaced, file.name), f"{file.name}, line", options)


def _rows(lines: Iterable[str], separator: str, spaced: bool, name: str) -> Iterator[Cells]:
    """A row with a stray quote is broken alone: the lines that it would swallow are read again."""
    source = iter(lines)
    again: deque[str] = deque()
    taken: list[str] = []
    number = 1

    def feed() -> Iterator[str]:
        size = 0
        while line := (again.popleft() if again else next(source, "")):
            size = len(line) + (size if taken else 0)
            if size > MAX_ROW_CHARACTERS:
                raise row_too_large(f"{name}, line {number}")
            taken.append(line)
            yield line

    while True:
        try:
            for cells in csv.reader(feed(), delimiter=separator, strict=True, skipinitialspace=spaced):
                if (
                    separator == "\t"
                    and len(taken) > 1
                    and {line.count("\t") + 1 for line in taken} == {len(cells)} != {1}
                ):
                    raise csv.Error  # Whole rows, between two lines that happen to hold a quote.
                if any(not line.isascii() and UNDECODED.search(line) for line in taken):
                    yield number, ["".join(taken)], "not valid UTF-8"
                elif cells not in (["\x1a"], ["```"]):  # An end-of-file mark, or the end of a code fence.
                    yield number, cells, None
                number += len(taken)
                taken.clear()
            return
        except csv.Error:
            line = taken[0].rstrip("\r\n")
            if separator == "\t":  # TSV is often written with no quoting at all.
                yield number, line.split("\t"), None
            else:
                yield number, [line], 'a stray or unclosed quote; inside a quoted cell, write a quote as ""'
            again.extendleft(reversed(taken[1:]))
            number += 1
            taken.clear()
