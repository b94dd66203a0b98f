"""The client's calls on datasets and examples."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path
from typing import Any

from localeval.core.errors import InputError
from localeval.store.datasets import Dataset, Datasets, Example
from localeval.utils.paths import home_path
from localeval.workflows.experiments import examples as exchange
from localeval.workflows.experiments.service_options import ignore_service_options
from localeval.workflows.experiments.values import restored


class DatasetCalls:
    def create_dataset(self, dataset_name: str, *, description: str | None = None, **for_a_service: Any) -> Dataset:
        """A new dataset, or the one that has this name."""
        ignore_service_options("create_dataset", for_a_service, "description")
        return exchange.create_dataset(dataset_name, description)

    def has_dataset(self, *, dataset_name: str | None = None, dataset_id: Any = None) -> bool:
        with Datasets(home_path()) as store:
            return store.get(_one(dataset_name, dataset_id)) is not None

    def read_dataset(self, *, dataset_name: str | None = None, dataset_id: Any = None) -> Dataset:
        with Datasets(home_path()) as store:
            return store.find(_one(dataset_name, dataset_id))

    def list_datasets(self, *, dataset_name: str | None = None) -> Iterator[Dataset]:
        with Datasets(home_path()) as store:
            return iter([dataset for dataset in store.all() if dataset_name in (None, dataset.name)])

    def delete_dataset(self, *, dataset_name: str | None = None, dataset_id: Any = None) -> None:
        """Runs keep their own copies of its examples."""
        with Datasets(home_path()) as store:
            store.delete(store.find(_one(dataset_name, dataset_id)))

    def create_examples(
        self,
        *,
        dataset_name: str | None = None,
        dataset_id: Any = None,
        examples: Iterable[Any] | None = None,
        inputs: Iterable[Mapping[str, Any]] = (),
        outputs: Iterable[Mapping[str, Any] | None] = (),
        metadata: Iterable[Mapping[str, Any] | None] = (),
        ids: Iterable[Any] = (),
    ) -> dict[str, Any]:
        """Adds examples. One with the id of an earlier one, or its inputs and metadata, takes its place."""
        if examples is None:
            parts = zip_longest(inputs, outputs or (), metadata or (), ids or ())
            examples = [dict(zip(("inputs", "outputs", "metadata", "id"), one, strict=True)) for one in parts]
        made = exchange.as_examples(examples)
        exchange.add_examples(_one(dataset_name, dataset_id), made)
        return {"example_ids": [example.id for example in made], "count": len(made)}

    def create_example(
        self,
        inputs: Mapping[str, Any],
        dataset_id: Any = None,
        dataset_name: str | None = None,
        *,
        outputs: Mapping[str, Any] | None = None,
        metadata: Mapping[str, Any] | None = None,
        example_id: Any = None,
    ) -> Example:
        [example] = exchange.as_examples(
            [{"inputs": inputs, "outputs": outputs, "metadata": metadata, "id": example_id}]
        )
        return replace(example, dataset_id=exchange.add_examples(_one(dataset_name, dataset_id), [example]).id)

    def list_examples(
        self,
        dataset_id: Any = None,
        dataset_name: str | None = None,
        *,
        as_of: int | str | None = None,
        limit: int | None = None,
        metadata: Mapping[str, Any] | None = None,
        splits: Collection[str] | None = None,
    ) -> Iterator[Example]:
        """`as_of` is a version number. `metadata` and `splits` keep those that match."""
        with Datasets(home_path()) as store:
            found = list(
                store.examples(store.find(_one(dataset_name, dataset_id)), None if as_of == "latest" else as_of)
            )
        found = [one for one in found if all(one.metadata.get(key) == value for key, value in (metadata or {}).items())]
        found = [one for one in found if not splits or set(splits) & set(one.metadata.get("dataset_split", ["base"]))]
        return (replace(one, inputs=restored(one.inputs), outputs=restored(one.outputs)) for one in found[:limit])

    def delete_examples(self, example_ids: Iterable[Any], *, dataset_name: str | None = None) -> None:
        """From the dataset that has them. Earlier versions keep them."""
        ids = list(map(str, example_ids))
        with Datasets(home_path()) as store:
            holders = [store.find(dataset_name)] if dataset_name else store.holders(ids)
            if len(holders) > 1:
                raise InputError(
                    f"{holders[0].name} and {holders[1].name} both have such an example. Give dataset_name=."
                )
            for dataset in holders:
                store.change(dataset, drop=ids)

    def import_dataset(
        self,
        data: Any,
        dataset_name: str,
        *,
        input_keys: Sequence[str] = (),
        output_keys: Sequence[str] = (),
        split: str | None = None,
        encoding: str | None = None,
    ) -> Dataset:
        """Adds the rows of anything that `evaluate` can read."""
        return exchange.import_dataset(data, dataset_name, input_keys, output_keys, split=split, encoding=encoding)

    def export_dataset(self, dataset_name: str, path: str | os.PathLike[str], *, as_of: int | None = None) -> None:
        exchange.export_dataset(dataset_name, Path(path), as_of)


def _one(name: str | None, dataset_id: Any) -> str:
    if name is None and dataset_id is None:
        raise InputError("Say which dataset, with dataset_name= or dataset_id=.")
    return str(name if dataset_id is None else dataset_id)
