"""What `localeval gate` does."""

import math
import os
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from localeval.core.allowance import Allowance
from localeval.core.errors import InputError, did_you_mean
from localeval.core.places import home_path
from localeval.core.run import Run, listed_statements
from localeval.data.writers import check_document, write_document
from localeval.report.gate_views import junit_xml, markdown_summary
from localeval.stats.agreement import Array
from localeval.store.runs import Store
from localeval.workflows.comparison import checks
from localeval.workflows.comparison.checks import Check, Drop
from localeval.workflows.comparison.compare import worse_rows
from localeval.workflows.comparison.pairing import Pairing, pair, shared_metrics, signature_changes
from localeval.workflows.comparison.snapshot import (
    Snapshot,
    check_baseline_path,
    open_snapshot,
    save_baseline,
    take_snapshot,
)
from localeval.workflows.stored_rows import complete_run, describe_row

_ROWS_SHOWN = 5


@dataclass(frozen=True)
class Rules:
    min: Mapping[str, float] = field(default_factory=dict)
    max: Mapping[str, float] = field(default_factory=dict)
    tolerance: float = 0
    baseline: str | os.PathLike[str] | None = None
    sustained: int | None = None
    alpha: float = 0.05
    min_drop: float = 0
    max_failed: str | float = "5%"
    max_skipped: str | float = "20%"
    max_lost: str | float = "5%"
    force: bool = False
    no_text: bool = False


@dataclass(frozen=True)
class GateFiles:
    junit: Path | None = None
    markdown: Path | None = None
    save_baseline: Path | None = None


def gate(id_or_name: str, rules: Rules, files: GateFiles | None = None, home: Path | None = None) -> dict[str, Any]:
    files = files or GateFiles()
    with Store(home or home_path()) as store:
        run = complete_run(store, id_or_name)
        _validate(run, rules, files)
        found = list(_Gate(store, run, rules).checks())
        passed = all(check.status != "fail" for check in found)
        if files.save_baseline and passed:
            save_baseline(take_snapshot(store, run), files.save_baseline)
    result = {"run": run.id, "name": run.name, "passed": passed, "checks": [asdict(check) for check in found]}
    for path, view in ((files.junit, junit_xml), (files.markdown, markdown_summary)):
        if path:
            write_document(view(result), path)
    return result


def _validate(run: Run, rules: Rules, files: GateFiles) -> None:
    for name, bound in (*rules.min.items(), *rules.max.items()):
        if name not in run.metrics:
            raise InputError(
                f"Run {run.id} has no metric {name}.{did_you_mean(name, run.metrics)} It has: {', '.join(run.metrics)}."
            )
        if not isinstance(bound, int | float) or not math.isfinite(bound):
            raise InputError(f"The bound {bound!r} for {name} is not valid. Give a number, such as 0.7.")
    if not (0 < rules.alpha < 1 and rules.tolerance >= 0 and rules.min_drop >= 0):
        raise InputError("--alpha must be between 0 and 1, and --tolerance and --min-drop must be 0 or more.")
    if rules.sustained is not None and (rules.sustained < 2 or not run.name):
        raise InputError("--sustained takes 2 or more, and runs that share a --name. Give each run the same one.")
    if files.junit:
        check_document(files.junit, [".xml"])
    if files.markdown and files.markdown.suffix:  # A CI system's own summary file has none.
        check_document(files.markdown, [".md"])
    if files.save_baseline:
        check_baseline_path(files.save_baseline)


