"""Experiments, with the calls that LangSmith programs make."""

import inspect
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any
from uuid import UUID

from localeval.api.dataset_client import DatasetCalls
from localeval.api.results import ExperimentResults
from localeval.core.errors import InputError
from localeval.engine.metric import Metric
from localeval.engine.metric_specs import as_metric
from localeval.store.datasets import Dataset, Example
from localeval.store.runs import Store
from localeval.utils.paths import home_path
from localeval.utils.threads import await_blocking, awaiting
from localeval.workflows.experiments import examples as exchange
from localeval.workflows.experiments.calling import Caller
from localeval.workflows.experiments.evaluators import Evaluator
from localeval.workflows.experiments.experiment import Experiment, stored_attempts
from localeval.workflows.experiments.service_options import ignore_service_options
from localeval.workflows.experiments.values import restored, storable
from localeval.workflows.score.calibrations import read_calibrations
from localeval.workflows.score.runners import ModelOptions

_UNBOUNDED_THREADS = 32


class Client(DatasetCalls):
    """Works on the state folder. It needs no account and no server."""

    def __init__(self, api_url: str | None = None, *, api_key: str | None = None, **for_a_service: Any) -> None:
        """All are ignored."""
        ignore_service_options("Client", for_a_service, "api_url", "api_key")

    def evaluate(
        self,
        target: Any,
        /,
        data: Any = None,
        evaluators: Sequence[Any] | None = None,
        summary_evaluators: Sequence[Any] | None = None,
        metadata: Mapping[str, Any] | None = None,
        experiment_prefix: str | None = None,
        description: str | None = None,
        max_concurrency: int | None = 0,
        num_repetitions: int = 1,
        *,
        llm: Any = None,
        embeddings: Any = None,
        column_map: Mapping[str, str] | None = None,
        calibration: Any = (),
        explain: bool = False,
        cache: bool = True,
        show_progress: bool = True,
        **for_a_service: Any,
    ) -> ExperimentResults:
        """Calls `target` on each example and scores its outputs. Given a stored experiment, scores that again."""
        ignore_service_options("evaluate", for_a_service, *inspect.signature(self.evaluate).parameters)
        threads = _UNBOUNDED_THREADS if max_concurrency is None else max_concurrency
        for name, value, least in (("max_concurrency", threads, 0), ("num_repetitions", num_repetitions, 1)):
            if not isinstance(value, int) or value < least:
                raise InputError(f"{name}={value!r} is not valid. Give a whole number, {least} or more.")
        given = _listed(evaluators)
        with closing(Caller(threads, *awaiting.get())) as caller:
            experiment = Experiment(
                experiment_prefix or "experiment",
                "the examples",
                {"description": description, "metadata": storable(metadata or {}, hide_keys=True), "dataset": None},
                num_repetitions > 1,
                [as_metric(one) for one in given if _is_ours(one)],
                [Evaluator(one, cache) for one in given if not _is_ours(one)],
                [Evaluator(one, cache, of_all_rows=True) for one in _listed(summary_evaluators)],
                ModelOptions(llm, embeddings, explain, cache, calibrations=read_calibrations(calibration)),
                column_map or {},
                caller,
                show_progress,
            )
            if isinstance(target, str | ExperimentResults):
                if data is not None or num_repetitions > 1:
                    raise InputError("A stored experiment has its rows. Leave out data= and num_repetitions=.")
                return _score_again(experiment, getattr(target, "run_id", str(target)), experiment_prefix)
            if not callable(app := getattr(target, "invoke", target)):
                raise InputError(f"The target must be a function or a stored experiment, and not {target!r:.80}.")
            dataset, examples = self._examples(data)
            if dataset:
                used = {"id": dataset.id, "name": dataset.name, "version": dataset.version}
                source = f"{dataset.name}, version {dataset.version}"
                experiment = replace(experiment, source=source, about=experiment.about | {"dataset": used})
            attempts = experiment.call(app, examples, num_repetitions)
            return ExperimentResults(experiment.run(attempts, len(examples) * num_repetitions), home_path())

    async def aevaluate(self, target: Any, /, *arguments: Any, **options: Any) -> ExperimentResults:
        """As `evaluate`. Async targets and evaluators run on the caller's event loop."""
        return await await_blocking(self.evaluate, getattr(target, "ainvoke", target), *arguments, **options)

    def _examples(self, data: Any) -> tuple[Dataset | None, list[Example]]:
        if data is None:
            raise InputError("Give data=: a dataset, its name, or a list of examples.")
        dataset = None
        if isinstance(data, Dataset | str | UUID):
            dataset = self.read_dataset(dataset_id=getattr(data, "id", data))
            examples = list(self.list_examples(dataset.id, as_of=dataset.version))
        else:
            data = data if isinstance(data, Mapping) or not isinstance(data, Iterable) else list(data)
            origins = (
                {(one.dataset_id, one.dataset_version) for one in data if isinstance(one, Example)}
                if isinstance(data, list)
                else set()
            )
            for dataset_id, version in origins if len(origins) == 1 else ():
                if version and self.has_dataset(dataset_id=dataset_id):
                    dataset = replace(self.read_dataset(dataset_id=dataset_id), version=version)
            examples = [
                replace(one, inputs=restored(one.inputs), outputs=restored(one.outputs))
                for one in exchange.as_examples(data)
            ]
        if not examples:
            raise InputError(
                f"{f'The dataset {dataset.name}' if dataset else 'data='} has no examples. Add some first."
            )
        return dataset, examples


def _score_again(experiment: Experiment, id_or_name: str, prefix: str | None) -> ExperimentResults:
    with Store(home_path()) as store:
        earlier = store.find(id_or_name)
        attempts = stored_attempts(store, earlier)
    if not attempts:
        raise InputError(f"Run {earlier.id} has no rows. Run the app again.")
    kept = {key: value for key, value in (earlier.experiment or {}).items() if key in experiment.about}
    about = experiment.about | kept | {key: value for key, value in experiment.about.items() if value}
    experiment = replace(
        experiment,
        prefix=prefix or f"{earlier.series or 'experiment'}-rescored",
        source=earlier.source,
        about=about | {"outputs_of": earlier.id},
        repeated=earlier.has_repetitions,
        column_map={**earlier.mapping, **experiment.column_map},
    )
    return ExperimentResults(experiment.run(iter(attempts), len(attempts)), home_path())


def _listed(given: Any) -> list[Any]:
    return [given] if callable(given) or isinstance(given, str) else list(given or ())


def _is_ours(evaluator: Any) -> bool:
    return isinstance(evaluator, Metric | str | os.PathLike) or (
        isinstance(evaluator, type) and issubclass(evaluator, Metric)
    )
