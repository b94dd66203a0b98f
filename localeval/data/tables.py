"""Turns rows of cells into records: finds the header, and passes over titles and blank rows."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, TypeAlias

from localeval.core.errors import InputError
from localeval.data.columns import is_known_column
from localeval.data.records import ReadOptions, Record

Cells: TypeAlias = tuple[int, Sequence[Any], str | None]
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
