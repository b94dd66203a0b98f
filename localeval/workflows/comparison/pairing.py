"""Finds which rows of two runs are the same."""

import logging
import math
import shlex
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from localeval.core.errors import InputError
from localeval.core.signature import differences
from localeval.stats.arrays import Array
from localeval.stats.paired import Paired, paired_test
from localeval.workflows.comparison.snapshot import Snapshot, tells_rows_apart

logger = logging.getLogger(__name__)

_NEARLY_ALL = 0.95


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

    def units_by_content(self) -> dict[int, int]:
        """The unit of each text that only one unit has."""
        pairs = set(zip(self.snapshot.contents.tolist(), self.units.tolist(), strict=True))
        counts = Counter(content for content, _ in pairs)
        return {content: unit for content, unit in pairs if content and counts[content] == 1}

    def contents(self) -> Array:
        """For each unit, and 0 where it has none."""
        found = np.zeros(self.count, np.uint64)
        found[self.units] = self.snapshot.contents
        return found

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
    confirmed: bool = True  # Whether some text shows that the paired rows are the same rows.
    warnings: tuple[str, ...] = ()

    @property
    def all_warnings(self) -> list[str]:
        return [*self.warnings, *([] if self.confirmed else [unconfirmed(self)])]

    def gains(self, metric: str) -> Array:
        """For each unit, how much better the new run is."""
        sign = 1 if self.new.snapshot.metrics[metric].higher_is_better else -1
        return np.asarray(sign * (self.new.means(metric) - self.base.means(metric)))

    def limit(self, metric: str) -> float:
        """The largest possible difference. A metric with no bounds counts as 0 to 1 if all its scores lie there."""
        base, new = self.base.snapshot, self.new.snapshot
        if base.is_same_run(new):
            return 0.0
        values = np.r_[base.values[metric], new.values[metric]]
        low, high = new.metrics[metric].bounds or (0, 1)
        return math.inf if ((values < low) | (values > high)).any() else float(high - low)

    def groups(self) -> Array:
        """For each unit. Copies of a row, and the turns of a conversation, have the same value."""
        groups = np.zeros(self.new.count, np.uint64)
        groups[self.new.units] = self.new.snapshot.groups
        side = self.new if self.new.snapshot.conversations.any() else self.base
        turns = side.snapshot.conversations != 0
        groups[side.units[turns]] = ~side.snapshot.conversations[turns]  # Inverted, so that none is a row's number.
        return groups

    def test(self, differences: Array, limit: float) -> Paired | None:
        """Tests the units that have a difference, or returns None if none has."""
        if not (known := np.isfinite(differences)).any():
            return None
        test = paired_test(differences[known], self.groups()[known], limit)
        has_turns = any(side.snapshot.conversations.any() for side in (self.base, self.new))
        return replace(test, unit="conversation") if has_turns else test


def pair(base: Snapshot, new: Snapshot, trust_ids: bool = False) -> Pairing:
    """Pairs rows by id, else by question, else by position. Only `trust_ids` pairs rows whose questions differ."""
    pairing = _match(base, new, trust_ids)
    if not trust_ids and not base.is_same_run(new):
        pairing = replace(pairing, confirmed=_contents_agree(pairing))
    warnings = list(pairing.warnings)
    datasets = [one.run and one.run.experiment and one.run.experiment["dataset"] for one in (base, new)]
    if base.run and new.run and all(datasets) and datasets[0] != datasets[1]:
        warnings.append(f"The runs used different versions of the data: {base.run.source}, and {new.run.source}.")
    units, distinct = int(pairing.new.present.sum()), len(np.unique(new.groups))
    if distinct < units:
        warnings.append(
            f"{new.label} has repeated rows: its {units} rows are copies of {distinct}. Copies are not independent, "
            "so tests and intervals count them once. If they are different rows, give each its own id."
        )
    elif new.distinct < units:
        warnings.append(
            f"{new.label} has repeated rows: its {units} rows have their own ids, but only {new.distinct} differ in "
            "anything else. Each counts as independent, so if they are copies, p is too small. Give copies the same id."
        )
    return replace(pairing, warnings=tuple(warnings))


def unconfirmed(pairing: Pairing) -> str:
    return (
        f"Nothing shows that {pairing.base.snapshot.label} and {pairing.new.snapshot.label} hold the same rows: they "
        "have no question or reference that tells rows apart, and no context or response is known to match. "
        "Score both with --map user_input=COLUMN, or add --trust-ids if equal ids or positions mean the same row."
    )


def _match(base: Snapshot, new: Snapshot, trust_ids: bool) -> Pairing:
    both = (base, new)
    has_ids = all(_identifies(one.ids, one) for one in both)
    has_questions = all(_identifies(one.questions, one) for one in both)
    shared, in_base, in_new = np.intersect1d(base.ids, new.ids, return_indices=True)
    before, after = base.questions[in_base[shared != 0]], new.questions[in_new[shared != 0]]
    changed = before != after
    # An id that now has another row's question was renumbered. Any other change is an edit of that one row.
    renumbered = has_ids and bool(
        np.isin(after[changed & (after != 0)], base.questions).any()
        or np.isin(before[changed & (before != 0)], new.questions).any()
    )
    notice = f"{changed.sum()} of the {len(changed)} rows that share an id have another question or reference"
    outcome = "" if trust_ids else ", so they are not paired. If they are the same rows, add --trust-ids"
    notices = (f"{notice}{outcome}.",) if changed.any() else ()
    if has_ids and trust_ids and len(changed):
        return _by_keys("id", base, new, base.ids, new.ids, notices)
    if has_ids and not renumbered and not changed.all():
        return _by_keys("id", base, new, base.ids_with_questions, new.ids_with_questions, notices)
    if has_questions and np.isin(new.questions[new.questions != 0], base.questions).any():
        return _by_keys("question", base, new, base.questions, new.questions, notices if has_ids else ())
    if np.array_equal(base.questions, new.questions) and (base.questions.any() or np.array_equal(base.ids, new.ids)):
        positions = np.arange(len(base.questions))
        return Pairing("position", Side(base, positions, len(positions)), Side(new, positions, len(positions)))
    if renumbered:
        raise _renumbered(base, new)
    if has_ids or has_questions:
        hint = f" {notice}. If they are the same rows reworded, add --trust-ids." if has_ids and changed.any() else ""
        raise InputError(f"{base.label} and {new.label} have no row in common. Compare runs on the same data.{hint}")
    raise InputError(
        f"Cannot tell which rows of {base.label} and {new.label} belong together: neither ids nor questions are "
        "unique, and the questions are not the same in order. Give each row a unique id."
    )


