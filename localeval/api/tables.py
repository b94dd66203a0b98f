"""Ragas's datasets and experiments: lists of rows that are saved as files, and run as our own experiments."""

from __future__ import annotations

import inspect
import random
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import update_wrapper
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from localeval.api.prompted import MetricResult, label_scores
from localeval.core.errors import InputError
from localeval.core.score import Score
from localeval.data.readers.sources import as_values, open_source
from localeval.data.records import ReadOptions
from localeval.data.writers.output import write_table
from localeval.data.writers.text import csv_cell
from localeval.utils.protocols import Data, PathLike

if TYPE_CHECKING:
    import pandas as pd
    from pydantic import BaseModel

_SUFFIXES = {"local/csv": ".csv", "local/jsonl": ".jsonl", "inmemory": None}
_CONCURRENT_ROWS = 16


@dataclass
class RunConfig:
    """Accepted for Ragas programs, and not used. The runner batches and retries by itself.

    To bound the calls in flight, give `Judge(concurrency=)`.
    """

    timeout: int = 180
    max_retries: int = 10
    max_wait: int = 60
    max_workers: int = 16
    exception_types: object = None
    log_tenacity: bool = False
    seed: int = 42


class Dataset:
    """A list of rows, which `save` writes to `ROOT_DIR/datasets/NAME`. Indexing, iteration and `len` work on it.

    Args:
        name: Its name, and its file's.
        backend: "local/csv", "local/jsonl", or "inmemory" for no file.
        data_model: A Pydantic class for its rows. Without one, they are dicts.
        data: Its first rows.
        root_dir: The folder.

    Raises:
        InputError: The backend is unknown.

    Example:
        >>> from localeval import Dataset
        >>> len(Dataset("capitals", "local/csv", data=[{"question": "Capital of Peru?"}]))
        1
    """

    _folder = "datasets"

    def __init__(
        self,
        name: str,
        backend: str = "local/csv",
        data_model: type[BaseModel] | None = None,
        data: Iterable[object] | None = None,
        root_dir: PathLike = ".",
    ) -> None:
        if backend not in _SUFFIXES:
            raise InputError(f"There is no backend {backend!r}. Use one of {', '.join(_SUFFIXES)}.")
        self.name, self.backend, self.data_model, self.root_dir = name, backend, data_model, root_dir
        self._rows: list[Any] = []
        for row in data or ():
            self.append(row)

    @classmethod
    def load(
        cls, name: str, backend: str = "local/csv", data_model: type[BaseModel] | None = None, root_dir: PathLike = "."
    ) -> Self:
        """Read a dataset that was saved.

        Args:
            name: Its name.
            backend: "local/csv" or "local/jsonl".
            data_model: A Pydantic class for its rows.
            root_dir: The folder.

        Returns:
            The dataset.

        Raises:
            InputError: There is no such file, or one of its rows is broken.

        Example:
            >>> from localeval import Dataset
            >>> Dataset("capitals", data=[{"question": "Capital of Peru?"}]).save()
            >>> Dataset.load("capitals")[0]
            {'question': 'Capital of Peru?'}
        """
        if not (path := cls(name, backend, root_dir=root_dir)._path):
            raise InputError("A dataset in memory has no file to load. Use the backend local/csv or local/jsonl.")
        return cls.from_pandas(path, name, backend, data_model, root_dir)

    @classmethod
    def from_pandas(
        cls,
        dataframe: Data,
        name: str,
        backend: str = "local/csv",
        data_model: type[BaseModel] | None = None,
        root_dir: PathLike = ".",
    ) -> Self:
        """Make a dataset of a frame's rows.

        Args:
            dataframe: A frame, or anything else that `evaluate` reads.
            name: Its name.
            backend: As for the constructor.
            data_model: A Pydantic class for its rows.
            root_dir: The folder.

        Returns:
            The dataset, which is not yet saved.

        Raises:
            InputError: One of the rows is broken.

        Example:
            >>> import pandas as pd
            >>> from localeval import Dataset
            >>> Dataset.from_pandas(pd.DataFrame({"question": ["Why?"]}), "questions")[0]
            {'question': 'Why?'}
        """
        made = cls(name, backend, data_model, root_dir=root_dir)
        for record in open_source(dataframe, ReadOptions()).records:
            if record.error:
                raise InputError(f"{record.place}: {record.error}.")
            made.append({key: _as_saved(one) if record.flat else one for key, one in record.values.items()})
        return made

    def append(self, item: object) -> None:
        """Add a row.

        Args:
            item: A dict, or an instance of a Pydantic class.

        Raises:
            InputError: It is neither.

        Example:
            >>> from localeval import Dataset
            >>> Dataset("capitals").append({"question": "Capital of Peru?"})
        """
        if (values := as_values(item)) is None:
            raise InputError(f"A row is a dict or an instance of a Pydantic class, and not a {type(item).__name__}.")
        model = self.data_model
        self._rows.append(model(**values) if model and not isinstance(item, model) else item)

    def save(self) -> None:
        """Write the rows, in place of any that were saved under this name.

        Example:
            >>> from localeval import Dataset
            >>> Dataset("capitals", "local/jsonl", data=[{"question": "Capital of Peru?"}]).save()
        """
        if path := self._path:
            path.parent.mkdir(parents=True, exist_ok=True)
            write_table([as_values(row) or {} for row in self], path)

    def to_pandas(self) -> pd.DataFrame:
        """Convert the rows to a pandas frame.

        Returns:
            The frame.

        Example:
            >>> from localeval import Dataset
            >>> Dataset("capitals", data=[{"question": "Capital of Peru?"}]).to_pandas().shape
            (1, 1)
        """
        import pandas as pd

        return pd.DataFrame([as_values(row) for row in self])

    def train_test_split(self, test_size: float = 0.2, random_state: int | None = None) -> tuple[Self, Self]:
        """Divide the rows at random.

        Args:
            test_size: The share of them for the second part.
            random_state: The seed.

        Returns:
            Two datasets in memory.

        Example:
            >>> from localeval import Dataset
            >>> [len(part) for part in Dataset("ten", data=[{"n": n} for n in range(10)]).train_test_split()]
            [8, 2]
        """
        rows = random.Random(random_state).sample(self._rows, len(self))
        cut = len(rows) - round(len(rows) * test_size)
        parts = {"train": rows[:cut], "test": rows[cut:]}
        train, test = (type(self)(f"{self.name}_{key}", "inmemory", self.data_model, one) for key, one in parts.items())
        return train, test

    @property
    def _path(self) -> Path | None:
        suffix = _SUFFIXES[self.backend]
        return Path(self.root_dir, self._folder, f"{self.name}{suffix}").expanduser() if suffix else None

    def __len__(self) -> int:
        return len(self._rows)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._rows)

    def __getitem__(self, index: int | slice) -> Any:
        return self._rows[index]

    def __repr__(self) -> str:
        return f"{type(self).__name__}(name={self.name}, len={len(self)})"


