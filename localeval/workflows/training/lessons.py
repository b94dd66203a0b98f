"""Decides which rows teach which metric, and which are held out."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from localeval.core.errors import InputError
from localeval.core.row import Row, has_field
from localeval.engine.metric import Metric
from localeval.engine.metric_specs import as_metric
from localeval.workflows.agreement.entries import default_metric
from localeval.workflows.agreement.labels import Labels, read_labels, stored_labels
from localeval.workflows.agreement.table import Table

logger = logging.getLogger(__name__)

Part = Literal["training", "calibration", "test"]

TRAINABLE = ("correctness", "groundedness")
MIN_ROWS, MAX_ROWS = 40, 100_000
_MIN_QUESTIONS = 10
_HELD_OUT: dict[Part, tuple[float, int]] = {"test": (0.2, 300), "calibration": (0.1, 200)}  # A share, and most rows.


@dataclass(frozen=True)
class Lesson:
    """One row under one metric. With no label, the teacher judges it."""

    row: Row
    metric: Metric
    label: bool | None
    question: int  # Its number among the distinct ones.


def trainable_metrics(table: Table, specs: Sequence[Metric | str]) -> list[Metric]:
    metrics = [as_metric(spec) for spec in specs or filter(None, [default_metric(table, pass_or_fail=True)])]
    if not metrics or any(metric._definition.code or metric._definition.name not in TRAINABLE for metric in metrics):
        raise InputError(
            "A judge can be trained for -m correctness, on rows with a response and a reference, and for "
            "-m groundedness, on rows with a response and contexts. Name other columns with --map FIELD=COLUMN."
        )
    return list({metric._definition.name: metric for metric in metrics}.values())


def labels_from_view(table: Table, specs: Sequence[Metric | str]) -> dict[str, Labels]:
    """By the metric that they can teach."""
    names = [as_metric(spec)._definition.name for spec in specs] or TRAINABLE
    return {name: found for name in names if (found := stored_labels(table, name))}


def read_lessons(
    table: Table,
    metrics: Sequence[Metric],
    label: str | None,
    pass_at: float | None,
    has_teacher: bool,
    from_view: Mapping[str, Labels],
) -> list[Lesson]:
    """A label in a column is for the first metric whose fields its row has."""
    if len(table) > MAX_ROWS:
        raise InputError(f"{table.name} has over {MAX_ROWS:,} rows, the limit for training. Add --sample {MAX_ROWS}.")
    labels = read_labels(table, [label], pass_at) if label else None
    if labels and labels.kind != "pass_fail":
        raise InputError(f"{table.name}: {label} holds ratings. Say which of them pass, with --pass-at.")
    lessons = []
    for position, record in enumerate(table.records):
        row = table.row(record)
        given = _label_at(labels, position)
        for metric in metrics:
            given = _label_at(from_view.get(metric._definition.name), position) if from_view else given
            if all(has_field(row, need) and getattr(row, need) for need in metric._definition.needs):
                if given is not None or has_teacher:
                    lessons.append(Lesson(row, metric, given, int(table.questions[position])))
                given = None
    if unused := len(table) - len({id(lesson.row) for lesson in lessons}):
        lacking = "a field that the metric needs" if has_teacher else "a label, or a field that the metric needs"
        logger.warning("%d of %d rows are left out, since they lack %s.", unused, len(table), lacking)
    return lessons


def _label_at(labels: Labels | None, position: int) -> bool | None:
    return bool(labels.values[position]) if labels and np.isfinite(labels.values[position]) else None


def divide(lessons: Sequence[Lesson], metrics: Sequence[Metric], seed: int, source: str) -> dict[Part, list[Lesson]]:
    """All the rows of one question go the same way. Where there are labels, only labelled rows are held out."""
    where: dict[int, Part] = {}
    measured = []
    for metric in metrics:
        own = [lesson for lesson in lessons if lesson.metric is metric]
        own = [lesson for lesson in own if lesson.label is not None] or own
        _check(own, metric, source)
        measured += own
        questions, sizes = np.unique([lesson.question for lesson in own], return_counts=True)
        room = {part: min(share * len(own), most) for part, (share, most) in _HELD_OUT.items()}
        for index in np.random.default_rng(seed).permutation(len(questions)):
            part: Part = next((part for part in room if room[part] > 0), "training")
            if (part := where.setdefault(int(questions[index]), part)) in room:
                room[part] -= sizes[index]
    parts = {part: [one for one in measured if where[one.question] == part] for part in _HELD_OUT}
    return parts | {"training": [one for one in lessons if where.get(one.question, "training") == "training"]}


def _check(lessons: Sequence[Lesson], metric: Metric, source: str) -> None:
    labels = {lesson.label for lesson in lessons}
    questions = len({lesson.question for lesson in lessons})
    if len(lessons) < MIN_ROWS or questions < _MIN_QUESTIONS:
        raise InputError(
            f"{source} has {len(lessons)} {'labelled ' * (None not in labels)}rows on {questions} questions that "
            f"{metric.name} can read. Training needs {MIN_ROWS} rows on {_MIN_QUESTIONS} questions, so add more."
        )
    if labels in ({True}, {False}):
        raise InputError(
            f"{source}: every row for {metric.name} is labelled {'pass' if True in labels else 'fail'}. "
            "Add rows of the other kind."
        )
