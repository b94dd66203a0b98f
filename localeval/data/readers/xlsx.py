"""Reads xlsx workbooks. A cell is what the spreadsheet shows."""

import datetime
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from typing import IO, Any

from openpyxl import load_workbook
from openpyxl.utils.cell import range_boundaries
from openpyxl.utils.escape import unescape

from localeval.core.errors import InputError
from localeval.data.readers.tables import HEADER_SEARCH_ROWS, Cells, find_header, read_table
from localeval.data.records import ReadOptions, Record, past_limit

MAX_TEXT_BYTES = 500_000_000  # A workbook keeps all its text in one table, which has to be held in memory.

_MERGE_CELL = re.compile(rb"""<(?:\w+:)?mergeCell\s+ref=["']([A-Z]+\d+:[A-Z]+\d+)["']""")
_NUMBER_FORMAT = re.compile(r"([$€£¥]?)(#,##)?(0+)(?:\.(0+))?(%?)")


def read_workbook(binary: IO[bytes], name: str, options: ReadOptions) -> Iterator[Record]:
    with zipfile.ZipFile(binary) as archive:
        if any(part.file_size > MAX_TEXT_BYTES for part in archive.infolist() if "sharedStrings" in part.filename):
            raise past_limit(name, "bytes of text in a workbook", MAX_TEXT_BYTES, "Save it as CSV.")
    with closing(_open(binary, values=True)) as book:
        title = _pick_sheet(book, binary, name, options)
        yield from read_table(
            _unmerged(_rows(book, binary, title), book[title]), f"{name}, sheet {title}, row", options
        )


def _open(binary: IO[bytes], values: bool) -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # About styles and extensions, which we do not read.
        book = load_workbook(binary, read_only=True, data_only=values)
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # Some programs state them wrongly.
    return book


def _pick_sheet(book: Any, binary: IO[bytes], name: str, options: ReadOptions) -> str:
    titles = [sheet.title for sheet in book.worksheets]
    if options.split:
        if options.split not in titles:
            raise InputError(f"{name} has no sheet {options.split}. Give --split one of: {', '.join(titles)}.")
        return options.split
    if len(titles) == 1:
        return str(titles[0])
    known = {}
    for sheet in book.worksheets:
        rows = _unmerged(_rows(book, binary, sheet.title), sheet)
        filled = (cells for _, cells, _ in rows if any(cell != "" for cell in cells))
        if sheet.sheet_state == "visible" and (first := list(islice(filled, HEADER_SEARCH_ROWS))):
            known[sheet.title] = min(find_header(first, options)[1], 2)
    best = [title for title, count in known.items() if count == max(known.values())] or titles[:1]
    if len(best) > 1:
        raise InputError(f"{name} has rows on several sheets. Pick one with --split: {', '.join(best)}.")
    return str(best[0])


def _rows(book: Any, binary: IO[bytes], title: str) -> Iterator[Cells]:
    formulas = None
    formulas_read = width = 0
    for number, row in enumerate(book[title].iter_rows(), 1):
        cells = [_displayed(cell) for cell in row]
        # Programs store text such as "=1+1" as a formula with no result. Only a second reader can see it.
        if unset := [column for column, cell in enumerate(row) if cell.value is None and hasattr(cell, "coordinate")]:
            formulas = formulas or _open(binary, values=False)[title].iter_rows(values_only=True)
            written = next(islice(formulas, number - formulas_read - 1, None))
            formulas_read = number
            for column in unset:
                if isinstance(written[column], str) and row[column].data_type == "n":
                    cells[column] = written[column]
        width = max(width, len(cells))
        yield number, cells + [""] * (width - len(cells)), None


def _unmerged(rows: Iterator[Cells], sheet: Any) -> Iterator[Cells]:
    """Repeats a merged cell's value down its first column, and puts None in its other columns.

    Repeating it across would make a heading or an "N/A" both the response and the reference, which scores 1.
    """
    waiting = sorted(_merged_ranges(sheet), key=lambda bounds: -bounds[1])
    active: list[tuple[int, int, int, Any]] = []
    for number, read, error in rows:
        cells = list(read)
        active = [merged for merged in active if merged[2] >= number]
        while waiting and waiting[-1][1] <= number:
            left, _, right, bottom = waiting.pop()
            active.append((left - 1, right, bottom, cells[left - 1] if left <= len(cells) else ""))
        # A row with nothing of its own is the lower part of a tall row, and not a second one.
        if any(cell != "" for cell in cells):
            for start, end, _, value in active:
                cells += [""] * (end - len(cells))
                cells[start:end] = [value] + [None if value != "" else ""] * (end - start - 1)
        yield number, cells, error


def _merged_ranges(sheet: Any) -> Iterator[Any]:
    """Scans the sheet's XML, because openpyxl reports merged cells only after loading every cell."""
    with sheet._get_source() as xml:
        rest = b""
        while block := xml.read(1 << 20):
            whole, end, rest = (rest + block).rpartition(b">")
            yield from (range_boundaries(cells.decode()) for cells in _MERGE_CELL.findall(whole + end))
            rest = rest[-1000:]


def _displayed(cell: Any) -> Any:
    value = cell.value
    if value is None or isinstance(value, str):
        return unescape(value or "")
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    if isinstance(value, datetime.date | datetime.time | datetime.timedelta):
        return str(value)
    if isinstance(value, bool):
        return value
    value = float(f"{value:.15g}") if isinstance(value, float) else value  # The digits that a spreadsheet keeps.
    value = int(value) if value == int(value) else value
    if form := _NUMBER_FORMAT.fullmatch(re.sub(r'["\\]|_.', "", cell.number_format.partition(";")[0])):
        currency, grouped, whole, decimals, percent = (part or "" for part in form.groups())
        number = value * 100 if percent else value
        width = len(whole) + len(decimals) + bool(decimals)
        text = f"{number:0{width}{',' if grouped else ''}.{len(decimals)}f}"
        # 007 and 1.10 keep their zeros. A format that hides digits is not followed, so nothing is lost.
        if abs(float(text.replace(",", "")) - number) < 1e-9 and f"{currency}{text}{percent}" != str(value):
            return f"{currency}{text}{percent}"
    return value
