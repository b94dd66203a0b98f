"""People's labels. They belong to a row's text, and so outlive the run in which they were given."""

from collections.abc import Collection, Iterable
from dataclasses import astuple, dataclass, field
from typing import Literal, TypeAlias

from localeval.core.serialization import to_json
from localeval.store.database import StoreFile, timestamp
from localeval.utils.sqlite import transaction

Drawn: TypeAlias = Literal["random", "doubtful", "chosen"]

_ONE = "row_key = ? AND metric = ? AND statement = ? AND labeller = ?"
_AMONG = "IN (SELECT value FROM json_each(?))"


@dataclass(frozen=True)
class Label:
    row_key: str
    metric: str
    statement: str  # Empty for a label of the whole row.
    labeller: str
    passed: int | None  # 1, 0, or None if the labeller could not tell.
    note: str
    drawn: Drawn
    run: str
    position: int
    created: str = field(default_factory=timestamp)


class LabelStore(StoreFile):
    def put(self, label: Label) -> None:
        """It replaces the same person's earlier one."""
        with transaction(self._database):
            self._database.execute(
                "INSERT OR REPLACE INTO labels VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", astuple(label)
            )

    def remove(self, row_key: str, metric: str, statement: str, labeller: str) -> None:
        with transaction(self._database):
            self._database.execute(f"DELETE FROM labels WHERE {_ONE}", (row_key, metric, statement, labeller))

    def find(self, metrics: Collection[str] | None = None, row_keys: Collection[str] | None = None) -> list[Label]:
        """Oldest first."""
        given = {name: to_json([*one]) for name, one in (("metric", metrics), ("row_key", row_keys)) if one is not None}
        where = " AND ".join(["1", *(f"{name} {_AMONG}" for name in given)])
        found = self._database.execute(f"SELECT * FROM labels WHERE {where} ORDER BY created, rowid", [*given.values()])
        return [Label(*row) for row in found]

    def rename(self, old: str, new: str) -> None:
        with transaction(self._database):
            self._database.execute("UPDATE OR REPLACE labels SET labeller = ? WHERE labeller = ?", (new, old))

    def erase_of_deleted_runs(self) -> int:
        with transaction(self._database):
            return self._database.execute("DELETE FROM labels WHERE run NOT IN (SELECT id FROM runs)").rowcount

    def erase(self, row_keys: Iterable[str]) -> None:
        with transaction(self._database):
            self._database.executemany("DELETE FROM labels WHERE row_key = ?", ((key,) for key in row_keys))
