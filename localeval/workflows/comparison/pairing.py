"""Finds which rows of two runs are the same."""

import logging
from dataclasses import dataclass

import numpy as np

from localeval.core.errors import InputError
from localeval.core.signature import differences
from localeval.stats.arrays import Array
from localeval.workflows.comparison.snapshot import Snapshot

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Side:
    """One run's rows, grouped into units that both runs number alike. A unit is a row with its repetitions."""

    snapshot: Snapshot
    units: Array
    count: int

    @property
    def present(self) -> Array:
        return np.asarray(np.bincount(self.units, minlength=self.count) > 0)

    def means(self, metric: str) -> Array:
        """For each unit, and NaN where it has no score."""
        values = self.snapshot.values[metric]
        scored = np.isfinite(values)
        sums, counts = (np.bincount(self.units[scored], weights, self.count) for weights in (values[scored], None))
        return np.asarray(sums / np.where(counts, counts, np.nan))

    def position(self, unit: int, metric: str, worst: bool) -> int:
        """A unit's worst row, or its best."""
        rows = np.flatnonzero(self.units == unit)
        sign = 1 if self.snapshot.metrics[metric].higher_is_better == worst else -1
        return int(rows[np.argsort(sign * self.snapshot.values[metric][rows], kind="stable")[0]])


@dataclass(frozen=True)
class Pairing:
    by: str
    base: Side
    new: Side

    def gains(self, metric: str) -> Array:
        """For each unit, how much better the new run is."""
        sign = 1 if self.new.snapshot.metrics[metric].higher_is_better else -1
        return np.asarray(sign * (self.new.means(metric) - self.base.means(metric)))


def pair(base: Snapshot, new: Snapshot) -> Pairing:
    both = (base, new)
    datasets = [one.run and one.run.experiment and one.run.experiment["dataset"] for one in both]
    if all(datasets) and datasets[0] != datasets[1]:
        logger.warning(
            "The runs used other versions of the data: %s, and %s.", *(one.run.source for one in both if one.run)
        )
    usable = False
    for by, keys in (("id", [one.ids for one in both]), ("question", [one.questions for one in both])):
        if all(_identifies(own, one) for own, one in zip(keys, both, strict=True)):
            usable = True
            shared, here, there = np.intersect1d(keys[0], keys[1], return_indices=True)
            if len(shared):
                if by == "id" and (changed := int((base.questions[here] != new.questions[there]).sum())):
                    logger.warning("%d of the %d rows that share an id have another question.", changed, len(shared))
                # A row with no key, such as a broken line, is a unit of its own.
                names, units = np.unique(np.concatenate(keys), return_inverse=True)
                blank = np.concatenate(keys) == 0
                units[blank] = len(names) + np.arange(blank.sum())
                count = len(names) + int(blank.sum())
                return Pairing(by, Side(base, units[: len(keys[0])], count), Side(new, units[len(keys[0]) :], count))
    if np.array_equal(base.questions, new.questions) and (base.questions.any() or np.array_equal(base.ids, new.ids)):
        positions = np.arange(len(base.questions))
        return Pairing("position", Side(base, positions, len(positions)), Side(new, positions, len(positions)))
    if usable:
        raise InputError(f"{base.name} and {new.name} have no row in common. Compare runs on the same data.")
    raise InputError(
        f"Cannot tell which rows of {base.name} and {new.name} belong together: neither ids nor questions are unique, "
        "and the questions are not the same in order. Give each row a unique id."
    )


def shared_metrics(base: Snapshot, new: Snapshot) -> list[str]:
    if not (names := [name for name in new.metrics if name in base.metrics]):
        raise InputError(
            f"{base.name} ({', '.join(base.metrics)}) and {new.name} ({', '.join(new.metrics)}) have no metric in "
            "common. Score both with the same one."
        )
    return names


def signature_changes(base: Snapshot, new: Snapshot, names: list[str]) -> dict[str, list[str]]:
    """The fields that differ, for each metric in which any does."""
    changes = {name: differences(base.metrics[name].signature, new.metrics[name].signature) for name in names}
    return {name: fields for name, fields in changes.items() if fields}


def check_signatures(base: Snapshot, new: Snapshot, names: list[str], force: bool) -> dict[str, list[str]]:
    """Refuses scores that were made in different ways, unless the user insists. Gives the changes."""
    if changes := signature_changes(base, new, names):
        listing = "".join(f"\n  {name}: {field}" for name, fields in changes.items() for field in fields)
        message = f"The signatures of {base.name} and {new.name} differ, so a change may not be the system's:{listing}"
        if not force:
            raise InputError(f"{message}\nScore both the same way (`localeval score run:RUN`), or add --force.")
        logger.warning("%s", message)
    return changes


def _identifies(keys: Array, snapshot: Snapshot) -> bool:
    """Whether every row that has a score has a key, and its own."""
    scored = np.any([np.isfinite(values) for values in snapshot.values.values()], 0)
    given = keys[keys != 0]
    # Repetitions share their keys, so a question only has to be as telling as the id.
    units = len(np.unique(snapshot.ids[snapshot.ids != 0])) if snapshot.repeated else len(given)
    return bool(len(given) and len(np.unique(given)) >= units and not (scored & (keys == 0)).any())
