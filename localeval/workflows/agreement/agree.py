"""What `localeval agree` does."""

import logging
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from localeval.core.errors import InputError
from localeval.core.run import Run
from localeval.data.writers.output import PAGE_SUFFIXES, check_apart, check_document, check_output, write_document
from localeval.engine.judge import Judge
from localeval.engine.metric import Metric
from localeval.engine.metric_specs import as_metric
from localeval.scoring.builtin import BUILT_IN
from localeval.workflows.agreement.entries import (
    Entry,
    column_entry,
    default_metric,
    no_metric,
    overlap_entry,
    run_entry,
)
from localeval.workflows.agreement.figures import among_judges, human_ceiling
from localeval.workflows.agreement.judge_comparison import JudgeComparison
from localeval.workflows.agreement.labels import Labels, read_labels, stored_labels
from localeval.workflows.agreement.outputs import describe_rows, write_scores
from localeval.workflows.agreement.probing import make_probes
from localeval.workflows.agreement.ranking import Ranking
from localeval.workflows.agreement.sheets import BY_DISAGREEMENT, check_sheet, read_sheets, write_sheet
from localeval.workflows.agreement.table import Table
from localeval.workflows.runs.rows import labelled_metric, named_run
from localeval.workflows.runs.summary import group_name
from localeval.workflows.score.inputs import InputOptions
from localeval.workflows.score.runners import ModelOptions

logger = logging.getLogger(__name__)


_MOST_GROUPS = 30
_ROWS_ON_PAGE = 50
_REAL_DISAGREEMENT = 0.25


@dataclass(frozen=True)
class AgreeOptions:
    inputs: InputOptions
    models: ModelOptions
    make_judge: Callable[[str], Judge]
    judges: Sequence[str] = ()
    scores: Sequence[str] = ()
    metric: Metric | str | None = None
    label_columns: Sequence[str] = ()
    label_sheets: Sequence[Path] = ()
    pass_at: float | None = None
    pair: Sequence[str] | None = None
    trusted: str | None = None
    rank_trusted: bool = False  # To show its cost beside the others'.
    threshold: float | None = None
    group_by: str | None = None
    repeat: int = 1
    probe: bool = False
    out: Sequence[Path] = ()
    no_text: bool = False
    sheet: Path | None = None
    stored_metric: str | None = None  # Of a run whose own scores are compared.
    sheet_rows: int = field(kw_only=True)


def agree(data: Any, options: AgreeOptions) -> dict[str, Any]:
    _check(options)
    run = named_run(data)
    with closing(Table.open(f"run:{run.id}" if run else data, options.inputs, options.pair)) as table:
        for path in options.out:
            inputs = [*table.paths, *options.label_sheets]
            check_document(path, PAGE_SUFFIXES, inputs) if _is_page(path) else check_output(path, inputs)
        groups = _groups(table, options.group_by)
        if (distinct := len(np.unique(table.questions))) < len(table):
            logger.warning(
                "Rows repeat: the %d rows have %d distinct questions, ids or groups. Tests and intervals treat each of "
                "those as one observation.", len(table), distinct,
            )  # fmt: skip
        own, options = _of_run(run, table, options) if run else ([], options)
        labels = _labels(table, options)
        stored = [
            column_entry(table, name, as_metric(options.metric) if options.metric else None) for name in options.scores
        ]
        judged, needs, interrupted = _judge(table, options, labels, has_scores=bool(own or stored))
        entries = judged + own + stored
        for entry in entries:
            entry.on_its_own_scale(options.pass_at)
        if options.trusted:
            [trusted] = [entry for entry in entries if entry.name == options.trusted]
            labels = _labels_by(trusted, options)
        if all(entry.error for entry in entries) and not interrupted:
            raise InputError(f"No judge could start. {entries[0].error}")

        candidates = [entry for entry in entries if entry.name != options.trusted or options.rank_trusted]
        ranking = Ranking(candidates, overlap_entry(table, needs), labels, table.questions, options.threshold)
        result = {"data": table.name, "rows": len(table), "labels": labels and labels.counts}
        result |= ranking.on(np.ones(len(table), bool))
        result["human_ceiling"] = labels and human_ceiling(labels, table.questions)
        working = [entry for entry in entries if entry.scored.any()]
        if len(working) > 1:
            result["among_judges"] = among_judges(working, table.questions, options.threshold, bool(table.pair))
        if groups:
            result |= {
                "group_by": options.group_by,
                "groups": {name: ranking.on(rows) for name, rows in groups.items()},
            }
        result["incomplete"] = interrupted
        _write(table, entries, ranking, result, options)
        return result


