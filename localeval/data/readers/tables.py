"""Reads CSV and TSV, and finds the header in any table of cells. Cells are never converted to other types."""

import csv
import logging
import re
import textwrap
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, zip_longest
from typing import Any, TypeAlias

from localeval.core.errors import InputError
from localeval.data.fields import is_known_column
from localeval.data.readers.text import TextFile
from localeval.data.records import MAX_ROW_CHARACTERS, ReadOptions, Record, row_too_large
from localeval.utils.encoding import UNDECODED

logger = logging.getLogger(__name__)

# A row's number, its cells, and its error if it is broken. A cell that is merged into the one on its left is None.
Cells: TypeAlias = tuple[int, Sequence[Any], str | None]

HEADER_SEARCH_ROWS = 30
_SEPARATORS = ",;\t|"
_SEPARATOR_HINT = re.compile(r'"?sep=(.)"?\s*')  # Excel's first line.


def find_header(rows: Sequence[Sequence[Any]], options: ReadOptions) -> tuple[int, int]:
    """The index of the header among a table's first rows, and the number of known column names in it.

    The header is the first row as wide as the table, unless that is a title with commas right above a row of known
    names. A header may leave columns unnamed, so a row above that one is taken if it has more known names.
    """
    names = [_possible_names(row, below) for row, below in zip_longest(rows, rows[1:], fillvalue=())]
    # The upper quartile, because titles are narrower than the table and broken rows are wider.
    widths = sorted(len(row) for row in names if len(row) > 1) or [1]
    width = widths[len(widths) * 3 // 4]
    best, best_rank = (0, 0), (-1, False)
    counts = [_count_known(row, options) for row in names]
    for index, (row, known) in enumerate(zip(names, counts, strict=True)):
        index_column = _blank(rows[index][0]) and not _blank(rows[-1][0])  # pandas leaves its index unnamed.
        full = len(row) + (index_column and len(rows[index]) == width) >= width
        # One known name proves little: a title may be "Questions", and an answer may be "output".
        rank = (known if known > 1 else 0, full or 2 * len(row) > width)
        if rank > best_rank or (rank == best_rank and known > 1 and full):
            best, best_rank = (index, known), rank
        if full and (known or index + 1 == len(rows) or counts[index + 1] < max(2, min(3, len(names[index + 1])))):
            break
    return best


def _count_known(row: Sequence[Any], options: ReadOptions) -> int:
    return len({name for name in row if is_known_column(name, options.mapped_columns)})


def _possible_names(row: Sequence[Any], below: Sequence[Any]) -> list[Any]:
    """The filled cells, without `Label:, value` notes and without headings merged over several columns."""
    headings = {index - 1 for index, cell in enumerate(row[: len(below)]) if cell is None and not _blank(below[index])}
    filled = [cell for index, cell in enumerate(row) if not _blank(cell) and index not in headings]
    if len(filled) > 1 and str(filled[0]).rstrip().endswith(":"):
        value = str(filled[1]).rstrip()
        bare = [cell for cell in filled if is_known_column(cell, ()) and not cell.rstrip().endswith(":")]
        return filled if value.endswith(":") or is_known_column(value, ()) or len(bare) > 1 else []
    return filled


def read_table(rows: Iterable[Cells], origin: str, options: ReadOptions) -> Iterator[Record]:
    filled = (row for row in rows if row[2] or not all(map(_blank, row[1])))
    first = list(islice(filled, HEADER_SEARCH_ROWS))
    if not first:
        return
    index, known = find_header([cells for _, cells, _ in first], options)
    if not known and (later := next((row for row in first[index:] if _count_known(row[1], options) > 1), None)):
        message = "%s %d is taken as the header. If the header is %d (%s), delete what stands above it."
        logger.warning(message, origin, first[index][0], later[0], _preview(later[1]))
    if index:
        skipped = ", ".join(f"{number} ({_preview(cells)})" for number, cells, _ in first[:index])
        logger.warning("%s %d is the header. Skipped above it: %s.", origin, first[index][0], skipped)
    header_number, header, _ = first[index]
    names = ["" if _blank(cell) else str(cell).strip() for cell in header]
    for name, count in Counter(filter(None, names)).items():
        if count > 1:
            raise InputError(f"{origin} {header_number}: the column {name} appears {count} times. Rename all but one.")
    unnamed = []
    for column in [column for column, name in enumerate(names) if not name]:
        name = f"column_{column + 1}"
        while name in names:
            name += "_"
        names[column] = name
        unnamed.append(name)
    for number, cells, error in chain(first[index + 1 :], filled):
        if cells == header:  # Files that were concatenated repeat it.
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


def _preview(cells: Sequence[Any]) -> str:
    return textwrap.shorten(" ".join(str(cell)[:30] for cell in cells if not _blank(cell)), 40, placeholder="...")


def _blank(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def read_delimited(file: TextFile, options: ReadOptions) -> Iterator[Record]:
    csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_ROW_CHARACTERS))
    lines = file.lines()
    first = list(islice(lines, 2 * HEADER_SEARCH_ROWS))
    separators = _SEPARATORS
    if first and (hint := _SEPARATOR_HINT.fullmatch(first[0])):
        separators, first[0] = hint[1], "\n"

    def header_quality(separator: str) -> tuple[int, int, bool]:
        rows = [cells for _, cells, error in _rows(first, separator, False, file.name) if any(cells) and not error]
        if not rows:
            return 0, 0, False
        index, known = find_header(rows, options)
        header = rows[index]
        return known, len(header), len(header) > 1 and all(name.startswith(" ") for name in header[1:])

    # csv.Sniffer picks the comma for a TSV whose cells hold lists, and gives up on a title or a broken row.
    separator = max(separators, key=header_quality)
    *_, spaced = header_quality(separator)
    yield from read_table(_rows(chain(first, lines), separator, spaced, file.name), f"{file.name}, line", options)


def _rows(lines: Iterable[str], separator: str, spaced: bool, name: str) -> Iterator[Cells]:
    """A row with a stray quote fails alone: the lines that it would swallow are read again."""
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
                    yield number, [UNDECODED.sub("\ufffd", "".join(taken))], "not valid UTF-8"
                elif cells not in (["\x1a"], ["```"]):  # An end-of-file mark, or the end of a code fence.
                    yield number, cells, None
                number += len(taken)
                taken.clear()
            return
        except csv.Error:
            line, damaged = UNDECODED.subn("\ufffd", taken[0].rstrip("\r\n"))
            if damaged:
                yield number, [line], "not valid UTF-8"
            elif separator == "\t":  # TSV is often written with no quoting at all.
                yield number, line.split("\t"), None
            else:
                yield number, [line], 'a stray or unclosed quote; inside a quoted cell, write a quote as ""'
            again.extendleft(reversed(taken[1:]))
            number += 1
            taken.clear()
