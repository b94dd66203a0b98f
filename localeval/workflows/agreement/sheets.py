"""Sheets of rows for people to label, and the labels that come back."""

import logging
import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from localeval.core.errors import InputError, check_format
from localeval.core.row import Row
from localeval.data.cells import BadCell
from localeval.data.labels import read_mark
from localeval.data.readers.sources import open_source
from localeval.data.records import ReadOptions
from localeval.data.writers.output import check_output, write_table
from localeval.workflows.agreement.table import Table, bad_cell

logger = logging.getLogger(__name__)


FORMAT = 1
AT_RANDOM, BY_DISAGREEMENT = "at random", "by disagreement"


@dataclass(frozen=True)
class Sheets:
    labels: dict[int, bool | float]  # By the row's position.
    random: bool


def check_sheet(path: Path) -> None:
    if path.resolve().exists():
        raise InputError(f"{path} exists, and may hold labels. Choose another name for --sheet.")
    check_output(path, (), "--sheet")


def write_sheet(table: Table, positions: Iterable[int], chosen: str, path: Path) -> None:
    """It shows no judge's score, so that none sways the labeller."""
    lines = []
    for record in map(table.records.__getitem__, positions):
        row = table.row(record)
        texts: dict[str, Any] = {"id": row.id, "history": _said(row) or None, "user_input": row.user_input}
        for side, name in enumerate(["response_a", "response_b"] if table.pair else ["response"]):
            texts[name] = table.row(record, side=side).response
        texts["reference"] = row.references if len(row.references) > 1 else row.reference
        texts["retrieved_contexts"] = row.retrieved_contexts or None
        shown = {name: text for name, text in texts.items() if text is not None}
        lines.append({"label": None, **shown, "row_key": table.key(record), "chosen": chosen, "sheet_format": FORMAT})
    if lines:
        write_table(lines, path)
        logger.info("Wrote %d rows to %s. Fill in its label column, then add --from-sheet %s.", len(lines), path, path)
    else:
        logger.warning("No row is left to label, so %s was not written.", path)


def _said(row: Row) -> str:
    return "\n".join(f"{one.role}: {one.content}" for one in row.history or ())


def read_sheets(table: Table, paths: Iterable[Path]) -> Sheets:
    by_key: dict[str, bool | float] = {}
    lines: Counter[str] = Counter()
    random = True
    for path in paths:
        own: dict[str, bool | float] = {}
        times: Counter[str] = Counter()
        for record in open_source(path, ReadOptions(mapped_columns=("label", "row_key"))).records:
            if record.error:
                raise InputError(f"{record.place}: {record.error}. Repair that row.")
            cells = {name.strip().casefold(): value for name, value in record.values.items()}
            if not {"label", "row_key"} <= cells.keys():
                raise InputError(f"{record.place} lacks the column label or row_key. Give a sheet that --sheet wrote.")
            try:
                label, version = read_mark(cells["label"], table.pair), read_mark(cells.get("sheet_format"))
            except BadCell as error:
                raise bad_cell(record, "label", error) from None
            check_format(path, math.ceil(version or 0), FORMAT)
            if label is not None and own.setdefault(str(cells["row_key"]).strip(), label) != label:
                raise InputError(f"{record.place}: this row has another label further up. Keep one of them.")
            times[str(cells["row_key"]).strip()] += label is not None
            random = random and (label is None or cells.get("chosen") != BY_DISAGREEMENT)
        if not own:
            raise InputError(f"{path} has no labels. Fill in its label column, and save it.")
        by_key |= own
        lines |= times
    keys = [table.key(record) for record in table.records] if by_key else []
    labels = {}
    for position, key in enumerate(keys):
        if lines[key]:  # One line labels one row, however many others have the same text.
            labels[position], lines[key] = by_key[key], lines[key] - 1
    if lost := len(by_key.keys() - set(keys)):
        if not labels:
            raise InputError(f"No row of the sheet is in {table.name}. Give the data that the sheet was made from.")
        logger.warning("%d labelled rows of the sheet are not in %s, and are left out.", lost, table.name)
    return Sheets(labels, random)
