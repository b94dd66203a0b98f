from pathlib import Path
from typing import Annotated

import typer

from localeval.cli import options
from localeval.cli.groups import Input, Judging, with_groups
from localeval.core.errors import CheckFailed
from localeval.core.tolerance import Tolerance


@with_groups
def score(
    data: options.Data,
    rows: Input,
    judging: Judging,
    metric: Annotated[
        list[str] | None,
        typer.Option(
            "--metric",
            "-m",
            metavar="METRIC",
            help="Such as answer_correctness or 'answer_correctness(beta=2)'. Repeatable.",
        ),
    ] = None,
    out: Annotated[Path | None, typer.Option(help="Write the rows with their scores here.")] = None,
    name: Annotated[str | None, typer.Option(help="A name to find the run by.")] = None,
    calibration: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="A file from `calibrate`. Repeatable.")
    ] = None,
    max_failed: Annotated[str, typer.Option(help="Exit with 1 past this share or number of failed rows.")] = "5%",
    no_text: options.NoText = False,
    as_json: options.AsJson = False,
    group_by: options.GroupBy = None,
) -> None:
    """Score rows and store the run."""
    from localeval.report.terminal import print_summary
    from localeval.workflows.runs.rows import note_start
    from localeval.workflows.score import score as workflow
    from localeval.workflows.score.calibrations import read_calibrations

    note_start(name)
    allowed = Tolerance.parse(max_failed, "--max-failed")
    judge = judging.make_judge(options.one_judge(judging.judge))
    models = judging.options(llm=judge, calibrations=read_calibrations(calibration))
    chosen = workflow.ScoreOptions(metric or (), rows.options(), models, name, group_by, out, no_text)
    summary = workflow.score(data, chosen).summary
    assert summary
    (options.print_json if as_json else print_summary)(summary)
    if not allowed.allows(summary["failed_rows"], summary["rows"]):
        raise CheckFailed(
            f"{summary['failed_rows']} of {summary['rows']} rows failed, more than --max-failed {max_failed} allows. "
            f"`localeval show {summary['run']}` says why."
        )