class _Gate:
    def __init__(self, store: Store, run: Run, rules: Rules) -> None:
        assert run.summary
        self._store, self._run, self._rules, self._summary = store, run, rules, run.summary
        self._numeric = [name for name, info in run.metrics.items() if info.is_numeric]
        self._allowed = {
            kind: Allowance.parse(getattr(rules, f"max_{kind}"), f"--max-{kind}")
            for kind in ("failed", "skipped", "lost")
        }

    def checks(self) -> Iterator[Check]:
        rules, metrics = self._rules, self._summary["metrics"]
        for bounds, lowest in ((rules.min, True), (rules.max, False)):
            for name, bound in bounds.items():
                yield self._with_rows(checks.bound_check(name, metrics[name]["mean"], bound, lowest, rules.tolerance))
        if rules.baseline or rules.sustained:
            yield from self._against_the_past(take_snapshot(self._store, self._run))
        bounded = [*rules.min, *rules.max] if not (rules.baseline or rules.sustained) else []
        rows = self._summary["rows"]
        for name in dict.fromkeys(bounded or self._numeric):
            for kind in ("failed", "skipped"):
                check = checks.count_check(kind, name, metrics[name][kind], rows, self._allowed[kind])
                why = next((why["reason"] for why in metrics[name]["reasons"] if why["status"] == kind), None)
                if check.status == "fail" and why and not rules.no_text:
                    check.reason += f" (mostly: {why})"
                yield check
        if not self._numeric:
            yield checks.count_check("failed", "all rows", self._summary["failed_rows"], rows, self._allowed["failed"])

    def _against_the_past(self, new: Snapshot) -> Iterator[Check]:
        rules = self._rules
        drops: list[Drop] = []
        pairing = None
        if rules.baseline:
            base = open_snapshot(self._store, os.fspath(rules.baseline))
            names = [name for name in shared_metrics(base, new) if name in self._numeric]
            signature_changes(base, new, names, rules.force)
            pairing = pair(base, new)
            for name in [name for name in base.metrics if name not in new.metrics]:
                yield Check("baseline", name, "warn", "the baseline has this metric, and the run does not")
            for name in names:
                drops += filter(None, [checks.baseline_drop(pairing, name)])
                yield checks.lost_check(pairing, name, self._allowed["lost"])
        if rules.sustained:
            history = [take_snapshot(self._store, run) for run in self._store.history(self._run, 2 * rules.sustained)]
            for name in self._numeric:
                if drop := self._sustained(name, history, pairing):
                    drops.append(drop)
                else:
                    yield Check("sustained", name, "warn", "not checked: too few runs have this name and signature")
        for check in checks.drop_checks(drops, rules.alpha, rules.min_drop):
            if check.status == "fail" and check.check == "baseline" and pairing and not rules.no_text:
                check.rows = worse_rows(self._store, pairing, check.metric, _ROWS_SHOWN)
            yield check if check.rows else self._with_rows(check)

    def _sustained(self, name: str, history: list[Snapshot], pairing: Pairing | None) -> Drop | None:
        """The last runs against the baseline, or else against as many runs before them."""
        count, new = self._rules.sustained or 0, history[-1]
        signature = new.metrics[name].signature
        alike = [
            one
            for one in history
            if name in one.metrics and (self._rules.force or one.metrics[name].signature == signature)
        ]
        earlier = [pairing.base.snapshot] if pairing else alike[:-count]
        if len(alike) < count or not earlier or name not in earlier[0].metrics:
            return None

        def relative(snapshot: Snapshot) -> Array:
            """Its merit above the newest run's, for each of that run's units."""
            paired = pair(snapshot, new)
            _, first = np.unique(paired.new.units, return_index=True)
            own = -paired.gains(name)[paired.new.units]
            return np.where(np.isin(np.arange(len(own)), first), own, np.nan)

        against = f"{earlier[0].name if pairing else f'the {len(earlier)} runs before'} over the last {count} runs"
        return checks.sustained_drop(name, [*map(relative, earlier)], [*map(relative, alike[-count:])], against)

    def _with_rows(self, check: Check) -> Check:
        for stored in self._store.worst_rows(self._run, check.metric, _ROWS_SHOWN) if check.status == "fail" else ():
            row = describe_row(self._run, stored)
            score = row["scores"][check.metric]
            details = score["details"]
            doubted = [one for one in listed_statements(details) if one["verdict"] != "supported"]
            texts = {
                **{name: row[name] for name in ("id", "user_input", "response")},
                "explanation": details.get("explanation") or details.get("reason"),
                "statements": [{"side": one["side"], "text": one["text"], "new": one["verdict"]} for one in doubted],
            }
            check.rows.append({"row": row["row"], "new": score["value"], **({} if self._rules.no_text else texts)})
        return check
