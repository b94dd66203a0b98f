"""Reads CSV and TSV, and finds the header in any table of cells. Every cell stays the text that it is."""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, TypeAlias

from localeval.core.errors import InputError
from localeval.data.fields import is_known_column
from localeval.data.readers.text_lines import UNDECODED, TextFile
from localeval.data.records import MAX_ROW_CHARACTERS, ReadOptions, Record, row_too_large

Cells: TypeAlias = tuple[int, Sequence[Any], str | None]
_SEPARATORS = ",;\t|"
_SEPARATOR_HINT = re.compile(r'"?sep=(.)"?\s*')  # Excel's first line.

"""A row's number, its cells, and what is wrong with it if anything."""

HEADER_SEARCH_ROWS = 30


def find_header(rows: Sequence[Sequence[Any]], options: ReadOptions) -> tuple[int, int]:
    """The index of the header among a table's first rows, and how many of its names we know."""
    known = [len({cell for cell in row if is_known_column(cell, options.mapped_columns)}) for row in rows]
    widths = [sum(not _blank(cell) for cell in row) for row in rows]
    usual = Counter(widths).most_common(1)[0][0]
    for index in range(len(rows)):
        # A title may hold a word such as "Question", but it is narrower than the table.
        if known[index] >= 2 or (known[index] and widths[index] >= usual):
            return index, known[index]
    return next(index for index, width in enumerate(widths) if width >= usual), 0


def read_table(rows: Iterable[Cells], origin: str, options: ReadOptions) -> Iterator[Record]:
    filled = (row for row in rows if row[2] or not all(map(_blank, row[1])))
    first = list(islice(filled, HEADER_SEARCH_ROWS))
    if not first:
        return
    index, _ = find_header([cells for _, cells, _ in first], options)
    header_number, header, _ = first[index]
    names = ["" if _blank(cell) else str(cell).strip() for cell in header]
    for name, count in Counter(filter(None, names)).items():
        if count > 1:
            raise InputError(f"{origin} {header_number}: the column {name} appears {count} times. Rename all but one.")
    unnamed = []
    for place in [place for place, name in enumerate(names) if not name]:
        name = f"column_{place + 1}"
        while name in names:
            name += "_"
        names[place] = name
        unnamed.append(name)
    for number, cells, error in chain(first[index + 1 :], filled):
        if cells == header:  # Files that were joined end to end repeat it.
            continue
        values = dict(zip(names, cells, strict=False))
        for name in unnamed:
            if name in values and _blank(values[name]):
                del values[name]
        if error:
            values = {"unread_line": cells[0]}
        elif len(cells) > len(names) and not all(map(_blank, cells[len(names) :])):
            error = (
                f"{len(cells)} cells under a header of {len(names)}; put quotes around text that holds the separator"
            )
            values["extra_cells"] = list(cells[len(names) :])
        yield Record(values, origin, number, error, flat=True)


def _blank(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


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
