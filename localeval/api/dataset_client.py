"""The client's calls on datasets and examples."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path
from typing import Literal, TypeAlias, TypedDict
from uuid import UUID

from localeval.core.errors import InputError
from localeval.store.datasets import Dataset, Datasets, Example
from localeval.utils.paths import home_path
from localeval.utils.protocols import Data
from localeval.workflows.experiments import examples as exchange
from localeval.workflows.experiments.service_options import ignore_service_options
from localeval.workflows.experiments.values import restored

ExampleLike: TypeAlias = Example | Mapping[str, object]


class CreatedExamples(TypedDict):
    example_ids: list[str]
    count: int


class DatasetClient:
    def create_dataset(
        self, dataset_name: str, *, description: str | None = None, **langsmith_options: object
    ) -> Dataset:
        """Create a dataset, or return the one that has this name.

        Args:
            dataset_name: Its name.
            description: What it holds. It replaces an earlier description.
            **langsmith_options: LangSmith's other options, such as `data_type`. They are ignored.

        Returns:
            The dataset.

        Raises:
            InputError: If the name is blank.
            TypeError: If a keyword is not one of LangSmith's.

        Example:
            >>> from localeval import Client
            >>> Client().create_dataset("empty").example_count
            0
        """
        ignore_service_options("create_dataset", langsmith_options, "description")
        return exchange.create_dataset(dataset_name, description)

    def has_dataset(self, *, dataset_name: str | None = None, dataset_id: str | UUID | None = None) -> bool:
        """Check whether a dataset exists.

        Args:
            dataset_name: Its name.
            dataset_id: Its id, instead of the name.

        Returns:
            True if it exists.

        Raises:
            InputError: If neither argument is given.

        Example:
            >>> from localeval import Client
            >>> Client().has_dataset(dataset_name="unknown")
            False
        """
        with Datasets(home_path()) as store:
            return store.get(_id_or_name(dataset_name, dataset_id)) is not None

    def read_dataset(self, *, dataset_name: str | None = None, dataset_id: str | UUID | None = None) -> Dataset:
        """Look up a dataset.

        Args:
            dataset_name: Its name.
            dataset_id: Its id, instead of the name.

        Returns:
            The dataset at its latest version.

        Raises:
            InputError: If there is no such dataset.

        Example:
            >>> from localeval import Client
            >>> dataset = Client().create_dataset("rivers", description="Long ones")
            >>> Client().read_dataset(dataset_id=dataset.id).description
            'Long ones'
        """
        with Datasets(home_path()) as store:
            return store.find(_id_or_name(dataset_name, dataset_id))

    def list_datasets(
        self,
        *,
        dataset_name: str | None = None,
        dataset_name_contains: str = "",
        dataset_ids: Iterable[str | UUID] | None = None,
        limit: int | None = None,
    ) -> Iterator[Dataset]:
        """List the datasets in order of name.

        Args:
            dataset_name: Keep only the one with this name.
            dataset_name_contains: Keep those whose name contains this text, in any case.
            dataset_ids: Keep those with these ids.
            limit: The most to return.

        Returns:
            An iterator over the datasets.

        Example:
            >>> from localeval import Client
            >>> _ = Client().create_dataset("lakes")
            >>> [dataset.name for dataset in Client().list_datasets(dataset_name_contains="lake")]
            ['lakes']
        """
        ids, part = _as_ids(dataset_ids), (dataset_name_contains or "").casefold()
        with Datasets(home_path()) as store:
            found = [one for one in store.all() if dataset_name in (None, one.name) and part in one.name.casefold()]
        return iter([one for one in found if ids is None or one.id in ids][:limit])

    def delete_dataset(self, *, dataset_name: str | None = None, dataset_id: str | UUID | None = None) -> None:
        """Delete a dataset with all its versions. Runs keep their own copies of its examples.

        Args:
            dataset_name: Its name.
            dataset_id: Its id, instead of the name.

        Raises:
            InputError: If there is no such dataset.

        Example:
            >>> from localeval import Client
            >>> Client().delete_dataset(dataset_id=Client().create_dataset("draft").id)
        """
        with Datasets(home_path()) as store:
            store.delete(store.find(_id_or_name(dataset_name, dataset_id)))

    def create_examples(
        self,
        *,
        dataset_name: str | None = None,
        dataset_id: str | UUID | None = None,
        examples: Iterable[ExampleLike] | None = None,
        inputs: Iterable[Mapping[str, object]] = (),
        outputs: Iterable[Mapping[str, object] | None] = (),
        metadata: Iterable[Mapping[str, object] | None] = (),
        ids: Iterable[str | UUID | None] = (),
        **langsmith_options: object,
    ) -> CreatedExamples:
        """Add examples as a new version. One replaces an earlier one with its id, or with its inputs and metadata.

        Args:
            dataset_name: The dataset's name.
            dataset_id: Its id, instead of the name.
            examples: Dicts with `inputs`, and optionally `outputs`, `metadata`, `split` and `id`.
            inputs: Each example's inputs, instead of `examples`.
            outputs: The reference outputs, in the order of `inputs`.
            metadata: The metadata, in the order of `inputs`.
            ids: The ids, in the order of `inputs`.
            **langsmith_options: LangSmith's options for uploads, such as `max_concurrency`. They are ignored.

        Returns:
            A dict with the `example_ids` and their `count`.

        Raises:
            InputError: If there is no such dataset, an example is malformed or an id repeats. Nothing is added.
            TypeError: If a keyword is unknown.

        Example:
            >>> from localeval import Client
            >>> dataset = Client().create_dataset("sums")
            >>> examples = [{"inputs": {"question": "2 + 2?"}, "outputs": {"answer": "4"}}]
            >>> Client().create_examples(dataset_id=dataset.id, examples=examples)["count"]
            1
        """
        ignore_service_options("create_examples", langsmith_options, "examples", "inputs", "outputs", "metadata", "ids")
        if examples is None:
            parts = zip_longest(inputs, outputs or (), metadata or (), ids or ())
            examples = [dict(zip(("inputs", "outputs", "metadata", "id"), one, strict=True)) for one in parts]
        made = exchange.as_examples(examples)
        exchange.add_examples(_id_or_name(dataset_name, dataset_id), made)
        return {"example_ids": [example.id for example in made], "count": len(made)}

    def create_example(
        self,
        inputs: Mapping[str, object],
        dataset_id: str | UUID | None = None,
        dataset_name: str | None = None,
        *,
        outputs: Mapping[str, object] | None = None,
        metadata: Mapping[str, object] | None = None,
        split: str | Sequence[str] | None = None,
        example_id: str | UUID | None = None,
        **langsmith_options: object,
    ) -> Example:
        """Add one example, as `create_examples` does.

        Args:
            inputs: What the app is given.
            dataset_id: The dataset's id.
            dataset_name: Its name, instead of the id.
            outputs: The reference outputs.
            metadata: Anything else to keep with it.
            split: The split or splits that it belongs to.
            example_id: Its id. The default is derived from the inputs and metadata.
            **langsmith_options: LangSmith's `created_at` and `source_run_id`. They are ignored.

        Returns:
            The example.

        Raises:
            InputError: If there is no such dataset, or the example is malformed.
            TypeError: If a keyword is unknown.

        Example:
            >>> from localeval import Client
            >>> dataset = Client().create_dataset("products")
            >>> Client().create_example({"question": "3 * 3?"}, dataset.id, outputs={"answer": "9"}).outputs
            {'answer': '9'}
        """
        ignore_service_options("create_example", langsmith_options, "outputs", "metadata", "split", "example_id")
        given = {"inputs": inputs, "outputs": outputs, "metadata": metadata, "split": split, "id": example_id}
        [example] = exchange.as_examples([given])
        return replace(example, dataset_id=exchange.add_examples(_id_or_name(dataset_name, dataset_id), [example]).id)

    def list_examples(
        self,
        dataset_id: str | UUID | None = None,
        dataset_name: str | None = None,
        *,
        example_ids: Iterable[str | UUID] | None = None,
        as_of: int | Literal["latest"] | None = None,
        offset: int = 0,
        limit: int | None = None,
        metadata: Mapping[str, object] | None = None,
        splits: Collection[str] | None = None,
        **langsmith_options: object,
    ) -> Iterator[Example]:
        """List a dataset's examples in the order in which they were added.

        Args:
            dataset_id: The dataset's id.
            dataset_name: Its name, instead of the id.
            example_ids: Keep those with these ids.
            as_of: A version number. The default is the latest.
            offset: How many of the matching examples to skip.
            limit: The most to return.
            metadata: Keep those whose metadata has these values.
            splits: Keep those in any of these splits. An example with none is in "base".
            **langsmith_options: LangSmith's options for downloads, such as `inline_s3_urls`. They are ignored.

        Returns:
            An iterator over the examples.

        Raises:
            InputError: If there is no such dataset or version.
            TypeError: If a keyword is unknown.

        Example:
            >>> from localeval import Client
            >>> dataset = Client().import_dataset([{"question": "Who?"}, {"question": "Why?"}], "questions")
            >>> [example.inputs for example in Client().list_examples(dataset.id, limit=1)]
            [{'question': 'Who?'}]
        """
        ignore_service_options("list_examples", langsmith_options, "example_ids", "as_of", "offset", "limit", "splits")
        ids, wanted_splits = _as_ids(example_ids), _as_ids(splits)
        with Datasets(home_path()) as store:
            dataset = store.find(_id_or_name(dataset_name, dataset_id))
            found = [
                one
                for one in store.examples(dataset, None if as_of == "latest" else as_of)
                if (ids is None or one.id in ids)
                and all(one.metadata.get(key) == value for key, value in (metadata or {}).items())
                and (not wanted_splits or wanted_splits.intersection(one.metadata.get("dataset_split", ["base"])))
            ][offset:][:limit]
        return (replace(one, inputs=restored(one.inputs), outputs=restored(one.outputs)) for one in found)

    def delete_examples(self, example_ids: Iterable[str | UUID], *, dataset_name: str | None = None) -> None:
        """Remove examples from the dataset that has them. Its earlier versions keep them.

        Args:
            example_ids: Their ids.
            dataset_name: The dataset's name, which is needed only if several datasets have such ids.

        Raises:
            InputError: If the dataset is unknown or ambiguous.

        Example:
            >>> from localeval import Client
            >>> example = Client().create_example({"question": "Old?"}, Client().create_dataset("stale").id)
            >>> Client().delete_examples([example.id])
            >>> Client().read_dataset(dataset_name="stale").example_count
            0
        """
        ids = list(_as_ids(example_ids) or ())
        with Datasets(home_path()) as store:
            found = [store.find(dataset_name)] if dataset_name else store.containing(ids)
            if len(found) > 1:
                raise InputError(f"{found[0].name} and {found[1].name} both have such an example. Give dataset_name=.")
            for dataset in found:
                store.change(dataset, drop=ids)

    def import_dataset(
        self,
        data: Data,
        dataset_name: str,
        *,
        input_keys: Sequence[str] = (),
        output_keys: Sequence[str] = (),
        split: str | None = None,
        encoding: str | None = None,
    ) -> Dataset:
        """Add rows to a dataset, which is created if need be. Columns that are not used become metadata.

        Args:
            data: A file, a folder, a frame, a Hugging Face dataset or a list of dicts, as `evaluate` takes them.
            dataset_name: The dataset's name.
            input_keys: The columns for the app. The default is the question.
            output_keys: The columns of reference outputs. The default is the reference.
            split: A dataset's split, or a workbook's sheet.
            encoding: A text file's encoding, if it is not detected.

        Returns:
            The dataset at its new version.

        Raises:
            InputError: If a row cannot be read or a column is missing. Nothing is imported.

        Example:
            >>> from localeval import Client
            >>> Client().import_dataset([{"question": "Who?", "answer": "Ada"}], "people").example_count
            1
        """
        return exchange.import_dataset(data, dataset_name, input_keys, output_keys, split=split, encoding=encoding)

    def export_dataset(self, dataset_name: str, path: str | os.PathLike[str], *, as_of: int | None = None) -> None:
        """Write a dataset's examples to a file that `import_dataset` reads back.

        Args:
            dataset_name: The dataset's name.
            path: The file to write or replace. Its suffix chooses the format.
            as_of: A version number. The default is the latest.

        Raises:
            InputError: If there is no such dataset or version, or if a dataset was imported from that path.

        Example:
            >>> from localeval import Client
            >>> _ = Client().import_dataset([{"question": "Where?", "answer": "Oslo"}], "places")
            >>> Client().export_dataset("places", "places.jsonl")
        """
        exchange.export_dataset(dataset_name, Path(path), as_of)


def _id_or_name(name: str | None, dataset_id: str | UUID | None) -> str:
    if name is None and dataset_id is None:
        raise InputError("Say which dataset, with dataset_name= or dataset_id=.")
    return str(name if dataset_id is None else dataset_id)


def _as_ids(given: Iterable[str | UUID] | None) -> set[str] | None:
    """A lone string is one id, and not a list of letters."""
    return None if given is None else {given} if isinstance(given, str) else set(map(str, given))
