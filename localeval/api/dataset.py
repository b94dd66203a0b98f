"""Samples and lists of them, with the conversions that Ragas programs use."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, overload

from pydantic import BaseModel, ConfigDict, ValidationError

from localeval.core.errors import InputError
from localeval.core.serialization import to_json
from localeval.data.cells import BadCell, as_text, as_texts
from localeval.data.readers.sources import open_source
from localeval.data.records import ReadOptions, Record
from localeval.data.writers.output import write_document
from localeval.data.writers.text import csv_cell

if TYPE_CHECKING:
    import pandas as pd


class SingleTurnSample(BaseModel):
    """One row. Any other field that it is given is kept, and comes back with the scores."""

    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True)

    id: str | int | None = None
    user_input: str | None = None
    retrieved_contexts: list[str] | None = None
    reference_contexts: list[str] | None = None
    response: str | None = None
    reference: str | None = None
    references: list[str] | None = None

    def to_dict(self) -> dict[str, Any]:
        return self.model_dump(exclude_none=True)


class EvaluationDataset:
    """Samples held in memory. `evaluate` also takes files, frames and Hugging Face datasets as they are."""

    def __init__(self, samples: Iterable[SingleTurnSample | dict[str, Any]], name: str | None = None) -> None:
        self.samples = [
            sample if isinstance(sample, SingleTurnSample) else _sample(Record(dict(sample), "row", number))
            for number, sample in enumerate(samples, 1)
        ]
        self.name = name

    @classmethod
    def from_list(cls, data: Any) -> Self:
        """From anything that `evaluate` takes."""
        return cls(map(_sample, open_source(data, ReadOptions()).records))

    from_dict = from_pandas = from_hf_dataset = from_jsonl = from_list

    def to_list(self) -> list[dict[str, Any]]:
        return [sample.to_dict() for sample in self.samples]

    def features(self) -> list[str]:
        return list(dict.fromkeys(name for row in self.to_list() for name in row))

    def to_pandas(self) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame(self.to_list())

    def to_hf_dataset(self) -> Any:
        from datasets import Dataset

        rows = self.to_list()
        return Dataset.from_dict({name: [row.get(name) for row in rows] for name in self.features()})

    def to_jsonl(self, path: str | os.PathLike[str]) -> None:
        _write("".join(f"{to_json(row)}\n" for row in self.to_list()), Path(path))

    def to_csv(self, path: str | os.PathLike[str]) -> None:
        import pandas as pd

        cells = [{name: csv_cell(value) for name, value in row.items()} for row in self.to_list()]
        _write(pd.DataFrame(cells).to_csv(index=False), Path(path))

    def __len__(self) -> int:
        return len(self.samples)

    def __iter__(self) -> Iterator[SingleTurnSample]:
        return iter(self.samples)

    @overload
    def __getitem__(self, index: int) -> SingleTurnSample: ...
    @overload
    def __getitem__(self, index: slice) -> Self: ...
    def __getitem__(self, index: int | slice) -> SingleTurnSample | Self:
        return type(self)(self.samples[index], self.name) if isinstance(index, slice) else self.samples[index]

    def __repr__(self) -> str:
        return f"EvaluationDataset(features={self.features()}, len={len(self)})"


def _write(text: str, path: Path) -> None:
    if (path := path.expanduser()).exists() and not path.is_file():
        raise InputError(f"{path} exists, and is not a file. Choose another name.")
    write_document(text, path)


def _sample(record: Record) -> SingleTurnSample:
    if record.error:
        raise InputError(f"{record.place}: {record.error}.")
    values = dict(record.values)
    if isinstance(values.get("reference"), list):
        several = values.pop("reference")
        values["references"] = values.get("references") or several
    try:
        for name in values.keys() & {"user_input", "response", "reference"}:
            values[name] = as_text(values[name])
        for name in values.keys() & {"references", "retrieved_contexts"}:
            values[name] = as_texts(values[name])
        return SingleTurnSample(**values)
    except BadCell as problem:
        raise InputError(f"{record.place}: {name} {problem}.") from None
    except ValidationError as error:
        raise InputError(f"{record.place}: {error.errors()[0]['loc'][0]}: {error.errors()[0]['msg']}.") from None
