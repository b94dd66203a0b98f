"""Calls the app for every example, stores what it gives, and then scores that."""

import json
import logging
import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any

from localeval.core.backend import Usage
from localeval.core.errors import InputError, LocalevalError
from localeval.core.run import Run, StoredRow
from localeval.core.score import Score
from localeval.data.records import record_json
from localeval.engine.metric import Metric
from localeval.report.progress import row_progress
from localeval.store.database import timestamp
from localeval.store.datasets import Example
from localeval.store.runs import Store
from localeval.utils.no_uploads import no_uploads_anywhere
from localeval.utils.paths import home
from localeval.workflows.experiments.attempts import Attempt, attempt, map_fields
from localeval.workflows.experiments.calling import Caller
from localeval.workflows.experiments.evaluators import Evaluator, by_key, feedback
from localeval.workflows.runs.summary import summarise
from localeval.workflows.score.plan import check_names
from localeval.workflows.score.recording import Recorder, stored_score
from localeval.workflows.score.runners import ModelOptions, Prepared, prepared_runner

logger = logging.getLogger(__name__)


_ERRORS_TOLD = 3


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

    def call(self, target: Callable[..., Any], examples: Sequence[Example], repetitions: int) -> Iterator[Attempt]:
        tries = enumerate((example, number) for number in range(1, repetitions + 1) for example in examples)
        return self.caller.each(lambda one: attempt(target, self.caller, one[0], *one[1]), tries)

    def run(self, attempts: Iterator[Attempt], count: int) -> Run:
        columns = Attempt.columns(self.repeated)
        check_names([metric.name for metric in self.metrics], columns, "an experiment")
        run_id = os.urandom(4).hex()
        with ExitStack() as stack:
            stack.enter_context(no_uploads_anywhere())
            stack.enter_context(row_progress(self.show_progress))  # Shows notices between the stages too.
            # The judge is settled first, so that a wrong name costs no call of the app.
            prepared = stack.enter_context(prepared_runner(self.metrics, self.models))
            store = stack.enter_context(Store(home(), create=True))
            new = Run(
                run_id, f"{self.prefix}-{run_id}", timestamp(), self.source, {}, {}, columns, experiment=self.about
            )
            run = stack.enter_context(store.begin(new, run_id))
            made = self._keep(store, run, attempts, count)
            try:
                usage = self._score_metrics(store, run, made, prepared)
                self._score_own(store, run, made)
            except LocalevalError as error:
                again = f'client.evaluate("{run.id}", evaluators=[...])'
                error.args = (f"{error}\nThe app's outputs are kept: score them with {again}.",)
                raise
            totals: dict[str, Score] = {}
            for evaluator in self.summary_evaluators:
                for key, score in evaluator.on_all(made, self.caller).items():
                    totals[_free_name(key, totals)] = score
            scores = {key: feedback(key, score.value, score.details) for key, score in totals.items()}
            run.experiment = self.about | {"errors": sum(bool(one.error) for one in made), "summary_scores": scores}
            run.summary = summarise(store, run, usage)
            run.summary["failed_rows"] = max(run.summary["failed_rows"], run.experiment["errors"])
            store.finish(run)
            return run

    def _keep(self, store: Store, run: Run, attempts: Iterator[Attempt], count: int) -> list[Attempt]:
        made: list[Attempt] = []
        errors = 0
        with row_progress(self.show_progress) as progress:
            progress.start(count, "Running the app")
            for one in attempts:
                store.save_rows(run, [StoredRow(one.position, record_json(one.record(self.repeated)), {}, None)])
                made.append(one)
                progress.advance(1)
                if one.error and (errors := errors + 1) <= _ERRORS_TOLD:
                    logger.warning("Row %d: the target raised %s", one.position + 1, one.error[:300])
        if errors:
            logger.warning("The target raised on %d of %d rows. They count as failed.", errors, count)
        made.sort(key=lambda one: one.position)
        run.mapping = map_fields(made, self.column_map)
        return made

    def _score_metrics(self, store: Store, run: Run, made: list[Attempt], prepared: Prepared) -> Usage:
        if not self.metrics:
            return Usage()
        for metric in self.metrics if not all(one.error for one in made) else ():
            if need := metric._definition.lacking(run.mapping):
                raise InputError(
                    f"{metric.name} needs {need}, and no key of the inputs or outputs looks like it. "
                    f'Name it, as in column_map={{"{need.split()[0]}": "outputs.KEY"}}.'
                )
        run.metrics |= prepared.metrics
        needed = {need for metric in self.metrics for need in metric._definition.needs}
        with row_progress(self.show_progress) as progress:
            progress.start(len(made))
            recorder = Recorder(store, run, {"user_input", "retrieved_contexts"} - needed, progress, quiet=True)
            run.columns = []  # The recorder lists them as it meets them.
            recorder.record((one.record(self.repeated) for one in made), prepared)
        return prepared.runner.usage

    def _score_own(self, store: Store, run: Run, made: list[Attempt]) -> None:
        def grade(one: Attempt) -> tuple[int, list[dict[str, Score] | Score]]:
            return one.position, [evaluator.on_row(one, self.caller) for evaluator in self.evaluators]

        results = {}
        with row_progress(self.show_progress and bool(self.evaluators)) as progress:
            progress.start(len(made), "Grading")
            for position, found in self.caller.each(grade, made):
                results[position] = found
                progress.advance(1)
        scores: dict[str, list[Score]] = {}
        for number, evaluator in enumerate(self.evaluators):
            for key, column in by_key(evaluator.name, [results[one.position][number] for one in made]).items():
                name = _free_name(key, [*run.metrics, *run.columns])
                run.metrics[name], scores[name] = evaluator.info(key, column), column
        rows = [
            replace(
                row,
                scores={name: stored_score(column[row.position]) for name, column in scores.items()},
                answers=b"".join(made[row.position].answer_keys),
            )
            for row in store.rows(run)
        ]
        store.save_rows(run, rows)


def _free_name(key: str, taken: Collection[str]) -> str:
    name = next(name for name in (key, *(f"{key}_{count + 2}" for count in range(len(taken)))) if name not in taken)
    if name != key:
        logger.warning("The name %s is taken, so a score is called %s.", key, name)
    return name


def stored_attempts(store: Store, run: Run) -> list[Attempt]:
    """Numbered anew, since an interrupted run may have gaps."""
    if not run.from_experiment:
        raise InputError(f"Run {run.id} is no experiment. Score its rows again with evaluate('run:{run.id}', ...).")
    return [Attempt.from_stored(position, json.loads(row.input)) for position, row in enumerate(store.rows(run))]
