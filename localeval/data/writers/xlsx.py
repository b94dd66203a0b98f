"""A stored run as an xlsx workbook."""

import math
from itertools import accumulate
from pathlib import Path
from typing import Any

import xlsxwriter
from xlsxwriter.exceptions import FileCreateError

from localeval.core.errors import InputError
from localeval.core.run import Run
from localeval.core.serialization import to_json
from localeval.data.cells import as_text
from localeval.data.writers.text import Rows, flat_columns, flat_row

_CELL_CHARACTERS = 32_767
_SHEET_ROWS = 1_048_575
_SHEET_COLUMNS = 16_384
_EXACT_INTEGER = 10**15


def write_workbook(run: Run, rows: Rows, path: Path) -> None:
    """Text is written as text, never as a formula. Text too long for a cell continues in further columns."""
    widths, count = dict.fromkeys(flat_columns(run), 1), 0
    for row in rows():
        count += 1
        for name, value in flat_row(run, row).items():
            widths[name] = max(widths[name], len(_cells(value)))
    if count > _SHEET_ROWS or sum(widths.values()) > _SHEET_COLUMNS:  # The library would drop the rest silently.
        advice = f"The scores are kept: `localeval export {run.id} --out FILE.jsonl`." if run.id else "Write JSONL."
        raise InputError(f"A sheet holds {_SHEET_ROWS:,} rows and {_SHEET_COLUMNS:,} columns. {advice}")
    starts = dict(zip(widths, accumulate(widths.values(), initial=0), strict=False))
    try:
        with xlsxwriter.Workbook(path, {"constant_memory": True, "tmpdir": path.parent, "use_zip64": True}) as book:
            sheet = book.add_worksheet("scores")
            sheet.freeze_panes(1, 0)
            header = [
                f"{name} ({part + 1})" if part else name for name, width in widths.items() for part in range(width)
            ]
            _write_cells(sheet, 0, 0, [as_text(name) for name in header])
            for number, row in enumerate(rows(), 1):
                for name, value in flat_row(run, row).items():
                    _write_cells(sheet, number, starts[name], _cells(value))
    except FileCreateError as error:
        raise error.args[0] from None


def _cells(value: Any) -> list[Any]:
    if (
        value is None
        or (isinstance(value, float) and math.isfinite(value))
        or (isinstance(value, int) and abs(value) < _EXACT_INTEGER)
    ):
        return [value]
    text = as_text(value) or "" if isinstance(value, str) else to_json(value)
    step = _CELL_CHARACTERS if text.isascii() else _CELL_CHARACTERS // 2  # An emoji counts twice.
    return [text[start : start + step] for start in range(0, len(text), step)]


def _write_cells(sheet: Any, number: int, start: int, cells: list[Any]) -> None:
    for column, cell in enumerate(cells, start):
        if isinstance(cell, str):
            # The library takes text in <r> tags for markup of its own, and would write it unescaped.
            sheet.write_string(number, column, f"{cell} " if cell.startswith("<r>") and cell.endswith("</r>") else cell)
        elif cell is not None:
            (sheet.write_boolean if isinstance(cell, bool) else sheet.write_number)(number, column, cell)