def _by_keys(by: str, base: Snapshot, new: Snapshot, old: Array, keys: Array, warnings: tuple[str, ...]) -> Pairing:
    every = np.concatenate([old, keys])
    names, units = np.unique(every, return_inverse=True)
    blank = every == 0  # A row with no key, such as a broken line, is a unit of its own.
    units[blank] = len(names) + np.arange(blank.sum())
    count = len(names) + int(blank.sum())
    return Pairing(by, Side(base, units[: len(old)], count), Side(new, units[len(old) :], count), warnings=warnings)


def _contents_agree(pairing: Pairing) -> bool:
    """Whether other text confirms the pairs, where the questions cannot. Raises if it shows them to be wrong."""
    base, new = pairing.base.snapshot, pairing.new.snapshot
    before, after = (side.units_by_content() for side in (pairing.base, pairing.new))
    in_place = [before[content] == after[content] for content in before.keys() & after.keys()]
    old, now = pairing.base.contents(), pairing.new.contents()
    equal = (old == now)[(old != 0) & (now != 0)]
    if tells_rows_apart(new.questions):  # The contents are then the dataset's own, so no system can have moved one.
        if not tells_rows_apart(base.questions) or not len(equal):
            return True
        if not all(in_place):
            raise _renumbered(base, new)
        if equal.mean() <= 0.5 and 2 * len(np.unique(new.questions)) <= pairing.new.present.sum():
            raise InputError(
                f"{base.label} and {new.label} repeat a few questions, and most of their references or inputs differ. "
                "Compare runs on the same data, or add --trust-ids if equal ids mean the same row."
            )
        return True
    if in_place and 2 * sum(in_place) <= len(in_place):
        raise _renumbered(base, new)
    # Labels such as yes and no identify no row, but the same sequence of them is no accident.
    return bool(in_place) or (len(np.unique(now[now != 0])) > 1 and len(equal) > 0 and equal.mean() >= _NEARLY_ALL)


def _renumbered(base: Snapshot, new: Snapshot) -> InputError:
    return InputError(
        f"The rows of {base.label} and {new.label} seem to be renumbered or reordered, and they have no unique "
        "question to pair them by. Keep each row's id between runs, or score both with --map user_input=COLUMN. "
        "If equal ids do mean the same row, add --trust-ids."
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
    for name in names:
        before, after = (one.metrics[name].higher_is_better for one in (base, new))
        if before != after:
            changes[name].append(f"higher_is_better: {before} against {after}")
    return {name: fields for name, fields in changes.items() if fields}


def check_signatures(base: Snapshot, new: Snapshot, names: list[str], force: bool) -> dict[str, list[str]]:
    """Refuses scores that were made in different ways, unless `force` is set. Returns the changes."""
    if changes := signature_changes(base, new, names):
        listing = "".join(f"\n  {name}: {field}" for name, fields in changes.items() for field in fields)
        message = (
            f"The signatures of {base.label} and {new.label} differ, so a change may not be the system's:{listing}"
        )
        if not force:
            raise InputError(f"{message}\n{_how_to_match(base, new, changes)}, or add --force.")
        logger.warning("%s", message)
    return changes


def _how_to_match(base: Snapshot, new: Snapshot, changes: dict[str, list[str]]) -> str:
    # The classifier of sentences comes with a metric's version, so it is no change of its own.
    names = ({field.partition(":")[0].removeprefix("then_") for field in fields} for fields in changes.values())
    changed = [found - {"sentence_kinds"} for found in names]
    if any(found != {"metric"} for found in changed):
        earlier = "; --prompt-version 1 has the first release's prompts" * any("prompts" in found for found in changed)
        return f"Score both the same way (`localeval score run:RUN`{earlier})"
    if base.run:
        metrics = " ".join(f"-m {shlex.quote(name)}" for name in new.metrics)
        return f"Score the baseline again with `localeval score run:{base.run.id} {metrics}` and use that run"
    kind, _, version = base.metrics[next(iter(changes))].signature["metric"].rpartition(":")
    return (
        f"Score the baseline's run again (`localeval score run:RUN`) and use `gate --save-baseline {base.name}`"
        f", keep the old version with -m '{kind}(version={version})'"
    )


def _identifies(keys: Array, snapshot: Snapshot) -> bool:
    """Whether every row that has a score has a key that no other row has."""
    scored = np.any([np.isfinite(values) for values in snapshot.values.values()], 0)
    given = keys[keys != 0]
    # Repetitions share their keys, so there only have to be as many keys as ids.
    units = len(np.unique(snapshot.ids[snapshot.ids != 0])) if snapshot.repeated else len(given)
    return bool(len(given) and len(np.unique(given)) >= units and not (scored & (keys == 0)).any())
