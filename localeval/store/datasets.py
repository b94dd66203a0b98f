"""Datasets of examples. Every change makes a version, and every version stays readable."""

import json
import uuid
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from localeval.core.errors import InputError, did_you_mean
from localeval.core.serialization import to_json
from localeval.store.database import StoreFile, timestamp
from localeval.utils.sqlite import transaction

_DATASET = "SELECT id, name, description, created, version, size FROM datasets"


@dataclass(frozen=True)
class Dataset:
    id: str
    name: str
    description: str | None
    created_at: str
    version: int
    example_count: int


@dataclass
class Example:
    id: str
    inputs: dict[str, Any]
    outputs: dict[str, Any] | None = None
    metadata: dict[str, Any] = field(default_factory=dict)
    dataset_id: str | None = None
    dataset_version: int | None = None


class Datasets(StoreFile):
    def all(self) -> list[Dataset]:
        return [Dataset(*row) for row in self._database.execute(f"{_DATASET} ORDER BY name")]

    def get(self, id_or_name: str) -> Dataset | None:
        query = f"{_DATASET} WHERE ?1 IN (id, name) ORDER BY id = ?1 DESC"
        found = self._database.execute(query, (id_or_name,)).fetchone()
        return Dataset(*found) if found else None

    def find(self, id_or_name: str) -> Dataset:
        if dataset := self.get(id_or_name):
            return dataset
        hint = did_you_mean(id_or_name, (one.name for one in self.all()))
        raise InputError(f"There is no dataset {id_or_name} in {self.home}.{hint} See `localeval datasets`.")

    def holders(self, example_ids: list[str]) -> list[Dataset]:
        held = "SELECT dataset FROM examples WHERE removed IS NULL AND id IN (SELECT value FROM json_each(?))"
        return [
            Dataset(*row) for row in self._database.execute(f"{_DATASET} WHERE id IN ({held})", [to_json(example_ids)])
        ]

    def create(self, name: str, description: str | None) -> Dataset:
        with transaction(self._database):
            self._database.execute(
                "INSERT INTO datasets VALUES (?, ?, ?, ?, 0, 0) "
                "ON CONFLICT (name) DO UPDATE SET description = coalesce(excluded.description, description)",
                (str(uuid.uuid4()), name, description, timestamp()),
            )
        return self.find(name)

    def change(self, dataset: Dataset, put: Iterable[Example] = (), drop: Iterable[str] = ()) -> int:
        """Adds examples, or replaces those with the same id, and says how many it replaced. No change, no version."""
        execute = self._database.execute
        current = "dataset = ? AND id = ? AND removed IS NULL"
        replaced = grown = 0
        with transaction(self._database):
            before = self._database.total_changes
            version = self.find(dataset.id).version + 1
            [end] = execute(
                "SELECT coalesce(max(position) + 1, 0) FROM examples WHERE dataset = ?", (dataset.id,)
            ).fetchone()
            retire = f"UPDATE examples SET removed = {version} WHERE {current}"
            for place, example in enumerate(put, end):
                key = (dataset.id, example.id)
                content = to_json([example.inputs, example.outputs, example.metadata])
                old = execute(f"SELECT position, content FROM examples WHERE {current}", key).fetchone()
                if not old or json.loads(old[1]) != json.loads(content):
                    grown += not old
                    replaced += execute(retire, key).rowcount
                    execute(
                        "INSERT INTO examples VALUES (?, ?, ?, ?, NULL, ?)",
                        (*key, old[0] if old else place, version, content),
                    )
            for example_id in drop:
                grown -= execute(retire, (dataset.id, example_id)).rowcount
            if self._database.total_changes > before:
                execute("UPDATE datasets SET version = ?, size = size + ? WHERE id = ?", (version, grown, dataset.id))
        return replaced

    def examples(self, dataset: Dataset, version: int | str | None = None) -> Iterator[Example]:
        version = dataset.version if version is None else version
        if not isinstance(version, int) or not 0 <= version <= dataset.version:
            raise InputError(f"The dataset {dataset.name} has no version {version!r}. Its latest is {dataset.version}.")
        found = self._database.execute(
            "SELECT id, content FROM examples WHERE dataset = ?1 AND added <= ?2 AND coalesce(removed > ?2, 1) "
            "ORDER BY position",
            (dataset.id, version),
        )
        for example_id, content in found:
            inputs, outputs, metadata = json.loads(content)
            yield Example(example_id, inputs, outputs, metadata, dataset.id, version)

    def delete(self, dataset: Dataset) -> None:
        with transaction(self._database):
            self._database.execute("DELETE FROM examples WHERE dataset = ?", (dataset.id,))
            self._database.execute("DELETE FROM datasets WHERE id = ?", (dataset.id,))
        self.wipe()
