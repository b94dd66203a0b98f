"""Scoring from Python."""

import inspect
from collections.abc import Callable, Coroutine, Mapping, Sequence
from functools import wraps
from typing import Any, ParamSpec, TypeVar, cast

from localeval.api.results import EvaluationResult
from localeval.core.errors import InputError, RequestFailed, check_keywords
from localeval.engine.judge import EmbedderLike, JudgeLike
from localeval.engine.metric import Metric
from localeval.engine.metric_specs import as_metrics
from localeval.utils.paths import home_path
from localeval.utils.protocols import Data, PathLike
from localeval.utils.threads import await_blocking, awaiting
from localeval.workflows.runs.rows import note_start
from localeval.workflows.score.calibrations import read_calibrations
from localeval.workflows.score.inputs import InputOptions
from localeval.workflows.score.runners import ModelOptions
from localeval.workflows.score.score import ScoreOptions, score

# Ragas programs pass these to tune what the runner does by itself.
_RAGAS_ONLY = {"run_config", "batch_size", "callbacks", "token_usage_parser", "allow_nest_asyncio"}
_IN_AN_EXPERIMENT = {
    "metrics": "Give them as evaluators=.",
    "name": "Give it as experiment_prefix=.",
    "experiment_name": "Give it as experiment_prefix=.",
    "limit": "Give data=client.list_examples(..., limit=N).",
}

_Arguments = ParamSpec("_Arguments")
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
    dataset: Data | Callable[..., object],
    metrics: Sequence[Metric | str] | None = None,
    llm: JudgeLike | None = None,
    embeddings: EmbedderLike | None = None,
    experiment_name: str | None = None,
    *,
    name: str | None = None,
    column_map: Mapping[str, str] | None = None,
    encoding: str | None = None,
    split: str | None = None,
    config: str | None = None,
    revision: str | None = None,
    predictions: Data | Mapping[str, str] | None = None,
    on: str | None = None,
    limit: int | None = None,
    sample: int | None = None,
    seed: int = 0,
    strict: bool = False,
    each_turn: bool = False,
    context_separator: str | None = None,
    group_by: str | None = None,
    ray: str | None = None,
    workers: int | None = None,
    calibration: PathLike | Sequence[PathLike] = (),
    explain: bool = False,
    cache: bool = True,
    raise_exceptions: bool = False,
    show_progress: bool = True,
    **from_ragas: object,
) -> EvaluationResult:
    """Scores rows and stores the run, as `localeval score` does. Given an app and its data, it is `Client.evaluate`.

    Args:
        dataset: A file, a folder or a glob; `run:RUN` or `hf:ORG/NAME`; a DataFrame, a Hugging Face dataset, a dict of
            columns, or any iterable of dicts or samples.
        metrics: Instances, or the text that `-m` takes. The default is the main metrics that the columns allow.
        llm: The judge: a spec as for `--judge`, a `Judge`, or a LangChain or LlamaIndex model. A metric's own `llm`
            comes first.
        embeddings: The embedder: a name or a folder, or LangChain or LlamaIndex embeddings.
        experiment_name: Ragas's word for `name`.
        name: A name to find the run by.
        column_map: Each field's column, as in `{"response": "my_column"}`.
        encoding: A text file's encoding, if it is not found.
        split: A dataset's split, or a workbook's sheet.
        config: A hub dataset's configuration.
        revision: A hub dataset's revision.
        predictions: Responses to join to the rows: any kind of `dataset`, or a dict from id to text.
        on: The column that joins them. The default is `id`.
        limit: Take only this many rows, from the start.
        sample: Take this many rows, picked at random.
        seed: The same seed picks the same rows.
        strict: Stop at the first broken row, which otherwise counts as failed.
        each_turn: Make a row of every turn of a conversation, and not only of the last.
        context_separator: What joins the contexts, or their ids, where a cell holds them as one text.
        group_by: A column by which the summary also gives its figures.
        ray: Score on a Ray cluster: "local", "auto" or "HOST:PORT".
        workers: The number of Ray workers. The default is one for each GPU.
        calibration: A file from `localeval calibrate`, or a list of them.
        explain: Have the judge give a reason for each verdict.
        cache: With False, no answer is read from the cache or kept in it. The run is still stored.
        raise_exceptions: Raise `RequestFailed` after the run if any row failed.
        show_progress: With False, nothing is printed, and notices go to the logger `localeval`.
        **from_ragas: Ragas's `run_config`, `batch_size`, `callbacks`, `token_usage_parser` and `allow_nest_asyncio`
            are accepted and not used.

    Returns:
        An `EvaluationResult`, whose rows stay on disk until they are asked for.

    Raises:
        InputError: The data or an argument is not valid. This is found before any model loads, where it can be.
        RunIncomplete: The run cannot go on, for instance because the judge has gone. The same call resumes it.
        RequestFailed: A row failed, and `raise_exceptions` is set.

    Example:
        >>> from localeval import evaluate
        >>> evaluate([{"response": "red", "reference": "red box"}], ["token_recall"], show_progress=False)
        {'token_recall': 0.5000}
    """
    note_start(name or experiment_name)
    check_keywords("evaluate", from_ragas, [*_RAGAS_ONLY, *inspect.signature(evaluate).parameters])
    reading = (encoding, split, config, revision, predictions, on, limit, sample, seed, strict)
    options = ScoreOptions(
        as_metrics([metrics] if isinstance(metrics, Metric | str) else metrics or ()),
        InputOptions(column_map or {}, *reading, each_turn, context_separator),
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


def _awaitable(
    function: Callable[_Arguments, EvaluationResult],
) -> Callable[_Arguments, Coroutine[None, None, EvaluationResult]]:
    async def aevaluate(*arguments: _Arguments.args, **options: _Arguments.kwargs) -> EvaluationResult:
        """Scores rows without blocking the event loop. A cancelled call leaves a run that can be resumed.

        Args:
            *arguments: As for `evaluate`.
            **options: As for `evaluate`.

        Returns:
            An `EvaluationResult`.

        Raises:
            LocalevalError: As `evaluate` does.

        Example:
            >>> import asyncio
            >>> from localeval import aevaluate
            >>> asyncio.run(aevaluate([{"response": "a", "reference": "a"}], ["exact_match"], show_progress=False))
            {'exact_match': 1.0000}
        """
        result: EvaluationResult = await await_blocking(function, *arguments, **options)
        return result

    aevaluate.__qualname__ = "aevaluate"
    return aevaluate


aevaluate = _awaitable(evaluate)  # So that a type checker knows its arguments.
