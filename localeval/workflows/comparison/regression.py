"""The gate's checks against a baseline and against earlier runs of the same name."""

import os
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from localeval.core.errors import InputError
from localeval.core.run import Run
from localeval.stats.arrays import Array
from localeval.store.runs import Store
from localeval.workflows.comparison.checks import Check, Drop, count_check, drop_checks
from localeval.workflows.comparison.compare import worse_rows
from localeval.workflows.comparison.pairing import (
    Pairing,
    check_signatures,
    pair,
    shared_metrics,
    signature_changes,
    unconfirmed,
)
from localeval.workflows.comparison.rules import Rules
from localeval.workflows.comparison.snapshot import Snapshot, open_baseline, take_snapshot

ROWS_SHOWN = 5
ALL_ROWS = "all rows"  # Stands in for the metric in a check that is about none.


class Regression:
    def __init__(self, store: Store, run: Run, rules: Rules) -> None:
        self._store, self._run, self._rules = store, run, rules
        self._new = take_snapshot(store, run)
        self._numeric = [name for name, info in run.metrics.items() if info.is_numeric]
        self.baseline = self._pair_with_baseline(os.fspath(rules.baseline)) if rules.baseline else None

    def checks(self) -> Iterator[Check]:
        rules, baseline = self._rules, self.baseline
        found = [*(self._against_baseline(baseline) if baseline else ()), *self._sustained(rules.sustained)]
        yield from (one for one in found if isinstance(one, Check))
        for check in drop_checks([one for one in found if isinstance(one, Drop)], rules.alpha, rules.min_drop):
            if check.status == "fail" and check.check == "baseline" and baseline and not rules.no_text:
                check.rows = worse_rows(self._store, baseline, check.metric, ROWS_SHOWN)
            yield check

    def _pair_with_baseline(self, given: str) -> Pairing:
        base, new = open_baseline(self._store, given, self._run, strict=True), self._new
        if base.run and base.is_same_run(new):
            raise InputError(
                f"--baseline {given} would compare {new.label} with itself"
                f"{': no earlier complete run has that name' * (given == self._run.series)}. "
                "Give another run or a baseline file, or leave out --baseline."
            )
        names = [name for name in shared_metrics(base, new) if name in self._numeric]
        check_signatures(base, new, names, self._rules.force)
        pairing = pair(base, new, self._rules.trust_ids)
        # A file of format 1 holds nothing that could confirm the pairs, so it gets a warning instead.
        if not pairing.confirmed and base.run_id:
            raise InputError(unconfirmed(pairing))
        return pairing

    def _against_baseline(self, pairing: Pairing) -> Iterator[Check | Drop]:
        base, new = pairing.base.snapshot, self._new
        if base.is_same_run(new):
            yield Check("pairing", ALL_ROWS, "warn", f"{base.name} was saved from this same run, so nothing can differ")
        yield from _pairing_warnings(pairing)
        yield from self._missing_metrics("baseline", pairing, "the baseline")
        if not base.metrics.keys() & self._numeric:
            yield Check("baseline", ALL_ROWS, "fail", "the run and the baseline share no numeric metric")
        for name in self._numeric:
            if name not in base.metrics:
                yield Check("baseline", name, "warn", "not compared: the baseline does not have this metric")
                continue
            gains = pairing.gains(name)
            if test := pairing.test(gains, pairing.limit(name)):
                yield Drop("baseline", name, base.label, test)
            else:
                yield Check("baseline", name, "fail", f"no row has a score in both this run and {base.label}")
            yield self._lost(pairing, name)
            yield self._not_compared(pairing, name, gains)

    def _sustained(self, count: int | None) -> Iterator[Check | Drop]:
        if not count:
            return
        history = [take_snapshot(self._store, run) for run in self._store.history(self._run, 2 * count)[:-1]]
        baseline, past = self.baseline, self._pair_with_each(history)
        if history and not baseline:
            yield from self._against_previous(history[-1])
        for name in self._numeric:
            alike = [one for one in past if self._comparable(one, name)]
            earlier, recent = [baseline] if baseline else alike[:-count], alike[-count:]
            if not baseline and len(alike) > 1:
                yield self._lost((earlier or alike[:1])[-1], name)
            if len(recent) < count or not earlier or name not in earlier[0].base.snapshot.metrics:
                yield Check("sustained", name, "warn", "not checked: too few runs have this name, signature and rows")
                continue
            # Pooling the runs finds a drop that the noise of one run would hide.
            before, after = (np.array([_offsets(one, name) for one in runs]) for runs in (earlier, recent))
            gains, newest = after - before.mean(0), past[-1]
            pooled = np.full(newest.new.count, np.nan)
            pooled[newest.new.units] = gains.mean(0)
            if not (test := newest.test(pooled, max(one.limit(name) for one in (*earlier, *recent)))):
                yield Check("sustained", name, "fail", f"no row has a score in all of the last {count} runs")
                continue
            steady = bool((gains[:, np.isfinite(gains).all(0)].mean(1) < 0).all())
            against = baseline.base.snapshot.label if baseline else f"the {len(earlier)} runs before"
            yield Drop("sustained", name, f"{against} over the last {count} runs", test, steady)
            if not baseline:
                yield self._not_compared(newest, name, pooled)

    def _against_previous(self, previous: Snapshot) -> Iterator[Check]:
        """Earlier runs with other rows or metrics are skipped, so the first run after such a change must not pass."""
        try:
            pairing = pair(previous, self._new, self._rules.trust_ids)
            if not pairing.confirmed:
                raise InputError(unconfirmed(pairing))
        except InputError as error:
            yield self._all_lost("pairing", ALL_ROWS, len(previous.ids), str(error).removesuffix("."))
        else:
            yield from _pairing_warnings(pairing)
            yield from self._missing_metrics("sustained", pairing, "the run before")

    def _missing_metrics(self, check: str, pairing: Pairing, other: str) -> Iterator[Check]:
        for name in pairing.base.snapshot.metrics:
            if name not in self._new.metrics:
                rows = int(np.isfinite(pairing.base.means(name)).sum())
                yield self._all_lost(check, name, rows, f"{other} has this metric, and the run does not")

    def _all_lost(self, check: str, metric: str, rows: int, reason: str) -> Check:
        if self._rules.allowed("lost").allows(rows, rows):
            return Check(check, metric, "warn", reason)
        fix = "use a baseline with only the run's metrics, or add --max-lost 100%, which also allows any loss of rows"
        return Check(check, metric, "fail", f"{reason}. If that is intended, {fix}")

    def _pair_with_each(self, history: list[Snapshot]) -> list[Pairing]:
        """The newest run paired with each earlier one that has its rows, and last with itself."""
        past = []
        for snapshot in history:
            if not (self.baseline and snapshot.is_same_run(self.baseline.base.snapshot)):
                with suppress(InputError):
                    past.append(pair(snapshot, self._new, self._rules.trust_ids))
        return [*past, pair(self._new, self._new)]

    def _comparable(self, pairing: Pairing, name: str) -> bool:
        """An earlier run that lacks most rows is skipped, or it would shrink the test to its own few rows."""
        base = pairing.base.snapshot
        if name not in base.metrics or (signature_changes(base, self._new, [name]) and not self._rules.force):
            return False
        return self._not_compared(pairing, name, pairing.gains(name)).status != "fail"

    def _lost(self, pairing: Pairing, name: str) -> Check:
        had, has = (np.isfinite(side.means(name)) for side in (pairing.base, pairing.new))
        return count_check("lost", name, int((had & ~has).sum()), int(had.sum()), self._rules.allowed("lost"))

    def _not_compared(self, pairing: Pairing, name: str, gains: Array) -> Check:
        has = np.isfinite(pairing.new.means(name))
        return count_check("new", name, int((has & np.isnan(gains)).sum()), int(has.sum()), self._rules.allowed("new"))


def _pairing_warnings(pairing: Pairing) -> Iterator[Check]:
    return (Check("pairing", ALL_ROWS, "warn", warning) for warning in pairing.all_warnings)


def _offsets(pairing: Pairing, name: str) -> Array:
    """How much better an earlier run was than the newest, for each row of the newest, so that all runs line up."""
    return np.asarray(-pairing.gains(name)[pairing.new.units])
