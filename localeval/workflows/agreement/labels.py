"""What people said of each row."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from localeval.core.errors import InputError
from localeval.data.cells import BadCell
from localeval.data.labels import as_marks, read_mark
from localeval.stats.arrays import Array
from localeval.workflows.agreement.table import Table, bad_cell
from localeval.workflows.runs.labels import all_labels, majority, row_key, votes_by_position

logger = logging.getLogger(__name__)


Kind = Literal["pass_fail", "rating", "preference"]

_MOST_ANNOTATORS = 50
_MOST_LEVELS = 21


@dataclass(frozen=True)
class Labels:
    kind: Kind
    values: Array  # NaN where there is none. For a preference, above 0 means the second response.
    annotators: Array  # A column for each.
    tied: int = 0
    by: str = "people"

    @property
    def counts(self) -> dict[str, Any]:
        labelled = int(np.isfinite(self.values).sum())
        blank = len(self.values) - labelled - self.tied
        return {"kind": self.kind, "by": self.by, "labelled": labelled, "blank": blank, "tied": self.tied}

    @property
    def scale(self) -> tuple[float, float, float]:
        """The lowest and highest rating given, and the step between ratings: 0 if they are continuous."""
        given = np.unique(self.annotators[np.isfinite(self.annotators)])
        low, high = float(given[0]), float(given[-1])
        if high - low > 1:
            return float(np.floor(low)), float(np.ceil(high)), 1.0
        return low, high, float(np.diff(given).min()) if 1 < len(given) <= _MOST_LEVELS else 0.0


def read_labels(
    table: Table, columns: Sequence[str], pass_at: float | None = None, sheet: Mapping[int, bool | float] | None = None
) -> Labels:
    """Each column, or each item of a list, is one annotator. One plain column beside lists is their agreed label."""
    words: list[str] = []
    read = [_read_column(table, table.column(column, "--label"), words) for column in columns]
    plain = [labels for labels, listed in read if not listed]
    agreed = plain[0][:, 0] if len(plain) == 1 < len(read) else None
    own = [labels for labels, listed in read if listed or agreed is None]
    annotators = np.hstack(own) if own else np.full((len(table), 1), np.nan)
    for position, label in (sheet or {}).items():  # The sheet overrides the columns.
        annotators[position] = np.nan
        annotators[position, 0] = label
        if agreed is not None:
            agreed[position] = label
    counts = np.isfinite(annotators).sum(1)
    values = np.nansum(annotators, 1) / np.where(counts, counts, np.nan) if agreed is None else agreed
    if not np.isfinite(values).any():
        raise InputError(f"{table.name}: {' and '.join(columns)} has no labels. Fill some in.")
    given = {*np.unique(annotators[np.isfinite(annotators)]), *(() if agreed is None else agreed[np.isfinite(agreed)])}
    if table.pair:
        if given in ({0, 1}, {1, 2}):
            logger.warning("No label is below 0, so none is read as a vote for %s. Write a or b.", table.pair[0])
        return Labels("preference", values, annotators)
    if pass_at is not None:
        passes = [np.where(np.isnan(labels), np.nan, labels >= pass_at) for labels in (values, annotators)]
        return Labels("pass_fail", passes[0], passes[1])
    if given == {-1, 1}:
        values, annotators = (values + 1) / 2, (annotators + 1) / 2
    elif not given <= {0, 1}:
        if words and (agreed is None or not set(annotators[np.isfinite(annotators)]) <= {0, 1}):
            rating = next(value for value in sorted(given) if value not in (0, 1))
            raise InputError(f"{words[0]} is pass or fail, but other rows have ratings such as {rating:g}. Use one.")
        return Labels("rating", values, annotators)
    tied = values == 0.5
    return Labels("pass_fail", np.where(tied, np.nan, np.round(values)), annotators, int(tied.sum()))


def stored_labels(table: Table, metric: str) -> Labels | None:
    """Those that were given in `localeval view`, if any row has one."""
    keys = ((position, row_key(table.row(record), record.values)) for position, record in enumerate(table.records))
    if table.pair or not (found := votes_by_position(all_labels(metric), keys)):
        return None
    annotators, values = np.full((len(table), max(map(len, found.values()))), np.nan), np.full(len(table), np.nan)
    for position, votes in found.items():
        annotators[position, : len(votes)], values[position] = votes, majority(votes)
    logger.info("Labels: those of %d rows from `localeval view`. On doubtful rows, agreement is lower.", len(found))
    return Labels("pass_fail", values, annotators, len(found) - int(np.isfinite(values).sum()))


def annotator_pairs(labels: Labels) -> tuple[Array, Array, Array]:
    """Every two labels of one row, and the row."""
    annotators = labels.annotators
    counts = Counter(int(count) for count in np.isfinite(annotators).sum(1) if count > 1)
    if counts[2] and counts[3] and annotators.shape[1] == 3:
        third = np.isfinite(annotators).all(1)
        if (annotators[third, 0] != annotators[third, 1]).mean() > 0.9:  # Asked only to break ties: no fair sample.
            annotators = annotators[:, :2]
    found = [
        (annotators[rows, first], annotators[rows, second], rows)
        for first in range(annotators.shape[1])
        for second in range(first + 1, annotators.shape[1])
        for rows in [np.flatnonzero(np.isfinite(annotators[:, [first, second]]).all(1))]
    ]
    one, other, rows = (np.concatenate([pair[part] for pair in found] or [np.empty(0, int)]) for part in range(3))
    return one, other, rows


def _read_column(table: Table, column: str, words: list[str]) -> tuple[Array, bool]:
    """The labels, and whether they came as lists. Appends to `words` the first cell that spells out pass or fail."""
    labels = np.full((len(table), 1), np.nan)
    listed = False
    for position, (record, cell) in enumerate(table.cells(column)):
        items = as_marks(cell)
        listed = listed or items is not None
        try:
            if items and len(items) > _MOST_ANNOTATORS:
                raise BadCell(f"holds {len(items)} labels, past the limit of {_MOST_ANNOTATORS}; keep fewer")
            found = [read_mark(item, table.pair) for item in ([cell] if items is None else items)]
        except BadCell as error:
            raise bad_cell(record, column, error) from None
        if len(found) > labels.shape[1]:
            labels = np.pad(labels, ((0, 0), (0, len(found) - labels.shape[1])), constant_values=np.nan)
        labels[position, : len(found)] = [np.nan if label is None else label for label in found]
        if not words and any(isinstance(label, bool) for label in found):
            words.append(f"{record.place}: {column}")
    return labels, listed
