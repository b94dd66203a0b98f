"""What `localeval calibrate` does."""

import logging
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from localeval.core.calibration import Calibration
from localeval.core.errors import InputError, RunIncomplete
from localeval.core.run import Run
from localeval.data.writers.output import check_apart, check_document
from localeval.engine.judge import Judge
from localeval.engine.metric_specs import as_metric
from localeval.stats import agreement as stats
from localeval.stats.arrays import Array
from localeval.stats.bootstrap import estimate
from localeval.stats.calibration import FOLDS, cross_validate, fit_curve
from localeval.stats.intervals import RunningMean
from localeval.stats.prediction_powered import pass_rate
from localeval.store.runs import Store
from localeval.utils.paths import home_path
from localeval.workflows.agreement.entries import Entry, column_entry, default_metric, no_metric, run_entry
from localeval.workflows.agreement.judge_comparison import JudgeComparison
from localeval.workflows.agreement.labels import Labels, read_labels, stored_labels
from localeval.workflows.agreement.sheets import AT_RANDOM, check_sheet, read_sheets, write_sheet
from localeval.workflows.agreement.table import Table
from localeval.workflows.runs.labels import all_labels, random_sample
from localeval.workflows.runs.rows import labelled_metric, named_run, stored_source
from localeval.workflows.score.calibrations import write_calibration
from localeval.workflows.score.inputs import InputOptions
from localeval.workflows.score.runners import ModelOptions

logger = logging.getLogger(__name__)


_FEWEST_OF_EACH = 5
_FEWEST_LABELS = 10


@dataclass(frozen=True)
class CalibrateOptions:
    inputs: InputOptions
    models: ModelOptions
    make_judge: Callable[[str], Judge]
    judge: str | None = None
    scores: str | None = None
    metric: str | None = None
    label_columns: Sequence[str] = ()
    label_sheets: Sequence[Path] = ()
    pass_at: float | None = None
    out: Path | None = None
    sheet: Path | None = None
    sheet_rows: int = field(kw_only=True)


def calibrate(data: str, options: CalibrateOptions) -> dict[str, Any]:
    _check(options)
    run = _stored_run(data, options)
    table = Table(*stored_source(run)) if run else Table.open(data, options.inputs)
    with closing(table):
        if options.out:
            check_document(options.out, [".json"], [*table.paths, *options.label_sheets])
        only_draws = options.sheet and not (options.out or options.label_columns or options.label_sheets)
        result = {"rows": len(table), "labels": None} if only_draws else _fit(table, run, options)
        if options.sheet:  # Last, since a sheet left by a refused command would block the next one.
            drawn = np.random.default_rng(options.inputs.seed).permutation(len(table))[: options.sheet_rows]
            write_sheet(table, map(int, drawn), AT_RANDOM, options.sheet)
        return result


def _check(options: CalibrateOptions) -> None:
    if options.scores and options.judge:
        raise InputError("Calibrate one thing at a time: --judge or --scores.")
    if options.sheet:
        check_sheet(options.sheet)
    check_apart([("--out", options.out), ("--sheet", options.sheet)])


def _labels(table: Table, run: Run | None, options: CalibrateOptions) -> tuple[Labels, Array]:
    """The labels, and again those of them that are a fair sample, with NaN for all other rows."""
    sample = np.full(len(table), np.nan)
    if options.label_columns or options.label_sheets:
        sheets = read_sheets(table, options.label_sheets)
        labels = read_labels(table, options.label_columns, options.pass_at, sheets.labels)
        return labels, labels.values if sheets.random else sample
    found = None
    if run and all_labels():
        found = stored_labels(table, kind := run.metrics[labelled_metric(run, options.metric)].metric)
        with Store(home_path()) as store:
            drawn = random_sample(store, run, all_labels(kind))
        sample[[*drawn]] = [*drawn.values()]
    elif all_labels() and (spec := options.metric or default_metric(table, pass_or_fail=True)):
        found = stored_labels(table, as_metric(spec)._definition.name)
    if not found:
        raise InputError(
            "Name the labels with --label COLUMN or --from-sheet SHEET, or give some in `localeval view`. "
            "--sheet FILE, with no --out, makes a sheet."
        )
    return found, sample


