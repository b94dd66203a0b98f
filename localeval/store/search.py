"""Finds, orders and counts a run's rows inside the store. The answers are arrays of positions."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from localeval.core.run import Run
from localeval.core.serialization import to_json
from localeval.store.runs import NUMBER, Store

Positions = NDArray[np.int64]

_SCORES = f"FROM scores WHERE run = {NUMBER} AND metric = ?"
_KEY = re.compile(r'"\w{1,60}": ')
_SLACK = 1e-9  # So that a score on the edge of a bin is not put below it by rounding.
_MOST_DOUBTFUL = 10_000


class RowSearch(Store):
    def every(self, run: Run) -> Positions:
        if run.summary:
            return np.arange(run.summary["rows"])
        return self._positions(f"SELECT position FROM rows WHERE run = {NUMBER} ORDER BY position", run.id)

    def with_status(self, run: Run, metric: str, status: str) -> Positions:
        """From the lowest score up."""
        query = f"SELECT position {_SCORES} AND status = ? ORDER BY value, position"
        return self._positions(query, run.id, metric, status)

    def worse_than(self, run: Run, metric: str, limit: float) -> Positions:
        worse = "<" if run.metrics[metric].higher_is_better else ">"
        return self._positions(
            f"SELECT position {_SCORES} AND status = 'scored' AND value {worse} ?", run.id, metric, limit
        )

    def with_diagnosis(self, run: Run, cause: str) -> Positions:
        return self._positions(f"SELECT position FROM rows WHERE run = {NUMBER} AND diagnosis = ?", run.id, cause)

    def with_error(self, run: Run) -> Positions:
        """An experiment's calls that raised."""
        query = f"SELECT position FROM rows WHERE run = {NUMBER} AND json_extract(input, '$.error') IS NOT NULL"
        return self._positions(query, run.id)

    def holding_words(self, run: Run, words: Sequence[str]) -> Positions:
        """The rows whose input has all of the words, anywhere but in a column's name, and in any letter case."""
        first = self._database.execute(f"SELECT input FROM rows WHERE run = {NUMBER} LIMIT 20", (run.id,))
        keys = {f"{to_json(name)}: " for name in run.columns}.union(*(_KEY.findall(text) for (text,) in first))
        tests, values = [], []
        for word in (to_json(one)[1:-1] for one in words):
            names = sorted(key for key in keys if word.lower() in key.lower())[:20]
            names += [f"\\{word[0].lower()}"] * (word[0] in "nrtNRT")  # The n of a line break begins no word.
            text = "replace(" * len(names) + "input" + ", ?, ' ')" * len(names)
            if word.isascii():
                tests.append(f"{text} LIKE ? ESCAPE '!'")
                values += [*names, "%" + re.sub("[!%_]", r"!\g<0>", word) + "%"]
            else:  # LIKE knows the capitals of ASCII alone.
                patterns = _globs(word)
                tests.append(f"({' OR '.join([f'{text} GLOB ?'] * len(patterns))})")
                values += [value for pattern in patterns for value in (*names, pattern)]
        query = f"SELECT position FROM rows WHERE run = {NUMBER} AND {' AND '.join(tests)}"
        return self._positions(query, run.id, *values)

    def most_doubtful(self, run: Run, metric: str) -> Positions:
        """By the probability of a pass where there is one, and otherwise by the score within its range."""
        low, high = run.metrics[metric].bounds or self.extent(run, metric) or (0, 1)
        doubt = "abs(coalesce(json_extract(details, '$.probability'), (value - ?) / ?) - 0.5)"
        query = f"SELECT position {_SCORES} AND status = 'scored' ORDER BY {doubt}, position LIMIT ?"
        return self._positions(query, run.id, metric, low, float(high - low) or 1.0, _MOST_DOUBTFUL)

    def extent(self, run: Run, metric: str) -> tuple[float, float] | None:
        query = f"SELECT {{}}(value) {_SCORES} AND status = 'scored'"
        low, high = (
            self._database.execute(query.format(end), (run.id, metric)).fetchone()[0] for end in ("min", "max")
        )
        return None if low is None else (low, high)

    def histogram(self, run: Run, metric: str, edges: Sequence[float]) -> list[int]:
        """A bin holds its lower edge, and the last one its upper edge too."""
        cuts = [-np.inf, *(edge - _SLACK * (edges[-1] - edges[0]) for edge in edges[1:-1]), np.inf]
        query = f"SELECT count(*) {_SCORES} AND status = 'scored' AND value >= ? AND value < ?"
        return [self._database.execute(query, (run.id, metric, *ends)).fetchone()[0] for ends in pairwise(cuts)]

    def _positions(self, query: str, *values: Any) -> Positions:
        """As one text, since fetching a million rows takes several times as long."""
        [text] = self._database.execute(f"SELECT group_concat(position) FROM ({query})", values).fetchone()
        return np.fromstring(text or "", np.int64, sep=",")


def _globs(word: str) -> list[str]:
    """One for each case of the first letter, since SQLite is slow to find a pattern that starts with a set."""
    first, *rest = ({one for one in (letter, letter.lower(), letter.upper()) if len(one) == 1} for letter in word)
    return [f"*{''.join(map(_any_of, [{start}, *rest]))}*" for start in first]


def _any_of(characters: set[str]) -> str:
    joined = "".join(characters)
    return f"[{joined}]" if len(joined) > 1 or joined in "*?[" else joined
