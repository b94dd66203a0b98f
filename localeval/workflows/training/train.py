"""What `localeval train` does."""

import logging
import random
import shutil
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from localeval.core.errors import InputError, RunIncomplete
from localeval.core.serialization import digest
from localeval.data.writers.output import check_folder, write_folder
from localeval.engine.judge import Judge
from localeval.engine.metric import Metric
from localeval.hub.trained import MODEL_CARD, Trained, holds_only_a_judge, read_trained
from localeval.hub.weights import ModelRef, Weights
from localeval.inference.fine_tuning import RECIPE_VERSION, Encoded, entails, fine_tune, planned_steps
from localeval.inference.hardware import release_memory
from localeval.judges.catalogue import EMBEDDED_JUDGE, auto_judge, catalogue
from localeval.judges.registry import close_backends
from localeval.report.progress import row_progress
from localeval.report.training import model_card
from localeval.stats.calibration import fit_curve
from localeval.utils.paths import home
from localeval.workflows.agreement.table import Table
from localeval.workflows.runs.rows import named_run
from localeval.workflows.score.inputs import InputOptions
from localeval.workflows.training.encoding import encode
from localeval.workflows.training.examples import Example, Reading, from_label, from_teacher, read_rows, twins_of
from localeval.workflows.training.held_out import compare_judges
from localeval.workflows.training.lessons import Lesson, divide, labels_from_view, read_lessons, trainable_metrics

logger = logging.getLogger(__name__)

_FEW_EXAMPLES = 1000
_MIN_OF_A_CLASS = 3  # For a calibration.


@dataclass(frozen=True)
class TrainOptions:
    out: Path
    inputs: InputOptions = field(default_factory=InputOptions)
    metrics: Sequence[Metric | str] = ()
    label: str | None = None
    pass_at: float | None = None
    teacher: Judge | None = None
    base: str | None = None


def train(data: Any, options: TrainOptions) -> dict[str, Any]:
    seed = options.inputs.seed
    run = named_run(data)
    with closing(Table.open(f"run:{run.id}" if run else data, options.inputs)) as table:
        check_folder(options.out, table.paths, holds_only_a_judge)
        has_column = options.label or (not run and "label" in table.columns)
        given = {} if has_column else labels_from_view(table, options.metrics)
        label = options.label or (None if given or options.teacher or "label" not in table.columns else "label")
        if not (label or given or options.teacher):
            raise InputError(f"{table.name} has no column label. Name the labels with --label, or give a --teacher.")
        if not (label or given) and "label" in table.columns:
            logger.warning("The teacher grades every row. To learn from the column label too, add --label label.")
        metrics = trainable_metrics(table, options.metrics or [*given])
        lessons = read_lessons(table, metrics, label, options.pass_at, bool(options.teacher), given)
        parts = divide(lessons, metrics, seed, table.name)
    base = _base(options.base)
    examples, twins = _examples(parts["training"], metrics, options)
    calibration = _labelled(parts["calibration"], metrics, options)
    close_backends()  # Training needs the teacher's memory.
    encoded = encode([*examples, *twins], base)
    if len({one.target >= 0.5 for one in encoded}) < 2:
        raise InputError(f"{table.name} gives no examples of both verdicts to learn from. Add rows of the other kind.")

    work = home("training") / digest([RECIPE_VERSION, base.identity, seed, encoded])[:16]
    try:
        lock = FileLock(work.with_suffix(".lock")).acquire(blocking=False)
    except Timeout:
        raise RunIncomplete("Another process is training this very judge. Wait for it to end.") from None
    with lock:
        manifest = Trained(
            base_model=str(base.own_folder or base.ref.model),
            base_revision=None if base.own_folder else base.folder.name,
            metrics=[metric._definition.name for metric in metrics],
        )
        _fit(base, encoded, seed, work)
        release_memory()
        manifest.write(draft := work / "judge")
        manifest = manifest.model_copy(update=_calibration(draft, calibration, metrics))
        manifest.write(draft)
        result = {
            "out": str(options.out),
            "base": manifest.base_model,
            "seed": seed,
            "teacher": options.teacher and options.teacher._settings.spec,
            "split": {part: len(rows) for part, rows in parts.items()},
            "examples": len(encoded),
            "twins": len(twins),
            "calibrated": (manifest.slope, manifest.intercept) != (1, 0),
        }
        (draft / MODEL_CARD).write_text(model_card(result, manifest.metrics, {}), encoding="utf-8")
        write_folder(draft, options.out, holds_only_a_judge)

        new = f"./{options.out}" if str(options.out) in (*catalogue(), "auto") else str(options.out)
        others = [f"verifier:{base.ref.model}"] * entails(base) + [auto_judge()[0]]
        tables = {
            name: compare_judges(_of(parts["test"], metric), metric, new, others, options.teacher)
            for name, metric in zip(manifest.metrics, metrics, strict=True)
        }
        (draft / MODEL_CARD).write_text(model_card(result, manifest.metrics, tables), encoding="utf-8")
        write_folder(draft, options.out, holds_only_a_judge)
        shutil.rmtree(work)
    return tables[manifest.metrics[0]] | {"training": result, "metrics": tables}


