"""Experiments, with the calls that LangSmith programs make."""

from __future__ import annotations

import inspect
import logging
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any, Protocol, TypeAlias
from uuid import UUID

from localeval.api.dataset_client import DatasetClient, ExampleLike
from localeval.api.results import ExperimentResults
from localeval.core.errors import InputError
from localeval.core.run import Run
from localeval.engine.judge import EmbedderLike, JudgeLike
from localeval.engine.metric import Metric
from localeval.engine.metric_specs import as_metric
from localeval.store.datasets import Dataset, Example
from localeval.store.runs import Store
from localeval.utils.paths import home_path
from localeval.utils.threads import await_blocking, awaiting
from localeval.workflows.experiments import stored
from localeval.workflows.experiments.calling import Caller
from localeval.workflows.experiments.evaluators import Evaluator
from localeval.workflows.experiments.examples import as_examples
from localeval.workflows.experiments.experiment import Experiment
from localeval.workflows.experiments.service_options import ignore_service_options
from localeval.workflows.experiments.values import restored, storable
from localeval.workflows.runs.rows import may_lack_rows, note_start
from localeval.workflows.score.calibrations import read_calibrations
from localeval.workflows.score.runners import ModelOptions

logger = logging.getLogger(__name__)

_UNBOUNDED_THREADS = 32


class Runnable(Protocol):
    """An app such as a LangChain chain."""

    def invoke(self, inputs: Any, /) -> object: ...


Target: TypeAlias = Callable[..., object] | Runnable | ExperimentResults | str
Examples: TypeAlias = Dataset | str | UUID | Iterable[ExampleLike]
RowEvaluator: TypeAlias = Metric | type[Metric] | str | os.PathLike[str] | Callable[..., object]