def _fit(table: Table, run: Run | None, options: CalibrateOptions) -> dict[str, Any]:
    labels, sample = _labels(table, run, options)
    if labels.kind != "pass_fail":
        raise InputError("The labels are ratings. Say which of them pass, as in --pass-at 3.")
    labelled = np.isfinite(labels.values)
    if labelled.sum() < _FEWEST_LABELS:
        raise InputError(f"Only {labelled.sum()} rows have a label. Label at least {_FEWEST_LABELS}, or better 100.")
    entry, metric, signature = _scores(table, run, options)
    entry.on_its_own_scale(options.pass_at)
    if entry.pass_threshold is None:  # Then the fit is compared with the middle of the scores.
        entry.pass_threshold = float(np.nanmin(entry.values) + np.nanmax(entry.values)) / 2

    result: dict[str, Any] = {"rows": len(table), "labels": labels.counts, "metric": metric, "pass_rate": None}
    if np.isfinite(sample).sum() < _FEWEST_LABELS:
        logger.warning("The labelled rows were not chosen at random, so no pass rate can be estimated from them.")
    elif np.isnan(sample).any() and entry.scored.any():
        result["pass_rate"] = _pass_rate(entry, sample, np.isfinite(sample))
    rows = labelled & entry.scored
    scores, truth, questions = entry.graded[rows], labels.values[rows], table.questions[rows]
    if min(len(np.unique(questions[truth == side])) for side in (0, 1)) < _FEWEST_OF_EACH:
        problem = f"A fit needs passes and fails on {_FEWEST_OF_EACH} scored questions each. Label more rows."
        if options.out or not result["pass_rate"]:
            raise InputError(problem)
        logger.warning("%s", problem)
        return result
    calibration = Calibration(metric or "", signature, fit_curve(scores, truth, entry.has_probability))
    if calibration.curve.slope < 0:
        logger.warning("People pass the lower scores more often. Check the labels, and the metric's direction.")
    result |= {"n": len(truth), **asdict(calibration.curve), "calibration": calibration.identity}
    result["cross_validated"] = _gain(entry, rows, truth, questions)
    if options.out:
        write_calibration(calibration, {key: result[key] for key in ("n", "cross_validated")}, options.out)
    return result | {"out": options.out and str(options.out)}


def _stored_run(data: str, options: CalibrateOptions) -> Run | None:
    run = named_run(data)
    unused = ("predictions", "limit", "sample", "encoding", "split", "config", "revision")
    given = {"judge": options.judge, "map": options.inputs.column_map}
    given |= {name: getattr(options.inputs, name) for name in unused}
    if run and (refused := [f"--{name}" for name, value in given.items() if value]):
        raise InputError(f"The run {data} has its rows and scores. Leave out {' and '.join(refused)}.")
    return run


def _scores(
    table: Table, run: Run | None, options: CalibrateOptions
) -> tuple[Entry, str | None, dict[str, str] | None]:
    """The scores, and the metric and signature that they stand for."""
    if options.scores:
        spec = options.metric or (options.scores if options.out else None)
        try:
            metric = as_metric(spec) if spec else None
        except InputError:
            if options.metric:
                raise
            raise InputError(f"Say with -m which metric made {options.scores}, so that `score` can apply it.") from None
        return column_entry(table, options.scores, metric), metric._definition.name if metric else None, None
    if run:
        name = labelled_metric(run, options.metric)
        if "calibration" in run.metrics[name].signature:
            raise InputError(f"{name} is calibrated already in run {run.id}. Score the rows without --calibration.")
        entry, info = run_entry(run.id, [run], name), run.metrics[name]
    else:
        if not (spec := options.metric or default_metric(table, pass_or_fail=True)):
            raise no_metric(table)
        comparison = JudgeComparison(table, as_metric(spec), options.models, options.make_judge, options.inputs.strict)
        [entry] = comparison.run([options.judge or "auto"])
        if entry.error:
            raise (RunIncomplete if comparison.interrupted else InputError)(entry.error)
        [info] = entry.runs[0].metrics.values()
    return entry, info.metric, info.signature


def _gain(entry: Entry, rows: Array, truth: Array, questions: Array) -> dict[str, Any]:
    """Each statistic as the judge stands, and on rows that the fit has not seen."""
    scores = entry.graded[rows]
    held_out = cross_validate(scores, truth, questions, entry.has_probability)
    verdicts = entry.verdicts(None)[rows], held_out.passes
    probabilities = np.clip(scores, 0, 1), held_out.probabilities
    found: dict[str, Any] = {"folds": FOLDS}
    for statistic, series in (
        (stats.kappa, verdicts),
        (stats.balanced_accuracy, verdicts),
        (stats.brier, probabilities),
        (stats.calibration_error, probabilities),
    ):
        before, after = (estimate(statistic, truth, one, groups=questions) for one in series)
        change = after - before
        found[statistic.__name__] = {
            "before": before.value,
            "after": after.value,
            "change": change.value,
            "ci": change.interval,
        }
    return found


def _pass_rate(entry: Entry, labels: Array, labelled: Array) -> dict[str, Any]:
    # A row with no score still counts: any fixed guess for it leaves the estimate unbiased.
    scores = np.where(entry.scored, entry.graded, entry.graded[entry.scored].mean())
    rate, interval = pass_rate(labels[labelled], scores[labelled], scores[~labelled])
    alone = RunningMean()
    for label in labels[labelled]:
        alone.add(float(label))
    return {
        "estimate": rate,
        "ci": list(interval),
        "judge": float(np.nanmean(entry.verdicts(None))),
        "labels_alone": {"estimate": alone.mean, "ci": list(alone.interval() or ())},
    }
