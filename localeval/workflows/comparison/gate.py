"""What `localeval gate` does."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from localeval.core.errors import InputError
from localeval.core.run import Run, listed_statements
from localeval.core.tolerance import Tolerance
from localeval.data.writers.output import append_document, check_apart, check_appendable, check_document, write_document
from localeval.report.formatting import why
from localeval.report.gate import junit_xml, markdown_summary
from localeval.stats.arrays import Array
from localeval.store.runs import Store
from localeval.utils.paths import home_path
from localeval.workflows.comparison import checks
from localeval.workflows.comparison.checks import Check, Drop
from localeval.workflows.comparison.compare import worse_rows
from localeval.workflows.comparison.pairing import Pairing, check_signatures, pair, shared_metrics
from localeval.workflows.comparison.rules import Rules
from localeval.workflows.comparison.snapshot import (
    Snapshot,
    check_baseline_path,
    open_snapshot,
    save_baseline,
    take_snapshot,
)
from localeval.workflows.runs.manage import check_metric
from localeval.workflows.runs.rows import complete_run, describe_row

_ROWS_SHOWN = 5


@dataclass(frozen=True)
class GateFiles:
    junit: Path | None = None
    markdown: Path | None = None
    save_baseline: Path | None = None


def gate(id_or_name: str, rules: Rules, files: GateFiles | None = None, home: Path | None = None) -> dict[str, Any]:
    files = files or GateFiles()
    with Store(home or home_path()) as store:
        run = complete_run(store, id_or_name)
        _check_rules(run, rules)
        _check_files(run, files)
        found = list(_Gate(store, run, rules).checks())
        passed = all(check.status != "fail" for check in found)
        if files.save_baseline and passed:
            save_baseline(take_snapshot(store, run), files.save_baseline)
    result = {"run": run.id, "name": run.name, "passed": passed, "checks": [asdict(check) for check in found]}
    for path, view in ((files.junit, junit_xml), (files.markdown, markdown_summary)):
        if path:
            (write_document if path.suffix else append_document)(view(result), path)
    return result


def _check_rules(run: Run, rules: Rules) -> None:
    for name, bound in (*rules.min.items(), *rules.max.items()):
        check_metric(run, name)
        if not isinstance(bound, int | float) or not math.isfinite(bound):
            raise InputError(f"The bound {bound!r} for {name} is not valid. Give a number, such as 0.7.")
    if not (0 < rules.alpha < 1 and rules.tolerance >= 0 and rules.min_drop >= 0):
        raise InputError("--alpha must be between 0 and 1, and --tolerance and --min-drop must be 0 or more.")
    if rules.sustained is not None and (rules.sustained < 2 or not run.name):
        raise InputError("--sustained takes 2 or more, and runs that share a --name. Give each run the same one.")


def _check_files(run: Run, files: GateFiles) -> None:
    inputs = [Path(path) for path in run.input_paths]
    if files.junit:
        check_document(files.junit, [".xml"], inputs, "--junit")
    if files.markdown and files.markdown.suffix:
        check_document(files.markdown, [".md"], inputs, "--markdown")
    elif files.markdown:  # A CI system's own summary file has no suffix, and may hold what earlier commands wrote.
        check_appendable(files.markdown, inputs, "--markdown")
    if files.save_baseline:
        check_baseline_path(files.save_baseline)
    check_apart([("--junit", files.junit), ("--markdown", files.markdown), ("--save-baseline", files.save_baseline)])


class _Gate:
    def __init__(self, store: Store, run: Run, rules: Rules) -> None:
        assert run.summary
        self._store, self._run, self._rules, self._summary = store, run, rules, run.summary
        self._numeric = [name for name, info in run.metrics.items() if info.is_numeric]
        self._allowed = {
            kind: Tolerance.parse(getattr(rules, f"max_{kind}"), f"--max-{kind}")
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
                reason = next((one["reason"] for one in metrics[name]["reasons"] if one["status"] == kind), None)
                if check.status == "fail" and reason and not rules.no_text:
                    check.reason += f" (mostly: {reason})"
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
            check_signatures(base, new, names, rules.force)
            pairing = pair(base, new)
            for name in [name for name in base.metrics if name not in new.metrics]:
                yield Check("baseline", name, "warn", "the baseline has this metric, and the run does not")
            for name in names:
                drops += filter(None, [checks.baseline_drop(pairing, name)])
                yield checks.lost_check(pairing, name, self._allowed["lost"])
        if rules.sustained:
            history = [take_snapshot(self._store, run) for run in self._store.history(self._run, 2 * rules.sustained)]
            past = list(_paired_with(new, history))
            for name in self._numeric:
                alike = [one for one in past if _made_alike(one.base.snapshot, new, name, rules.force)]
                earlier, recent = [pairing] if pairing else alike[: -rules.sustained], alike[-rules.sustained :]
                if len(recent) < rules.sustained or not earlier or name not in earlier[0].base.snapshot.metrics:
                    yield Check(
                        "sustained", name, "warn", "not checked: too few runs have this name, signature and rows"
                    )
                    continue
                against = pairing.base.snapshot.name if pairing else f"the {len(earlier)} runs before"
                merits = ([_merit_above_newest(one, name) for one in runs] for runs in (earlier, recent))
                drops += filter(
                    None,
                    [
                        checks.sustained_drop(
                            name, next(merits), next(merits), f"{against} over the last {len(recent)} runs"
                        )
                    ],
                )
                if not pairing:
                    yield checks.lost_check(earlier[-1], name, self._allowed["lost"])
        for check in checks.drop_checks(drops, rules.alpha, rules.min_drop):
            if check.status == "fail" and check.check == "baseline" and pairing and not rules.no_text:
                check.rows = worse_rows(self._store, pairing, check.metric, _ROWS_SHOWN)
            yield check if check.rows else self._with_rows(check)

    def _with_rows(self, check: Check) -> Check:
        for stored in self._store.worst_rows(self._run, check.metric, _ROWS_SHOWN) if check.status == "fail" else ():
            row = describe_row(self._run, stored)
            score = row["scores"][check.metric]
            details = score["details"]
            doubted = [one for one in listed_statements(details) if one["verdict"] != "supported"]
            texts = {
                **{name: row[name] for name in ("id", "user_input", "response")},
                "explanation": why(details),
                "statements": [{"side": one["side"], "text": one["text"], "new": one["verdict"]} for one in doubted],
            }
            check.rows.append({"row": row["row"], "new": score["value"], **({} if self._rules.no_text else texts)})
        return check


def _paired_with(new: Snapshot, history: list[Snapshot]) -> Iterator[Pairing]:
    for snapshot in history:
        with suppress(InputError):  # It ran on other rows.
            yield pair(snapshot, new)


def _made_alike(one: Snapshot, other: Snapshot, name: str, force: bool) -> bool:
    return name in one.metrics and (force or one.metrics[name].signature == other.metrics[name].signature)


def _merit_above_newest(pairing: Pairing, name: str) -> Array:
    """At the first row of each of the newest run's units, so that all runs line up."""
    units = pairing.new.units
    merit = np.full(len(units), np.nan)
    _, first = np.unique(units, return_index=True)
    merit[first] = -pairing.gains(name)[units[first]]
    return merit