class Client(DatasetClient):
    """Keeps datasets and runs experiments in the state folder, with LangSmith's calls and no account or server.

    Args:
        api_url: Ignored.
        api_key: Ignored.
        **langsmith_options: LangSmith's other options, which are ignored. Those that hide text also warn.

    Raises:
        TypeError: If a keyword is not one of LangSmith's.

    Example:
        >>> from localeval import Client
        >>> client = Client()
        >>> client.create_dataset("capitals").name
        'capitals'
    """

    def __init__(self, api_url: str | None = None, *, api_key: str | None = None, **langsmith_options: object) -> None:
        ignore_service_options("Client", langsmith_options, "api_url", "api_key")

    def evaluate(
        self,
        target: Target,
        /,
        data: Examples | None = None,
        evaluators: Sequence[RowEvaluator] | None = None,
        summary_evaluators: Sequence[Callable[..., object]] | None = None,
        metadata: Mapping[str, object] | None = None,
        experiment_prefix: str | None = None,
        description: str | None = None,
        max_concurrency: int | None = 0,
        num_repetitions: int = 1,
        *,
        llm: JudgeLike | None = None,
        embeddings: EmbedderLike | None = None,
        column_map: Mapping[str, str] | None = None,
        calibration: str | os.PathLike[str] | Sequence[str | os.PathLike[str]] = (),
        explain: bool = False,
        cache: bool = True,
        resume: bool | str = True,
        show_progress: bool = True,
        **langsmith_options: object,
    ) -> ExperimentResults:
        """Call an app on every example, score its outputs and store the run.

        If the same call was interrupted and the app is unchanged, it resumes, and calls the app only for the rest.

        Args:
            target: The app: a sync or async function of an example's inputs, or an object with `invoke`. Or an
                experiment's results, id or name, to score its outputs again. Calls it never made count as failed.
            data: A dataset, its name or id, or a list of examples.
            evaluators: Metrics, their names, or functions that take any of `inputs`, `outputs`, `reference_outputs`,
                `run` and `example`.
            summary_evaluators: Functions of all rows. They take any of the lists `inputs`, `outputs`,
                `reference_outputs`, `runs` and `examples`.
            metadata: Stored with the run. Put here the version of anything outside the program that the app uses.
            experiment_prefix: The run is named `PREFIX-ID`. The default is "experiment".
            description: Stored with the run.
            max_concurrency: Threads for the app and for evaluator functions. 0 uses the calling thread, and None is 32.
            num_repetitions: How often the app is called on each example.
            llm: The metrics' judge: a `Judge`, a judge spec, or a LangChain or LlamaIndex model.
            embeddings: The metrics' embedder: a name, a folder, or a LangChain or LlamaIndex model.
            column_map: Where metrics find a field, as in `{"response": "outputs.text"}`.
            calibration: A calibration file, or a list of them.
            explain: Whether the judge gives a reason for each verdict.
            cache: Whether the judge's answers are read from and saved in the cache.
            resume: False always starts a new run. An unfinished run's id resumes it even if the app has changed.
            show_progress: Whether progress and notices are printed on standard error.
            **langsmith_options: Options for LangSmith's service, such as `upload_results`. They are ignored.

        Returns:
            The stored experiment. A row on which the app raised counts as failed.

        Raises:
            InputError: If the target, the data, an evaluator or an option is not valid.
            RunIncomplete: If the judge stops answering or the disk is full. The app's outputs are kept.
            TypeError: If a keyword is neither listed here nor one of LangSmith's.

        Example:
            >>> from localeval import Client
            >>> data = [{"inputs": {"question": "Capital of Peru?"}, "outputs": {"answer": "Lima"}}]
            >>> def brief(outputs):
            ...     return len(outputs["answer"]) < 20
            >>> Client().evaluate(lambda inputs: {"answer": "Lima"}, data, ["exact_match", brief], show_progress=False)
            {'exact_match': 1.0000, 'brief': 1.0000}
        """
        note_start(experiment_prefix or "experiment")
        ignore_service_options("evaluate", langsmith_options, *inspect.signature(self.evaluate).parameters)
        threads = _UNBOUNDED_THREADS if max_concurrency is None else max_concurrency
        for name, value, least in (("max_concurrency", threads, 0), ("num_repetitions", num_repetitions, 1)):
            if not isinstance(value, int) or value < least:
                raise InputError(f"{name}={value!r} is not valid. Give a whole number, {least} or more.")
        if not isinstance(resume, bool | str):
            raise InputError(f"resume={resume!r} is not valid. Give True, False or the id of an unfinished experiment.")
        given = _as_list(evaluators)
        with closing(Caller(threads, *awaiting.get())) as caller:
            experiment = Experiment(
                experiment_prefix or "experiment",
                "the examples",
                {"description": description, "metadata": storable(metadata or {}, hide_keys=True), "dataset": None},
                num_repetitions > 1,
                [as_metric(one) for one in given if _is_metric(one)],
                [Evaluator(one, cache) for one in given if not _is_metric(one)],
                [Evaluator(one, cache, summary=True) for one in _as_list(summary_evaluators)],
                ModelOptions(llm, embeddings, explain, cache, calibrations=read_calibrations(calibration)),
                column_map or {},
                caller,
                show_progress,
            )
            if isinstance(target, str | ExperimentResults):
                if isinstance(resume, str):
                    raise InputError("resume= needs the app as the target. Repeat the experiment's original call.")
                earlier = target if isinstance(target, str) else target.run_id
                run = self._rescore(experiment, earlier, experiment_prefix, data, num_repetitions)
                return ExperimentResults(run, home_path())
            if not callable(app := getattr(target, "invoke", target)):
                raise InputError(f"The target must be a function or a stored experiment, and not {target!r:.80}.")
            dataset, examples = self._examples(data)
            if dataset:
                used = {"id": dataset.id, "name": dataset.name, "version": dataset.version}
                source = f"{dataset.name}, version {dataset.version}"
                experiment = replace(experiment, source=source, about=experiment.about | {"dataset": used})
            return ExperimentResults(experiment.run(app, examples, num_repetitions, resume), home_path())

    async def aevaluate(self, target: Target, /, *arguments: object, **options: object) -> ExperimentResults:
        """Run `evaluate` without blocking the event loop. Async apps and evaluators run on the caller's loop.

        Args:
            target: As for `evaluate`. An object's `ainvoke` is used if it has one.
            *arguments: As for `evaluate`.
            **options: As for `evaluate`.

        Returns:
            The stored experiment. A cancelled call leaves an unfinished one, which the same call resumes.

        Raises:
            InputError: As for `evaluate`.
            RunIncomplete: As for `evaluate`.
            TypeError: As for `evaluate`.

        Example:
            >>> import asyncio
            >>> from localeval import Client
            >>> async def app(inputs):
            ...     return "Lima"
            >>> data = [{"inputs": {"question": "Capital of Peru?"}, "outputs": {"answer": "Lima"}}]
            >>> asyncio.run(Client().aevaluate(app, data, ["exact_match"], show_progress=False))
            {'exact_match': 1.0000}
        """
        return await await_blocking(self.evaluate, getattr(target, "ainvoke", target), *arguments, **options)

    def _examples(self, data: Examples | None) -> tuple[Dataset | None, list[Example]]:
        if data is None:
            raise InputError("Give data=: a dataset, its name, or a list of examples.")
        dataset = None
        if isinstance(data, Dataset | str | UUID):
            dataset = self.read_dataset(dataset_id=data.id if isinstance(data, Dataset) else data)
            examples = list(self.list_examples(dataset.id, as_of=dataset.version))
        else:
            data = data if isinstance(data, Mapping) or not isinstance(data, Iterable) else list(data)
            examples = [
                replace(one, inputs=restored(one.inputs), outputs=restored(one.outputs)) for one in as_examples(data)
            ]
            origins = {(one.dataset_id, one.dataset_version) for one in data if isinstance(one, Example)}
            for dataset_id, version in origins if len(origins) == 1 else ():
                if version and self.has_dataset(dataset_id=dataset_id):
                    dataset = replace(self.read_dataset(dataset_id=dataset_id), version=version)
        if not examples:
            raise InputError(
                f"{f'The dataset {dataset.name}' if dataset else 'data='} has no examples. Add some first."
            )
        return dataset, examples

    def _rescore(
        self, experiment: Experiment, id_or_name: str, prefix: str | None, data: Examples | None, repetitions: int
    ) -> Run:
        with Store(home_path()) as store:
            earlier = store.find(id_or_name)
            stored.check_rescorable(store, earlier)
            if may_lack_rows(store, earlier):
                examples = self._planned_examples(earlier, data, repetitions)
                attempts = stored.with_missing_rows(store, earlier, examples, repetitions)
                count = len(examples) * repetitions
            elif data is not None or repetitions > 1:
                raise InputError("A stored experiment has its rows. Leave out data= and num_repetitions=.")
            else:
                attempts, count = stored.stored_attempts(store, earlier), store.count_rows(earlier)
            kept = {key: value for key, value in (earlier.experiment or {}).items() if key in experiment.about}
            about = experiment.about | kept | {key: value for key, value in experiment.about.items() if value}
            return replace(
                experiment,
                prefix=prefix or f"{earlier.series or 'experiment'}-rescored",
                source=earlier.source,
                about=about | {"outputs_of": earlier.id},
                repeated=earlier.has_repetitions or repetitions > 1,
                column_map={**earlier.mapping, **experiment.column_map},
            ).rescore(attempts, count)

    def _planned_examples(self, run: Run, data: Examples | None, repetitions: int) -> list[Example]:
        """What an experiment that an earlier version left unfinished was meant to run."""
        dataset = (run.experiment or {}).get("dataset")
        lacking = ["data="] * (data is None and not (dataset and self.has_dataset(dataset_id=dataset["id"])))
        lacking += ["num_repetitions="] * (run.has_repetitions and repetitions == 1)
        if lacking:
            raise InputError(
                f"Run {run.id} may lack rows: an earlier localeval did not record how many calls it was to make. "
                f"Add the {' and '.join(lacking)} of its original call, so that the missing ones count as failed."
            )
        if data is not None or not dataset:
            return self._examples(data)[1]
        logger.warning(
            "Run %s is taken to cover all of %s. If it ran on fewer, give them as data=.", run.id, run.source
        )
        return list(self.list_examples(dataset["id"], as_of=dataset["version"]))


def _as_list(given: Any) -> list[Any]:
    return [given] if callable(given) or isinstance(given, str) else list(given or ())


def _is_metric(evaluator: object) -> bool:
    return isinstance(evaluator, Metric | str | os.PathLike) or (
        isinstance(evaluator, type) and issubclass(evaluator, Metric)
    )