def _base(name: str | None) -> Weights:
    """The default is the embedded judge's second reader, which every bundle of that judge holds."""
    default = catalogue()[EMBEDDED_JUDGE].second_reader
    assert default
    if name and read_trained(name):
        raise InputError(f"--base {name} is a trained judge. Train again from its base, on all of the rows.")
    base = Weights(ModelRef(model=name) if name and name != default.model else default)
    config = base.read_json("config.json")
    if config.get("is_encoder_decoder") or any("CausalLM" in one for one in config.get("architectures", ())):
        raise InputError(f"--base {name} writes text. Give an encoder, such as {default.model}.")
    return base


def _of(lessons: Sequence[Lesson], metric: Metric, when: Callable[[Lesson], bool] = bool) -> list[Lesson]:
    return [lesson for lesson in lessons if lesson.metric is metric and when(lesson)]


def _taught(lessons: Sequence[Lesson], metric: Metric, options: TrainOptions) -> list[Reading]:
    """The teacher's readings of rows that have no label."""
    if not lessons:
        return []
    readings = read_rows([lesson.row for lesson in lessons], metric, options.teacher)
    if failed := [reading.score for reading in readings if reading.score.status == "failed"]:
        logger.warning(
            "The teacher failed on %d rows, which are left out. The first: %s", len(failed), failed[0].reason
        )
    return readings


def _examples(
    lessons: Sequence[Lesson], metrics: Sequence[Metric], options: TrainOptions
) -> tuple[list[Example], list[Example]]:
    """Those that the rows give, and those from twins. Twins are artificial, so they stay the smaller share."""

    def labelled(pairs: Sequence[tuple[Any, Any]], metric: Metric) -> list[Example]:
        readings = read_rows([row for row, _ in pairs], metric, None)
        return [one for found, pair in zip(readings, pairs, strict=True) for one in from_label(found, pair[1])]

    examples: list[Example] = []
    for metric in metrics:
        examples += labelled([(one.row, one.label) for one in _of(lessons, metric) if one.label is not None], metric)
        readings = _taught(_of(lessons, metric, lambda lesson: lesson.label is None), metric, options)
        examples += [one for found in readings if found.score.status == "scored" for one in from_teacher(found)]
    twins: list[Example] = []
    for metric in metrics if len(examples) < _FEW_EXAMPLES else ():
        twins += labelled(list(twins_of((lesson.row for lesson in _of(lessons, metric)), metric)), metric)
    twins = list(dict.fromkeys(twins))
    return examples, random.Random(options.inputs.seed).sample(twins, min(len(twins), len(examples) // 2))


def _labelled(lessons: Sequence[Lesson], metrics: Sequence[Metric], options: TrainOptions) -> list[Lesson]:
    found = [lesson for lesson in lessons if lesson.label is not None]
    for metric in metrics:
        blank = _of(lessons, metric, lambda lesson: lesson.label is None)
        found += [
            Lesson(lesson.row, metric, bool(reading.score.value), lesson.question)
            for lesson, reading in zip(blank, _taught(blank, metric, options), strict=True)
            if reading.score.status == "scored"
        ]
    return found


def _fit(base: Weights, encoded: Sequence[Encoded], seed: int, work: Path) -> None:
    done = 0
    with row_progress(True) as progress:
        progress.start(planned_steps(len(encoded)), "Training", "steps")

        def on_step(step: int) -> None:
            nonlocal done
            if step > done + 1:
                logger.info("Resuming after step %d.", step - 1)
            progress.advance(step - done)
            done = step

        fine_tune(base, encoded, seed, work / "checkpoints", work / "judge", on_step)


def _calibration(folder: Path, lessons: Sequence[Lesson], metrics: Sequence[Metric]) -> dict[str, float]:
    """Fitted on whole rows, since a row's best reference or weakest statement is what decides."""
    pairs = []
    with Judge(folder) as judge:
        for metric in metrics:
            own = _of(lessons, metric)
            readings = read_rows([lesson.row for lesson in own], metric, judge)
            pairs += [(_deciding(found), lesson.label) for found, lesson in zip(readings, own, strict=True)]
    # A probability of 0 or 1 comes from a rule, which no calibration moves.
    scores, truth = np.array([pair for pair in pairs if 0 < pair[0] < 1], float).reshape(-1, 2).T
    if min(truth.sum(), (1 - truth).sum()) >= _MIN_OF_A_CLASS and (curve := fit_curve(scores, truth, True)).slope > 0:
        return {"slope": round(curve.slope, 4), "intercept": round(curve.intercept, 4)}
    logger.warning("The judge is not calibrated: its held-out rows are too few, or it does not rank them rightly.")
    return {}


def _deciding(reading: Reading) -> float:
    details = reading.score.details
    if any(request.locate for request, _ in reading.asked):
        return float(min((statement["probability"] for statement in details.get("statements", ())), default=0))
    return float(details.get("probability") or 0)
