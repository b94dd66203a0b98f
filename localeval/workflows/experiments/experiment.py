"""Calls the app for every example and stores its outputs, then reads them back to score them."""

import logging
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from localeval.core.backend import Usage
from localeval.core.errors import InputError, LocalevalError
from localeval.core.row import LENIENT
from localeval.core.run import NOT_RUN, MetricInfo, Run
from localeval.core.score import Score
from localeval.core.serialization import digest
from localeval.engine.metric import Metric
from localeval.report.progress import row_progress
from localeval.store.database import timestamp
from localeval.store.datasets import Example
from localeval.store.runs import Store
from localeval.utils.no_uploads import no_uploads_anywhere
from localeval.utils.paths import home
from localeval.workflows.experiments.attempts import Attempt, as_record, call_app, map_fields
from localeval.workflows.experiments.calling import Caller
from localeval.workflows.experiments.evaluators import Evaluator, by_key, feedback
from localeval.workflows.experiments.opened_files import watching_files
from localeval.workflows.experiments.resume import Checkpoint, begin_or_resume
from localeval.workflows.experiments.stored import planned_attempts, save_in_batches, stored_attempts
from localeval.workflows.experiments.values import OriginalOutputs, is_plain
from localeval.workflows.runs.summary import summarise
from localeval.workflows.score.plan import check_names
from localeval.workflows.score.recording import Recorder, stored_score
from localeval.workflows.score.runners import ModelOptions, Prepared, prepared_runner

logger = logging.getLogger(__name__)

_MAX_ERROR_WARNINGS = 3


