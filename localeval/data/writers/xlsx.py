"""A stored run as an xlsx workbook."""

import math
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
_EXACT_INTEGER = 10**15


def write_workbook(run: Run, rows: Rows, path: Path) -> None:
    """Text is written as text, never as a formula. What a cell cannot hold goes on in further columns."""
    if run.summary and run.summary["rows"] > _SHEET_ROWS:
        raise InputError(
            f"A sheet holds {_SHEET_ROWS:,} rows. The scores are kept: `localeval export {run.id} --out FILE.csv`."
        )
    widths = dict.fromkeys(flat_columns(run), 1)
    for row in rows():
        for name, value in flat_row(run, row).items():
            widths[name] = max(widths[name], len(_cells(value)))
    try:
        with xlsxwriter.Workbook(path, {"constant_memory": True, "tmpdir": path.parent, "use_zip64": True}) as book:
            sheet = book.add_worksheet("scores")
            sheet.freeze_panes(1, 0)
            header = [
                f"{name} ({part + 1})" if part else name for name, width in widths.items() for part in range(width)
            ]
            _write_row(sheet, 0, [as_text(name) for name in header])
            for number, row in enumerate(rows(), 1):
                values = flat_row(run, row)
                parts = ((_cells(values.get(name)) + [None] * width)[:width] for name, width in widths.items())
                _write_row(sheet, number, [cell for part in parts for cell in part])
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


def _write_row(sheet: Any, number: int, cells: list[Any]) -> None:
    for place, cell in enumerate(cells):
        if isinstance(cell, str):
            # The library takes text in <r> tags for markup of its own, and would write it unescaped.
            sheet.write_string(number, place, f"{cell} " if cell.startswith("<r>") and cell.endswith("</r>") else cell)
        elif cell is not None:
            (sheet.write_boolean if isinstance(cell, bool) else sheet.write_number)(number, place, cell)