class Experiment(Dataset):
    """The rows that an experiment returned. `run_id` is what commands such as `localeval show` take."""

    _folder = "experiments"
    run_id: str


class _Runnable:
    def __init__(
        self, function: Callable[..., Any], model: type[BaseModel] | None, backend: str | None, prefix: str
    ) -> None:
        update_wrapper(self, function)
        self._function, self._model, self._backend, self._prefix = function, model, backend, prefix

    async def __call__(self, *arguments: Any, **options: Any) -> Any:
        found = self._function(*arguments, **options)
        return await found if inspect.isawaitable(found) else found

    async def arun(
        self, dataset: Iterable[Any], name: str | None = None, backend: str | None = None, **options: Any
    ) -> Experiment:
        from localeval.api.client import Client

        rows, function = list(dataset), self._function
        name = "-".join(filter(None, [self._prefix, name]))

        async def app(inputs: dict[str, Any], metadata: dict[str, Any]) -> dict[str, Any]:
            row = rows[metadata["row"]]
            found = function(inputs if isinstance(row, Mapping) else row, **options)
            found = await found if inspect.isawaitable(found) else found
            values = as_values(found) or {"output": found}
            return {key: one.value if isinstance(one, MetricResult | Score) else one for key, one in values.items()}

        examples = [{"inputs": as_values(row), "metadata": {"row": number}} for number, row in enumerate(rows)]
        results = await Client().aevaluate(
            app, examples, [_scores], experiment_prefix=name or None, max_concurrency=_CONCURRENT_ROWS
        )
        backend = backend or self._backend or getattr(dataset, "backend", "inmemory")
        table = Experiment(name or results.experiment_name, str(backend), root_dir=getattr(dataset, "root_dir", "."))
        runs = [row["run"] for row in results]
        blank = dict.fromkeys(key for run in runs for key in run.outputs)
        for run in runs:  # A row that failed stays, or a pass rate would leave it out unseen.
            own = self._model(**run.outputs) if self._model and not run.error else run.outputs
            table.append(blank | run.inputs | {"error": run.error} if run.error else own)
        table.run_id = results.run_id
        table.save()
        return table


def experiment(
    experiment_model: type[BaseModel] | None = None, backend: str | None = None, name_prefix: str = ""
) -> Callable[[Callable[..., object]], _Runnable]:
    """Makes an experiment of a function from a row to a dict. `await function.arun(dataset, name=None)` runs it.

    That gives a `Dataset` of the dicts in the rows' order, and saves it in `experiments` beside the dataset's folder.
    A row on which the function raised has an `error`. The run is also stored, under its `run_id`, with each new value
    that is a number, or a label such as pass or fail, as a score.

    Args:
        experiment_model: A Pydantic class for the results.
        backend: Where to save them. The default is the dataset's.
        name_prefix: Put before the experiment's name.

    Returns:
        A decorator.

    Example:
        >>> import asyncio
        >>> from localeval import Dataset, experiment
        >>> @experiment()
        ... async def shout(row):
        ...     return {"said": row["question"].upper()}
        >>> asyncio.run(shout.arun(Dataset("one", "inmemory", data=[{"question": "why?"}])))[0]
        {'said': 'WHY?'}
    """
    return lambda function: _Runnable(function, experiment_model, backend, name_prefix)


def _scores(inputs: dict[str, Any], outputs: dict[str, Any]) -> list[dict[str, Any]] | Score:
    def number(value: object) -> object:
        is_word = isinstance(value, str) and value.isalpha()
        return label_scores([value])[str(value)] if is_word else value if isinstance(value, int | float) else None

    found = {key: number(value) for key, value in outputs.items() if key not in inputs}
    scores = [{"key": key, "score": one} for key, one in found.items() if one is not None and one == one]
    return scores or Score.skipped("the function returned no number")


_scores.__name__ = "score"


def _as_saved(cell: Any) -> Any:
    """Without the apostrophe that keeps a spreadsheet from running it."""
    return cell[1:] if isinstance(cell, str) and cell.startswith("'") and csv_cell(cell[1:]) == cell else cell
