"""Scores a source of rows into a stored run."""

import base64
import logging
import os
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from localeval.core.errors import InputError, RunIncomplete
from localeval.core.run import Run
from localeval.core.serialization import digest
from localeval.data.writers.output import check_output
from localeval.engine.metric_specs import as_metrics
from localeval.report.progress import row_progress
from localeval.store.database import timestamp
from localeval.store.runs import Store
from localeval.utils.paths import home
from localeval.workflows.runs.redact import write_rows
from localeval.workflows.runs.summary import summarise
from localeval.workflows.score.disk_space import warn_if_short
from localeval.workflows.score.inputs import InputOptions
from localeval.workflows.score.plan import plan_run
from localeval.workflows.score.recording import Recorder
from localeval.workflows.score.runners import ModelOptions, prepared_runner

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class ScoreOptions:
    metrics: Sequence[Any]
    inputs: InputOptions
    models: ModelOptions
    name: str | None = None
    group_by: str | None = None
    out: Path | None = None
    no_text: bool = False
    show_progress: bool = True
    cancelled: threading.Event | None = None
    content: str | None = None  # A digest of all the rows. With it, a complete run of the same rows is reused.


def score(data: Any, options: ScoreOptions) -> Run:
    inputs = options.inputs
    with row_progress(options.show_progress) as progress:
        metrics = as_metrics(options.metrics or [one.metric for one in options.models.calibrations])
        source, column_map, join = inputs.open(data)
        if options.out:
            check_output(options.out, source.paths)
        plan = plan_run(source, metrics, column_map, options.group_by, inputs)
        with prepared_runner(plan.metrics, options.models) as prepared, Store(home(), create=True) as store:
            new = Run(
                id=os.urandom(4).hex(),
                name=options.name,
                created=timestamp(),
                source=source.name,
                metrics=prepared.metrics,
                mapping=plan.mapping,
                input_paths=[str(path.resolve()) for path in source.paths],
                schema=base64.b64encode(source.schema.serialize()).decode() if source.schema else None,
            )
            new.expected_rows = expected = inputs.expected_rows(source)
            if expected:
                warn_if_short(
                    store.home, options.out, expected, plan.row_size, new.metrics.values(), options.models.cache
                )
            # The first rows find a run to resume, even in a stream. Each stored row is then checked against the input.
            selection = (inputs.limit, inputs.sample, inputs.seed)
            rows = options.content or plan.head_digest
            key = digest([rows, plan.mapping, new.metrics, selection, options.models.cache])
            if options.content and options.models.cache and (earlier := store.completed(key)):
                return earlier
            with store.begin(new, key) as run:
                if stored := store.count_rows(run):
                    logger.info("Resuming run %s, which has %d rows", run.id, stored)
                progress.start(expected)
                recorder = Recorder(store, run, plan.optional, progress, inputs.strict, options.cancelled)
                try:
                    recorder.record(inputs.select(plan.records), prepared)
                except InputError:
                    if not store.count_rows(run):
                        store.delete(run)
                    raise
                except RunIncomplete as error:
                    kept = f"Run {run.id} keeps its {store.count_rows(run)} finished rows"
                    raise RunIncomplete(f"{error}\n{kept}: run the same command to resume it.") from error
                run.summary = summarise(store, run, prepared.runner.usage, plan.group_by)
                if source.layout:
                    run.summary["layout"] = source.layout
                if join:
                    run.summary["predictions"] = {"missing": recorder.unmatched, **join.extras}
                store.finish(run)
        if options.out:
            with Store(home()) as store:
                write_rows(run, lambda: store.rows(run), options.out, options.no_text)
    return run
