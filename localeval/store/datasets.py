"""Datasets of examples. Every change makes a version, and every version stays readable."""

import json
import uuid
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from localeval.core.errors import InputError, check_format, did_you_mean
from localeval.core.serialization import to_json
from localeval.store.database import StoreFile, timestamp
from localeval.utils.sqlite import Damaged, transaction

_DATASET = "SELECT id, name, description, created, version, size FROM datasets"
_SOURCES_FORMAT = 1


@dataclass(frozen=True)
class Dataset:
    """A named set of examples at one version. Every change makes a new version.

    Attributes:
        id: Its UUID.
        name: Its name.
        description: What it holds, if that was given.
        created_at: When it was created, in ISO 8601 and UTC.
        version: 0 when it is new, and one more after each change.
        example_count: How many examples it has.

    Example:
        >>> from localeval import Client
        >>> dataset = Client().import_dataset([{"question": "When?"}], "dates")
        >>> dataset.name, dataset.version, dataset.example_count
        ('dates', 1, 1)
    """

    id: str
    name: str
    description: str | None
    created_at: str
    version: int
    example_count: int


@dataclass
class Example:
    """One test case: what the app is given, and what it should return.

    Attributes:
        id: The id that it was given, or else a UUID derived from its inputs and metadata.
        inputs: What the app is given.
        outputs: The reference outputs, if there are any.
        metadata: Anything else that is kept with it. Its splits are under "dataset_split".
        dataset_id: The id of its dataset, if it came from one.
        dataset_version: The version that it was listed from.

    Example:
        >>> from localeval import Client
        >>> dataset = Client().import_dataset([{"question": "Who?", "answer": "Ada", "topic": "history"}], "names")
        >>> [example] = Client().list_examples(dataset.id)
        >>> example.inputs, example.outputs, example.metadata
        ({'question': 'Who?'}, {'answer': 'Ada'}, {'topic': 'history'})
    """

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

    def containing(self, example_ids: list[str]) -> list[Dataset]:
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

    def change(
        self, dataset: Dataset, put: Iterable[Example] = (), drop: Iterable[str] = (), exact: bool = False
    ) -> int:
        """Adds examples or replaces those of the same id, as a new version. Returns how many it replaced.

        With `exact`, it refuses if the dataset has changed since it was read.
        """
        execute = self._database.execute
        current = "dataset = ? AND id = ? AND removed IS NULL"
        replaced = growth = 0
        with transaction(self._database):
            before = self._database.total_changes
            version = self.find(dataset.id).version + 1
            if exact and version != dataset.version + 1:
                raise InputError(f"{dataset.name} is now at version {version - 1}. Reload the page, and try again.")
            [end] = execute(
                "SELECT coalesce(max(position) + 1, 0) FROM examples WHERE dataset = ?", (dataset.id,)
            ).fetchone()
            remove = f"UPDATE examples SET removed = {version} WHERE {current}"
            for position, example in enumerate(put, end):
                key = (dataset.id, example.id)
                content = to_json([example.inputs, example.outputs, example.metadata])
                old = execute(f"SELECT position, content FROM examples WHERE {current}", key).fetchone()
                if not old or json.loads(old[1]) != json.loads(content):
                    growth += not old
                    replaced += execute(remove, key).rowcount
                    execute(
                        "INSERT INTO examples VALUES (?, ?, ?, ?, NULL, ?)",
                        (*key, old[0] if old else position, version, content),
                    )
            for example_id in drop:
                growth -= execute(remove, (dataset.id, example_id)).rowcount
            if self._database.total_changes > before:
                execute("UPDATE datasets SET version = ?, size = size + ? WHERE id = ?", (version, growth, dataset.id))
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

    def ids_ever(self, dataset: Dataset) -> set[str]:
        """Of the examples in any of its versions."""
        return {one for (one,) in self._database.execute("SELECT id FROM examples WHERE dataset = ?", (dataset.id,))}

    def versions(self, dataset: Dataset) -> list[dict[str, int]]:
        """What each version changed, oldest first."""
        spans = self._database.execute("SELECT id, added, removed FROM examples WHERE dataset = ?", (dataset.id,))
        put, taken = ([set[str]() for _ in range(dataset.version + 1)] for _ in range(2))
        for example_id, added, removed in spans:
            put[added].add(example_id)
            taken[removed or 0].add(example_id)
        found, size = [], 0
        for version in range(1, dataset.version + 1):
            new, old = put[version], taken[version]
            size += len(new) - len(old)
            counts = {"added": len(new - old), "changed": len(new & old), "removed": len(old - new)}
            found.append({"version": version, "examples": size, **counts})
        return found

    def delete(self, dataset: Dataset) -> None:
        with transaction(self._database):
            self._database.execute("DELETE FROM examples WHERE dataset = ?", (dataset.id,))
            self._database.execute("DELETE FROM datasets WHERE id = ?", (dataset.id,))
        self._sources_file(dataset).unlink(missing_ok=True)
        self.wipe()

    def add_sources(self, dataset: Dataset, paths: Iterable[Path]) -> None:
        """Records the files of an import. They are kept outside the database, whose format stays the same."""
        if new := sorted({path.resolve() for path in paths} - set(self._sources(dataset))):
            file = self._sources_file(dataset)
            file.parent.mkdir(0o700, exist_ok=True)
            with file.open("a", encoding="ascii") as lines:
                lines.write(json.dumps({"format": _SOURCES_FORMAT, "paths": list(map(str, new))}) + "\n")

    def sources(self) -> list[Path]:
        """The files that any dataset was imported from."""
        return [path for dataset in self.all() for path in self._sources(dataset)]

    def _sources(self, dataset: Dataset) -> Iterator[Path]:
        file = self._sources_file(dataset)
        for line in file.read_bytes().splitlines() if file.exists() else ():
            try:
                entry = json.loads(line)
            except ValueError as error:
                raise Damaged(file, error) from None
            check_format(file, entry["format"], _SOURCES_FORMAT)
            yield from map(Path, entry["paths"])

    def _sources_file(self, dataset: Dataset) -> Path:
        return self.home / "imports" / f"{dataset.id}.jsonl"
