"""Samples and lists of them, with the conversions that Ragas programs use."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypeAlias, overload

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from localeval.api.messages import MultiTurnSample
from localeval.core.errors import InputError
from localeval.core.serialization import to_json
from localeval.data.cells import BadCell, as_structure, as_text, as_texts
from localeval.data.fields import is_known_column
from localeval.data.messages import holds_messages
from localeval.data.readers.sources import open_source
from localeval.data.records import ReadOptions, Record
from localeval.data.writers.output import write_document
from localeval.data.writers.text import csv_cell
from localeval.utils.protocols import Data

if TYPE_CHECKING:
    import datasets
    import pandas as pd


class SingleTurnSample(BaseModel):
    """One row to score. Any other field is kept as a column and comes back with the scores.

    A field whose name looks like a misspelling of one that was left out gives a warning.

    Args:
        id: What identifies the row across runs.
        user_input: The question.
        retrieved_contexts: The passages that the system retrieved, best first.
        reference_contexts: The passages that it should have retrieved.
        response: The system's answer.
        reference: The right answer.
        references: Several right answers, of which the best match counts.

    Raises:
        pydantic.ValidationError: If a field has the wrong type, such as one string in place of a list.

    Example:
        >>> from localeval import SingleTurnSample
        >>> SingleTurnSample(response="Lima", reference="Lima", topic="capitals").topic
        'capitals'
    """

    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True)

    id: str | int | None = None
    user_input: str | None = None
    retrieved_contexts: list[str] | None = None
    reference_contexts: list[str] | None = None
    response: str | None = None
    reference: str | None = None
    references: list[str] | None = None

    @model_validator(mode="after")
    def _warn_of_misspellings(self) -> Self:
        unset = [name for name in type(self).model_fields if getattr(self, name) is None]
        for name in (name for name in self.model_extra or () if not is_known_column(name, ())):
            for close in get_close_matches(name, unset, n=1, cutoff=0.88):
                if not name.startswith(f"{close}_") and not name.endswith(("_id", "_ids")):
                    warnings.warn(f"{name} is kept as an extra column. Did you mean {close}?", stacklevel=3)
        return self

    def to_dict(self) -> dict[str, object]:
        """Convert the sample to a dict.

        Returns:
            The fields that have a value.

        Example:
            >>> from localeval import SingleTurnSample
            >>> SingleTurnSample(response="Lima").to_dict()
            {'response': 'Lima'}
        """
        return self.model_dump(exclude_none=True)


Sample: TypeAlias = SingleTurnSample | MultiTurnSample


class EvaluationDataset:
    """A list of samples in memory. `evaluate` also takes files, frames and Hugging Face datasets as they are.

    Args:
        samples: Samples, or dicts of their fields.
        name: A name for the dataset.

    Attributes:
        samples: The list of samples. Indexing, iteration and `len` work on the dataset too.
        name: Its name, or None.

    Raises:
        InputError: If a field of a dict has the wrong type.

    Example:
        >>> from localeval import EvaluationDataset
        >>> EvaluationDataset([{"response": "Lima", "reference": "Lima"}])
        EvaluationDataset(features=['response', 'reference'], len=1)
    """

    def __init__(self, samples: Iterable[Sample | Mapping[str, object]], name: str | None = None) -> None:
        self.samples = [
            sample if isinstance(sample, Sample) else _sample(Record(dict(sample), "row", number))
            for number, sample in enumerate(samples, 1)
        ]
        self.name = name

    @classmethod
    def from_list(cls, data: Data) -> Self:
        """Read samples into memory. `from_dict`, `from_pandas`, `from_hf_dataset` and `from_jsonl` are the same method.

        Args:
            data: A file, a folder, a frame, a Hugging Face dataset or a list of dicts, as `evaluate` takes them.

        Returns:
            A dataset with one sample for each row.

        Raises:
            InputError: If the data or one of its rows cannot be read.

        Example:
            >>> from localeval import EvaluationDataset
            >>> EvaluationDataset.from_list([{"response": "Lima"}])[0].response
            'Lima'
        """
        return cls(map(_sample, open_source(data, ReadOptions()).records))

    from_dict = from_pandas = from_hf_dataset = from_jsonl = from_list

    def to_list(self) -> list[dict[str, object]]:
        """Convert the samples to dicts.

        Returns:
            For each sample, the fields that have a value.

        Example:
            >>> from localeval import EvaluationDataset
            >>> EvaluationDataset([{"response": "Lima"}]).to_list()
            [{'response': 'Lima'}]
        """
        return [sample.to_dict() for sample in self.samples]

    def features(self) -> list[str]:
        """List the fields.

        Returns:
            The names of the fields that have a value in any sample.

        Example:
            >>> from localeval import EvaluationDataset
            >>> EvaluationDataset([{"response": "Lima"}]).features()
            ['response']
        """
        return list(dict.fromkeys(name for row in self.to_list() for name in row))

    def to_pandas(self) -> pd.DataFrame:
        """Convert the samples to a pandas frame.

        Returns:
            A frame with a row for each sample and a column for each field.

        Example:
            >>> from localeval import EvaluationDataset
            >>> EvaluationDataset([{"response": "Lima"}]).to_pandas().shape
            (1, 1)
        """
        import pandas as pd

        return pd.DataFrame(self.to_list())

    def to_hf_dataset(self) -> datasets.Dataset:
        """Convert the samples to a Hugging Face dataset.

        Returns:
            A dataset with a row for each sample and a column for each field.

        Example:
            >>> from localeval import EvaluationDataset
            >>> EvaluationDataset([{"response": "Lima"}]).to_hf_dataset().column_names
            ['response']
        """
        from datasets import Dataset

        rows = self.to_list()
        return Dataset.from_dict({name: [row.get(name) for row in rows] for name in self.features()})

    def to_jsonl(self, path: str | os.PathLike[str]) -> None:
        """Write the samples as JSON Lines.

        Args:
            path: The file to write or replace.

        Raises:
            InputError: If the path is a folder.
            RunIncomplete: If the file cannot be written.

        Example:
            >>> from localeval import EvaluationDataset
            >>> EvaluationDataset([{"response": "Lima"}]).to_jsonl("samples.jsonl")
        """
        _write("".join(f"{to_json(row)}\n" for row in self.to_list()), Path(path))

    def to_csv(self, path: str | os.PathLike[str]) -> None:
        """Write the samples as CSV. Text that a spreadsheet would run as a formula gets a leading apostrophe.

        Args:
            path: The file to write or replace.

        Raises:
            InputError: If the path is a folder.
            RunIncomplete: If the file cannot be written.

        Example:
            >>> from localeval import EvaluationDataset
            >>> EvaluationDataset([{"response": "Lima"}]).to_csv("samples.csv")
        """
        import pandas as pd

        cells = [{name: csv_cell(value) for name, value in row.items()} for row in self.to_list()]
        _write(pd.DataFrame(cells).to_csv(index=False), Path(path))

    def __len__(self) -> int:
        return len(self.samples)

    def __iter__(self) -> Iterator[Sample]:
        return iter(self.samples)

    @overload
    def __getitem__(self, index: int) -> Sample: ...
    @overload
    def __getitem__(self, index: slice) -> Self: ...
    def __getitem__(self, index: int | slice) -> Sample | Self:
        return type(self)(self.samples[index], self.name) if isinstance(index, slice) else self.samples[index]

    def __repr__(self) -> str:
        return f"EvaluationDataset(features={self.features()}, len={len(self)})"


def _write(text: str, path: Path) -> None:
    if (path := path.expanduser()).exists() and not path.is_file():
        raise InputError(f"{path} exists, and is not a file. Choose another name.")
    write_document(text, path)


def _sample(record: Record) -> Sample:
    if record.error:
        raise InputError(f"{record.place}: {record.error}.")
    values = dict(record.values)
    if isinstance(values.get("reference"), list):
        several = values.pop("reference")
        values["references"] = values.get("references") or several
    try:
        if holds_messages(values.get("user_input")):
            lists = {key: as_structure(values.get(key)) or None for key in ("user_input", "reference_tool_calls")}
            return MultiTurnSample(**values | {key: one for key, one in lists.items() if one})
        for name in values.keys() & {"user_input", "response", "reference"}:
            values[name] = as_text(values[name])
        for name in values.keys() & {"references", "retrieved_contexts"}:
            values[name] = as_texts(values[name])
        return SingleTurnSample(**values)
    except BadCell as problem:
        raise InputError(f"{record.place}: {name} {problem}.") from None
    except ValidationError as error:
        raise InputError(f"{record.place}: {error.errors()[0]['loc'][0]}: {error.errors()[0]['msg']}.") from None
