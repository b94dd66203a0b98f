"""What `localeval gate` does."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import cast

from localeval.core.errors import InputError
from localeval.core.gate import GateCheck, GateResult
from localeval.core.run import Run, listed_statements
from localeval.data.writers.output import append_document, check_apart, check_appendable, check_document, write_document
from localeval.report.formatting import why
from localeval.report.gate import junit_xml, markdown_summary
from localeval.store.runs import Store
from localeval.utils.paths import home_path
from localeval.workflows.comparison.checks import Check, bound_check, count_check
from localeval.workflows.comparison.regression import ALL_ROWS, ROWS_SHOWN, Regression
from localeval.workflows.comparison.rules import Rules
from localeval.workflows.comparison.snapshot import check_baseline_path, save_baseline, take_snapshot
from localeval.workflows.runs.manage import check_metric
from localeval.workflows.runs.rows import complete_run, describe_row


@dataclass(frozen=True)
class GateFiles:
    junit: Path | None = None
    markdown: Path | None = None
    save_baseline: Path | None = None


def gate(id_or_name: str, rules: Rules, files: GateFiles | None = None, home: Path | None = None) -> GateResult:
    files = files or GateFiles()
    with Store(home or home_path()) as store:
        run = complete_run(store, id_or_name, strict=True)
        _check_rules(run, rules)
        _check_files(run, files)
        regression = Regression(store, run, rules) if rules.baseline or rules.sustained else None
        found = [*_bound_checks(run, rules), *(regression.checks() if regression else ())]
        for check in found:
            if check.status == "fail" and check.metric in run.metrics and check.check not in ("lost", "new"):
                check.rows = check.rows or list(_worst_rows(store, run, check.metric, rules.no_text))
        found += _missing_score_checks(run, rules)
        base = regression.baseline.base.snapshot if regression and regression.baseline else None
        result = GateResult(
            run=run.id,
            name=run.name,
            created=run.created,
            finished=store.finished(run),
            baseline={"name": base.name, "run": base.run_id, "finished": base.finished} if base else None,
            passed=all(check.status != "fail" for check in found),
            checks=[cast(GateCheck, asdict(check)) for check in found],
        )
        if files.save_baseline and result["passed"]:
            save_baseline(take_snapshot(store, run), files.save_baseline)
    for path, view in ((files.junit, junit_xml), (files.markdown, markdown_summary)):
        if path:
            (write_document if path.suffix else append_document)(view(result), path)
    return result


def _check_rules(run: Run, rules: Rules) -> None:
    for name in (*rules.min, *rules.max):
        check_metric(run, name)
    if rules.sustained and not run.name:
        raise InputError("--sustained takes runs that share a --name. Give each run the same one.")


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


def _bound_checks(run: Run, rules: Rules) -> Iterator[Check]:
    assert run.summary
    for kind, bounds in (("min", rules.min), ("max", rules.max)):
        for name, bound in bounds.items():
            yield bound_check(name, run.summary["metrics"][name], run.metrics[name], (kind, bound), rules.tolerance)


def _missing_score_checks(run: Run, rules: Rules) -> Iterator[Check]:
    assert run.summary
    rows, metrics = run.summary["rows"], run.summary["metrics"]
    bounded = [] if rules.baseline or rules.sustained else [*rules.min, *rules.max]
    for name in dict.fromkeys(bounded or run.metrics):
        # A category is stored as a skipped score, so only its failures count.
        for kind in ("failed", "skipped") if run.metrics[name].is_numeric else ("failed",):
            check = count_check(kind, name, metrics[name][kind], rows, rules.allowed(kind))
            reason = next((one["reason"] for one in metrics[name]["reasons"] if one["status"] == kind), None)
            if check.status == "fail" and reason and not rules.no_text:
                check.reason += f" (mostly: {reason})"
            yield check
    numeric = [name for name, info in run.metrics.items() if info.is_numeric]
    if not numeric:
        yield count_check("failed", ALL_ROWS, run.summary["failed_rows"], rows, rules.allowed("failed"))
    if not any(metrics[name]["scored"] for name in numeric):
        if numeric or not rows:
            yield Check("scored", ALL_ROWS, "fail", "no row has a score")
        else:
            yield Check("scored", ALL_ROWS, "warn", "the run has no numeric metric, so only failures are checked")


def _worst_rows(store: Store, run: Run, metric: str, no_text: bool) -> Iterator[dict[str, object]]:
    for stored in store.worst_rows(run, metric, ROWS_SHOWN):
        row = describe_row(run, stored)
        score = row["scores"][metric]
        unsupported = [one for one in listed_statements(score["details"]) if one["verdict"] != "supported"]
        texts = {
            **{name: row[name] for name in ("id", "user_input", "response")},
            "explanation": why(score["details"]),
            "statements": [{"side": one["side"], "text": one["text"], "new": one["verdict"]} for one in unsupported],
        }
        yield {"row": row["row"], "new": score["value"], **({} if no_text else texts)}