def _check(options: AgreeOptions) -> None:
    names = [*options.judges, *options.scores]
    for name in {name for name in names if names.count(name) > 1}:
        raise InputError(f"{name} is given twice. To see how far a judge repeats itself, use --repeat 2.")
    if options.trusted and (options.label_columns or options.label_sheets):
        raise InputError("--trusted replaces labels. Leave out one of the two.")
    if options.trusted and not set(names) - {options.trusted}:
        raise InputError("--trusted needs another judge to compare with it. Add --judge or --scores.")
    if options.scores and not options.judges and not options.metric and (options.probe or options.repeat > 1):
        raise InputError("--probe and --repeat need a judge that runs. Add --judge.")
    if options.pair and options.pass_at is not None:
        raise InputError("--pass-at applies to ratings, and not to a --pair. Leave it out.")
    if options.sheet:
        check_sheet(options.sheet)
    check_apart([*(("--out", path) for path in options.out), ("--sheet", options.sheet)])


def _of_run(run: Run, table: Table, options: AgreeOptions) -> tuple[list[Entry], AgreeOptions]:
    """A run's own scores enter as a judge, with no model loaded."""
    name = labelled_metric(run, options.metric)
    if options.pair or len(table) != (run.summary or {})["rows"]:
        raise InputError(f"The run {run.id} is taken whole. Write run:{run.id} to score some of its rows again.")
    kind = run.metrics[name].metric
    if options.judges and kind not in BUILT_IN:
        raise InputError(f"{name} is not built in. For another judge, give run:{run.id} and -m with its definition.")
    entry = run_entry(run.name or run.id, [run], name)
    return [entry], replace(options, metric=kind if kind in BUILT_IN else None, stored_metric=kind)


def _labels(table: Table, options: AgreeOptions) -> Labels | None:
    columns = options.label_columns
    if options.trusted:
        return None
    if not columns and not options.label_sheets:
        has_column = "label" in table.columns and any(value not in (None, "") for _, value in table.cells("label"))
        spec = options.metric or default_metric(table, pass_or_fail=True)
        kind = options.stored_metric or (spec and not has_column and as_metric(spec)._definition.name)
        if kind and (found := stored_labels(table, kind)):  # In a file, its own column comes first.
            return found
        if not has_column:
            given = len(options.judges) + len(options.scores) + bool(options.stored_metric)
            if given < 2 and not options.probe and options.repeat == 1:
                raise InputError(
                    "There is nothing to compare with. Add --label COLUMN, a second judge, --probe or --repeat, or "
                    "label some rows in `localeval view`."
                )
            return None
        logger.info("Labels: the column label")
        columns = ["label"]
    sheets = read_sheets(table, options.label_sheets)
    if not sheets.random:
        logger.warning("The sheet holds the hardest rows, so agreement on them is lower than on all rows.")
    return read_labels(table, columns, options.pass_at, sheets.labels)


def _labels_by(trusted: Entry, options: AgreeOptions) -> Labels:
    if not trusted.scored.any():
        raise InputError(f"The trusted judge {trusted.name} scored no row. {trusted.error or 'See `localeval runs`.'}")
    if trusted.pass_threshold is None and options.threshold is None and not options.pair:
        raise InputError(f"The scores of {trusted.name} are not between 0 and 1. Say which pass, with --threshold.")
    values = trusted.graded if options.pair else trusted.verdicts(options.threshold)
    return Labels("preference" if options.pair else "pass_fail", values, values[:, None], by=trusted.name)


