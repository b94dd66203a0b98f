"""Chooses where a run's rows are scored: in this process, or on a Ray cluster."""

import math
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from localeval.core.calibration import Calibration
from localeval.core.errors import InputError
from localeval.core.row import Row, extra_columns
from localeval.core.run import MetricInfo
from localeval.core.score import Score
from localeval.engine.cache import Cache, cache_path
from localeval.engine.judge import Judge, Models, as_judge
from localeval.engine.metric import Metric, bind
from localeval.engine.runner import Runner, Task
from localeval.engine.scorer import row_tasks
from localeval.judges.catalogue import stages
from localeval.workflows.score.calibrations import as_calibrated, calibrated

if TYPE_CHECKING:
    from localeval.engine.cluster import Cluster

_PARALLEL_SIZES = ("tensor-parallel-size", "pipeline-parallel-size", "data-parallel-size")


@dataclass(frozen=True)
class ModelOptions:
    llm: Any = None
    embeddings: Any = None
    explain: bool = False
    cache: bool = True
    ray: str | None = None
    workers: int | None = None
    calibrations: Sequence[Calibration] = ()


@dataclass(frozen=True)
class Prepared:
    runner: "Runner[Row | str, Score] | Cluster[Row | str, Score]"
    metrics: dict[str, MetricInfo]
    extra: set[str] | None  # The other columns that the metrics name, or None if no metric can read any.


@contextmanager
def prepared_runner(metrics: Sequence[Metric], options: ModelOptions) -> Iterator[Prepared]:
    if options.workers is not None and (not options.ray or options.workers < 1):
        raise InputError("--workers takes 1 or more, and goes with --ray. Add --ray local, or leave it out.")
    metrics = [as_calibrated(metric, options.calibrations) for metric in metrics]
    named = extra_columns([need for metric in metrics for need in metric._definition.needs])
    extra = named if named or any(metric._definition.code for metric in metrics) else None
    if not options.ray:
        tasks_for, infos = _bind_all(metrics, options)
        with closing(Runner(Cache(cache_path() if options.cache else None), tasks_for)) as runner:
            yield Prepared(runner, infos, extra)
        return
    if not find_spec("ray"):
        raise InputError(
            "--ray needs Ray. Install localeval with its ray extra: pip install '/path/to/localeval[ray]'."
        )
    if options.ray == "local" and "ray" not in sys.modules:
        # Whatever its name says, this keeps Ray to loopback on any system. Ray reads it on import.
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    from localeval.engine.cluster import Cluster, connected, ship_by_value

    metrics = [_for_workers(metric, options) for metric in metrics]
    ship_by_value(metric._definition.function for metric in metrics)
    binder = partial(_bind_all, metrics, replace(options, llm=None, embeddings=None))
    gpus_each = max(map(_gpus_wanted, metrics))
    with (
        connected(options.ray),
        closing(Cluster(binder, cache_path() if options.cache else None, gpus_each, options.workers)) as cluster,
    ):
        yield Prepared(cluster, cluster.metrics(), extra)


def _bind_all(
    metrics: Sequence[Metric], options: ModelOptions
) -> tuple[Callable[[Row | str], dict[str, Task[Score]]], dict[str, MetricInfo]]:
    models = Models(options.llm, options.embeddings)
    bound = calibrated([bind(metric, models, options.explain) for metric in metrics], options.calibrations)
    return partial(row_tasks, [scorer for scorer, _ in bound]), {scorer.name: info for scorer, info in bound}


def _for_workers(metric: Metric, options: ModelOptions) -> Metric:
    """Settles the judge here, so that every worker has the same one."""
    llm = as_judge(metric.llm or options.llm) if "judge" in metric._models() else None
    embeddings = (metric.embeddings or options.embeddings) if "embedder" in metric._models() else None
    if not isinstance(llm, Judge | None) or not isinstance(embeddings, str | os.PathLike | None):
        raise InputError(
            "A wrapped model cannot be sent to Ray's workers. Name the judge by its URL, and the embedder by name."
        )
    return metric(llm=llm, embeddings=embeddings)


def _gpus_wanted(metric: Metric) -> int:
    judges = stages(metric.llm._settings) if isinstance(metric.llm, Judge) else []
    if own := [stage for stage in judges if stage.has_weights]:
        return max(math.prod(int(stage.engine.get(name, 1)) for name in _PARALLEL_SIZES) for stage in own)
    return int("embedder" in metric._models())
