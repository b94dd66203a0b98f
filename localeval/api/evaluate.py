"""Scoring from Python."""

import inspect
import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from typing import Any, TypeVar, cast

from localeval.api.results import EvaluationResult
from localeval.core.errors import InputError, RequestFailed
from localeval.engine.metric import Metric
from localeval.engine.metric_specs import as_metric
from localeval.utils.paths import home_path
from localeval.utils.threads import await_blocking, awaiting
from localeval.workflows.score.calibrations import read_calibrations
from localeval.workflows.score.inputs import InputOptions
from localeval.workflows.score.runners import ModelOptions
from localeval.workflows.score.score import ScoreOptions, score

# Ragas programs pass these to tune what the runner does by itself.
_UNUSED_BY_US = {"run_config", "batch_size", "callbacks", "token_usage_parser", "allow_nest_asyncio"}
_IN_AN_EXPERIMENT = {
    "metrics": "Give them as evaluators=.",
    "name": "Give it as experiment_prefix=.",
    "experiment_name": "Give it as experiment_prefix=.",
    "limit": "Give data=client.list_examples(..., limit=N).",
}

_Function = TypeVar("_Function", bound=Callable[..., Any])


def _or_an_experiment(score_rows: _Function) -> _Function:
    """LangSmith has a function of this name too. Its positions mean other things, so it is told before binding."""

    @wraps(score_rows)
    def either(*arguments: Any, **options: Any) -> Any:
        is_app = arguments and callable(getattr(arguments[0], "invoke", arguments[0]))
        if not (is_app or options.keys() & {"data", "evaluators", "summary_evaluators"}):
            return score_rows(*arguments, **options)
        from localeval.api.client import Client

        if not arguments:
            raise InputError("Give the app or the rows first: evaluate(app, data=...) or evaluate(rows, metrics).")
        for_rows, shared = (inspect.signature(one).parameters for one in (score_rows, Client.evaluate))
        for name in [name for name in options if name in for_rows and name not in shared]:
            value, default = options.pop(name), for_rows[name].default
            if value is not default and (default is None or value != default):
                fix = _IN_AN_EXPERIMENT.get(name, "Leave it out.")
                raise InputError(f"{name}= applies to scoring rows, and not to an experiment. {fix}")
        return Client().evaluate(*arguments, **options)

    return cast(_Function, either)


@_or_an_experiment
def evaluate(
    dataset: Any,
    metrics: Sequence[Metric | str] | None = None,
    llm: Any = None,
    embeddings: Any = None,
    experiment_name: str | None = None,
    *,
    name: str | None = None,
    column_map: Mapping[str, str] | None = None,
    encoding: str | None = None,
    split: str | None = None,
    config: str | None = None,
    revision: str | None = None,
    predictions: Any = None,
    on: str | None = None,
    limit: int | None = None,
    sample: int | None = None,
    seed: int = 0,
    strict: bool = False,
    group_by: str | None = None,
    ray: str | None = None,
    workers: int | None = None,
    calibration: str | os.PathLike[str] | Sequence[str | os.PathLike[str]] = (),
    explain: bool = False,
    cache: bool = True,
    raise_exceptions: bool = False,
    show_progress: bool = True,
    **from_ragas: Any,
) -> EvaluationResult:
    """Scores rows and stores the run, as `localeval score` does. Given an app, it is `Client.evaluate`."""
    for unknown in from_ragas.keys() - _UNUSED_BY_US:
        raise TypeError(f"evaluate() got an unexpected keyword argument {unknown!r}")
    options = ScoreOptions(
        _named_by_mode([metrics] if isinstance(metrics, Metric | str) else metrics or ()),
        InputOptions(column_map or {}, encoding, split, config, revision, predictions, on, limit, sample, seed, strict),
        ModelOptions(llm, embeddings, explain, cache, ray, workers, read_calibrations(calibration)),
        name=name or experiment_name,
        group_by=group_by,
        show_progress=show_progress,
        cancelled=awaiting.get()[1],
    )
    result = EvaluationResult(score(dataset, options), home_path())
    if raise_exceptions and result.summary["failed_rows"]:
        raise RequestFailed(f"Rows failed: {result}. `localeval show {result.run_id}` says why.")
    return result


async def aevaluate(*arguments: Any, **options: Any) -> EvaluationResult:
    """As `evaluate`, without blocking the event loop. A cancelled call leaves a run that can be resumed."""
    return await await_blocking(evaluate, *arguments, **options)


def _named_by_mode(specs: Sequence[Metric | str]) -> list[Metric]:
    """Tells two modes of one metric apart as Ragas does: `factual_correctness(mode=recall)`."""
    metrics = [as_metric(spec) for spec in specs]
    uses = Counter(metric.name for metric in metrics)
    return [
        metric(name=f"{metric.name}(mode={metric.mode})")
        if uses[metric.name] > 1 and hasattr(metric, "mode")
        else metric
        for metric in metrics
    ]