def _judge(
    table: Table, options: AgreeOptions, labels: Labels | None, has_scores: bool
) -> tuple[list[Entry], Sequence[str], bool]:
    """The judges' entries, the fields that their metric needs, and whether one stopped midway."""
    spec = options.metric or default_metric(table, not table.pair and (not labels or labels.kind == "pass_fail"))
    specs = list(options.judges)
    if options.trusted and options.trusted not in (*specs, *options.scores):
        specs.append(options.trusted)
    metric = as_metric(spec) if spec else None
    if not specs and options.metric and not options.stored_metric and metric and "judge" not in metric._models():
        specs = [str(options.metric)]
    elif not specs and (not has_scores or options.probe or options.repeat > 1):
        specs = ["auto"]
    if not specs:
        return [], (metric._definition if metric else BUILT_IN["correctness"]).needs, False
    if not metric:
        raise no_metric(table)
    if not options.metric:
        logger.info("Metric: %s", spec)
    if "judge" not in metric._models() and options.judges:
        logger.warning("%s asks no judge, so every --judge gives the same scores.", metric.name)
    make_judge = options.make_judge if "judge" in metric._models() else lambda _: None
    probes = make_probes(table, metric) if options.probe else ()
    comparison = JudgeComparison(
        table, metric, options.models, make_judge, options.inputs.strict, options.threshold, options.repeat, probes
    )
    return comparison.run(specs), metric._definition.needs, comparison.interrupted


def _groups(table: Table, column: str | None) -> dict[str, Any]:
    if not column:
        return {}
    numbers: dict[str, int] = {}
    cells = table.cells(table.column(column, "--group-by"))
    index = np.array([numbers.setdefault(group_name(value), len(numbers)) for _, value in cells])
    if len(numbers) > _MOST_GROUPS:
        # So many values name no groups worth a table of their own, but they do say which rows belong together.
        logger.info(
            "%s has over %d values, so it only decides which rows are resampled together.", column, _MOST_GROUPS
        )
        table.questions = index
        return {}
    return {name: index == numbers[name] for name in sorted(numbers)}


def _write(table: Table, entries: list[Entry], ranking: Ranking, result: dict[str, Any], options: AgreeOptions) -> None:
    spread = ranking.disagreement(bool(table.pair))
    if ranking.labels is None and len(entries) == 1:  # A lone judge disagrees with nobody, but it can be unsure.
        spread = np.nan_to_num(1 - 2 * np.abs(entries[0].graded - 0.5))
    order = [int(position) for position in np.argsort(-spread, kind="stable") if spread[position] > 0]
    for path in options.out:
        if _is_page(path):
            from localeval.report.agreement_page import agreement_page

            disputed = [position for position in order if spread[position] > _REAL_DISAGREEMENT]
            by_judge = {
                one.name: replace(ranking, entries=[one]).disagreement(bool(table.pair)) > _REAL_DISAGREEMENT
                for one in entries
                if ranking.labels and len(entries) > 1
            }
            queues = [disputed, *([one for one in disputed if own[one]] for own in by_judge.values())]
            shown = {position for queue in queues for position in queue[:_ROWS_ON_PAGE]}
            rows = describe_rows(
                table, [one for one in disputed if one in shown], entries, ranking.labels, options.no_text
            )
            for row in rows:
                row["against"] = [name for name, own in by_judge.items() if own[row["row"] - 1]]
            counts = {name: int(own.sum()) for name, own in by_judge.items()}
            write_document(agreement_page(result, rows, len(disputed), counts), path)
        else:
            write_scores(table, entries, path, options.no_text)
    if options.sheet:
        write_sheet(table, order[: options.sheet_rows], BY_DISAGREEMENT, options.sheet)


def _is_page(path: Path) -> bool:
    return path.suffix.lower() in PAGE_SUFFIXES