@dataclass(frozen=True)
class Experiment:
    prefix: str
    source: str
    about: dict[str, Any]
    repeated: bool
    metrics: Sequence[Metric]
    evaluators: Sequence[Evaluator]
    summary_evaluators: Sequence[Evaluator]
    models: ModelOptions
    column_map: Mapping[str, str]
    caller: Caller
    show_progress: bool

    def run(self, app: Callable[..., Any], examples: Sequence[Example], repetitions: int, resume: bool | str) -> Run:
        """Starts the experiment, or continues an unfinished one of the same call."""
        with (
            self._prepare(len(examples) * repetitions) as (store, new, prepared),
            closing(OriginalOutputs()) as originals,
        ):
            names = [[one.name for one in group] for group in (self.evaluators, self.summary_evaluators)]
            options = [self.about, repetitions, prepared.metrics, names, self.column_map, self.models.cache]
            call = digest([[digest(example) for example in examples], options])
            with begin_or_resume(store, new, call, app, resume, self.caller.cancellation) as (run, checkpoint):

                def attempts() -> Iterator[Attempt]:
                    for one in stored_attempts(store, run):
                        outputs = originals.get(one.position, one.outputs)
                        yield replace(one, example=examples[one.position % len(examples)], outputs=outputs)

                def call_one(position: int) -> Attempt:
                    repetition, index = divmod(position, len(examples))
                    return call_app(app, self.caller, position, examples[index], repetition + 1)

                resumed = checkpoint if run.id != new.id else None
                pending = self._plan(store, run, planned_attempts(examples, repetitions), prepared.metrics, resumed)
                self._call_app(store, run, call_one, pending, checkpoint, originals)
                return self._score(store, run, prepared, attempts)

    def rescore(self, attempts: Iterable[Attempt], count: int) -> Run:
        """Copies the rows of an earlier experiment into a new run, and scores them."""
        with self._prepare(count) as (store, new, prepared), store.begin(new, new.id) as run:
            save_in_batches(store, run, (one.stored(self.repeated) for one in attempts))
            return self._score(store, run, prepared, lambda: stored_attempts(store, run))

    @contextmanager
    def _prepare(self, count: int) -> Iterator[tuple[Store, Run, Prepared]]:
        columns = Attempt.columns(self.repeated)
        check_names([metric.name for metric in self.metrics], columns, "an experiment")
        run_id, about = os.urandom(4).hex(), self.about | {"calls": count}
        new = Run(run_id, f"{self.prefix}-{run_id}", timestamp(), self.source, {}, {}, columns, experiment=about)
        with (
            no_uploads_anywhere(),
            row_progress(self.show_progress),  # It shows notices between the stages too.
            prepared_runner(self.metrics, self.models) as prepared,  # A wrong judge must not cost a call of the app.
            Store(home(), create=True) as store,
        ):
            yield store, new, prepared

    def _plan(
        self,
        store: Store,
        run: Run,
        planned: Iterator[Attempt],
        metrics: Mapping[str, MetricInfo],
        resumed: Checkpoint | None,
    ) -> list[int]:
        """Stores each call as failed until it is made, so no interruption can lose a row. Returns those to make."""
        assert run.experiment
        stored, count = store.count_rows(run), run.experiment["calls"]
        pending = [one.position for one in stored_attempts(store, run) if one.error == NOT_RUN] + [
            *range(stored, count)
        ]
        run.experiment |= {"not_run": len(pending), "reused": count - len(pending)}
        if resumed:
            run.metrics = {} if pending else dict(metrics)  # Evaluator functions run again, since they may be edited.
            store.drop_scores(run, keep=list(run.metrics))
            logger.warning(
                "Resuming experiment %s of %s: %d of %d outputs are reused. Pass resume=False to start anew.",
                *(run.id, run.created, run.experiment["reused"], count),
            )
        if resumed and resumed.has_objects:
            logger.warning("Evaluators get the reused outputs as they were stored, with objects as dicts or text.")
        save_in_batches(store, run, (one.stored(self.repeated) for one in islice(planned, stored, None)))
        return pending

    def _call_app(
        self,
        store: Store,
        run: Run,
        call: Callable[[int], Attempt],
        pending: list[int],
        checkpoint: Checkpoint,
        originals: OriginalOutputs,
    ) -> None:
        assert run.experiment
        errors = 0
        with row_progress(self.show_progress) as progress, watching_files() as opened:
            progress.start(len(pending), "Running the app")
            for number, one in enumerate(self.caller.each(call, pending), 1):
                row = one.stored(self.repeated)
                if not is_plain(one.outputs) and (self.evaluators or self.summary_evaluators):
                    originals.put(one.position, one.outputs, len(row.input))
                    if not checkpoint.has_objects:
                        checkpoint.has_objects = True
                        checkpoint.save_in(run)
                if number == 1:
                    checkpoint.update_files()
                if checkpoint.add_opened(opened) or number == 1:
                    checkpoint.save_in(run)
                run.experiment["not_run"] = len(pending) - number
                store.save_rows(run, [row])
                progress.advance(1)
                if one.error and (errors := errors + 1) <= _MAX_ERROR_WARNINGS:
                    logger.warning("Row %d: the target raised %s", one.position + 1, one.error[:300])

    def _score(self, store: Store, run: Run, prepared: Prepared, attempts: Callable[[], Iterator[Attempt]]) -> Run:
        assert run.experiment
        count = run.experiment["calls"]
        failures = [one.error == NOT_RUN for one in stored_attempts(store, run) if one.error]
        not_run, errors = sum(failures), failures.count(False)
        if errors:
            logger.warning("The target raised on %d of %d rows. They count as failed.", errors, count)
        if not_run:
            logger.warning("The experiment stopped before %d of its %d calls. They count as failed.", not_run, count)
        run.mapping = map_fields(stored_attempts(store, run), self.column_map)
        try:
            usage = self._score_metrics(store, run, prepared, has_outputs=len(failures) < count)
            self._score_evaluators(store, run, attempts())
        except LocalevalError as error:
            again = f'client.evaluate("{run.id}", evaluators=[...])'
            error.args = (f"{error}\nThe app's outputs are kept: repeat the call, or score them with {again}.",)
            raise
        totals: dict[str, Score] = {}
        for evaluator in self.summary_evaluators:
            for key, score in evaluator.on_all(attempts(), self.caller).items():
                totals[_free_name(key, totals)] = score
        self.caller.check_cancelled()
        scores = {key: feedback(key, score.value, score.details) for key, score in totals.items()}
        about = {key: value for key, value in run.experiment.items() if key != "checkpoint"}
        run = replace(run, experiment=about | {"errors": errors, "not_run": not_run, "summary_scores": scores})
        run.summary = summarise(store, run, usage)
        run.summary["failed_rows"] = max(run.summary["failed_rows"], len(failures))
        store.finish(run)
        return run

    def _score_metrics(self, store: Store, run: Run, prepared: Prepared, has_outputs: bool) -> Usage:
        if not self.metrics:
            return Usage()
        for metric in self.metrics if has_outputs else ():
            if need := metric._definition.lacking(run.mapping):
                raise InputError(
                    f"{metric.name} needs {need}, and no key of the inputs or outputs looks like it. "
                    f'Name it, as in column_map={{"{need.split()[0]}": "outputs.KEY"}}.'
                )
        run.metrics |= prepared.metrics
        needed = {need for metric in self.metrics for need in metric._definition.needs}
        with row_progress(self.show_progress) as progress:
            progress.start(store.count_rows(run))
            optional = {"user_input", "retrieved_contexts", *LENIENT} - needed
            recorder = Recorder(store, run, optional, progress, cancelled=self.caller.cancellation, quiet=True)
            run.columns = []  # The recorder lists them as it reads them.
            recorder.record(map(as_record, store.rows(run)), prepared)
        return prepared.runner.usage

    def _score_evaluators(self, store: Store, run: Run, attempts: Iterator[Attempt]) -> None:
        if not self.evaluators:
            return

        def grade(one: Attempt) -> tuple[int, list[dict[str, Score] | Score], bytes]:
            keys: set[bytes] = set()
            return one.position, [each.on_row(one, self.caller, keys) for each in self.evaluators], b"".join(keys)

        results, answers = {}, {}
        with row_progress(self.show_progress) as progress:
            progress.start(store.count_rows(run), "Grading")
            for position, found, keys in self.caller.each(grade, attempts):
                results[position], answers[position] = found, keys
                progress.advance(1)
        scores: dict[str, list[Score]] = {}
        for number, evaluator in enumerate(self.evaluators):
            for key, column in by_key(evaluator.name, [results[row][number] for row in sorted(results)]).items():
                name = _free_name(key, [*run.metrics, *run.columns])
                run.metrics[name], scores[name] = evaluator.info(key, column), column
        rows = (
            replace(
                row,
                scores={name: stored_score(column[row.position]) for name, column in scores.items()},
                answers=answers[row.position],
            )
            for row in store.rows(run)
        )
        save_in_batches(store, run, rows)


def _free_name(key: str, taken: Collection[str]) -> str:
    name = next(name for name in (key, *(f"{key}_{count + 2}" for count in range(len(taken)))) if name not in taken)
    if name != key:
        logger.warning("The name %s is taken, so a score is called %s.", key, name)
    return name
