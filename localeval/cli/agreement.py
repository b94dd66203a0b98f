from pathlib import Path
from typing import Annotated

import typer

from localeval.cli import options
from localeval.cli.groups import Input, Judging, Labelling, with_groups
from localeval.core.errors import RunIncomplete

_Metric = Annotated[str | None, typer.Option("--metric", "-m", help="Default: one that suits the columns.")]
_DataOrRun = Annotated[str, typer.Argument(metavar="DATA_OR_RUN", help="Rows as for `score`, or a stored run.")]


@with_groups
def agree(
    data: _DataOrRun,
    labelling: Labelling,
    rows: Input,
    judging: Judging,
    metric: _Metric = None,
    scores: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Stored scores that enter as a judge. Repeatable.")
    ] = None,
    threshold: Annotated[float | None, typer.Option(help="The lowest score that passes. Default: 0.5.")] = None,
    pair: Annotated[
        tuple[str, str] | None,
        typer.Option(metavar="A B", help="Two columns of responses; labels say which is better."),
    ] = None,
    trusted: Annotated[str | None, typer.Option(metavar="JUDGE", help="Take this judge's verdicts as labels.")] = None,
    repeat: Annotated[int, typer.Option(min=1, max=100, help="Score N times without the cache, and count flips.")] = 1,
    probe: Annotated[bool, typer.Option("--probe", help="Also try copies with a known right outcome.")] = False,
    group_by: Annotated[str | None, typer.Option(metavar="COLUMN", help="Also rank for each of its values.")] = None,
    out: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="Every judge's score for every row or, as .html, a page. Repeatable."),
    ] = None,
    no_text: options.NoText = False,
    as_json: options.AsJson = False,
) -> None:
    """Rank judges by how far they agree with people. With no labels, compare them with each other."""
    from localeval.report.agreement import print_agreement
    from localeval.report.progress import notices_on_stderr
    from localeval.workflows.agreement import agree as workflow

    specs = {*(judging.judge or ()), trusted} - {None, *(scores or ())}
    chosen = workflow.AgreeOptions(
        rows.options(),
        judging.options(),
        judging.make_one_of_several if len(specs) > 1 else judging.make_judge,
        judging.judge or (),
        scores or (),
        metric,
        pair=pair,
        trusted=trusted,
        threshold=options.finite("--threshold", threshold),
        group_by=group_by,
        repeat=repeat,
        probe=probe,
        out=out or (),
        no_text=no_text,
        **labelling.options(),
    )
    with notices_on_stderr():
        result = workflow.agree(data, chosen)
    (options.print_json if as_json else print_agreement)(result)
    if result["incomplete"]:
        raise RunIncomplete("A judge stopped midway. Its finished rows are kept: run the same command to resume.")


@with_groups
def calibrate(
    data: _DataOrRun,
    labelling: Labelling,
    rows: Input,
    judging: Judging,
    metric: _Metric = None,
    scores: Annotated[str | None, typer.Option(metavar="COLUMN", help="Stored scores, in place of a judge.")] = None,
    out: Annotated[Path | None, typer.Option(help="Save it as FILE.json, for `score --calibration`.")] = None,
    as_json: options.AsJson = False,
) -> None:
    """Fit a pass threshold and probabilities to your labels. Also estimate the pass rate that people would give."""
    from localeval.report.agreement import print_calibration
    from localeval.report.progress import notices_on_stderr
    from localeval.workflows.agreement import calibrate as workflow

    judge = options.one_judge(judging.judge)
    chosen = workflow.CalibrateOptions(
        rows.options(), judging.options(), judging.make_judge, judge, scores, metric, out=out, **labelling.options()
    )
    with notices_on_stderr():
        result = workflow.calibrate(data, chosen)
    (options.print_json if as_json else print_calibration)(result)
