from pathlib import Path
from typing import Annotated

import typer

from localeval.cli import options
from localeval.cli.groups import Engine
from localeval.core.errors import InputError
from localeval.workflows.comparison.rules import Rules

_Rows = Annotated[str, typer.Option(help="A share or number of rows.")]
_LostRows = Annotated[str, typer.Option(help="The same, of baseline rows that have no score now.")]
_NewRows = Annotated[str, typer.Option(help="The same, of scored rows that have no score in the baseline.")]
_TrustIds = Annotated[bool, typer.Option("--trust-ids", help="Pair rows by id even if their questions differ.")]
_Force = Annotated[bool, typer.Option("--force", help="Compare scores even if their signatures differ.")]


def compare(
    base: Annotated[str, typer.Argument(metavar="BASE", help="A run, or a baseline file.")],
    new: Annotated[str, typer.Argument(metavar="NEW", help="A run.")],
    more: Annotated[list[str] | None, typer.Argument(metavar="[MORE]...", help="Further runs, to rank.")] = None,
    metric: Annotated[
        list[str] | None, typer.Option("--metric", "-m", metavar="METRIC", help="Only this one. Repeatable.")
    ] = None,
    limit: Annotated[int, typer.Option(min=0, max=10_000, help="How many worse rows to show for each metric.")] = 5,
    force: _Force = False,
    trust_ids: _TrustIds = False,
    preference: Annotated[
        bool, typer.Option("--preference", help="Also have a judge choose between the two runs' responses.")
    ] = False,
    judge: options.JudgeSpec = None,
    judge_model: Annotated[str | None, typer.Option(help="Which of a judge URL's models to use.")] = None,
    as_json: options.AsJson = False,
) -> None:
    """Show what changed between two runs, or rank several. Each difference is tested against chance."""
    from localeval.report.comparison import print_comparison, print_leaderboard
    from localeval.report.progress import notices_on_stderr
    from localeval.workflows.comparison import compare as workflow

    if (judge or judge_model) and not preference:
        raise InputError("A judge is only asked with --preference. Add that, or leave out the judge.")
    chosen = Engine().make_judge(options.one_judge(judge), judge_model=judge_model) if preference else None
    with notices_on_stderr():
        result = workflow.compare([base, new, *(more or ())], metric or (), force, limit, trust_ids, chosen)
    (options.print_json if as_json else print_leaderboard if more else print_comparison)(result)


def gate(
    run: options.RunName,
    floors: Annotated[list[str] | None, typer.Option("--min", metavar="METRIC=X", help="A floor for a mean.")] = None,
    ceilings: Annotated[list[str] | None, typer.Option("--max", metavar="METRIC=X", help="A ceiling for one.")] = None,
    tolerance: Annotated[float, typer.Option(help="Only warn of a miss of at most this.")] = Rules.tolerance,
    baseline: Annotated[str | None, typer.Option(help="Fail on a significant drop from this run or file.")] = None,
    sustained: Annotated[int | None, typer.Option(metavar="N", help="Fail on a drop over the last N runs.")] = None,
    alpha: Annotated[float, typer.Option(help="The chance of a false alarm, over all drops together.")] = Rules.alpha,
    min_drop: Annotated[float, typer.Option(help="Only warn of a drop smaller than this.")] = Rules.min_drop,
    max_failed: _Rows = str(Rules.max_failed),
    max_skipped: _Rows = str(Rules.max_skipped),
    max_lost: _LostRows = str(Rules.max_lost),
    max_new: _NewRows = str(Rules.max_new),
    junit: Annotated[Path | None, typer.Option(help="Write JUnit XML here.")] = None,
    markdown: Annotated[
        Path | None, typer.Option(help="Write a summary as FILE.md, or append it to one with no suffix.")
    ] = None,
    save_baseline: Annotated[Path | None, typer.Option(help="If the run passes, save it as FILE.json.")] = None,
    force: _Force = False,
    trust_ids: _TrustIds = False,
    no_text: options.NoText = False,
    as_json: options.AsJson = False,
) -> None:
    """Stop a regression. Exits with 1 on a missed floor, a drop, or too many lost rows."""
    from localeval.report.gate import gate_text
    from localeval.report.progress import notices_on_stderr
    from localeval.workflows.comparison import gate as workflow

    rules = Rules(
        _bounds("--min", floors), _bounds("--max", ceilings), tolerance, baseline, sustained, alpha, min_drop,
        max_failed, max_skipped, max_lost, max_new, force, trust_ids, no_text,
    )  # fmt: skip
    with notices_on_stderr():
        result = workflow.gate(run, rules, workflow.GateFiles(junit, markdown, save_baseline))
    options.print_json(dict(result)) if as_json else print(gate_text(result))
    raise typer.Exit(0 if result["passed"] else 1)


def report(
    runs: Annotated[list[str], typer.Argument(metavar="RUN...", help="Two are compared, and more are ranked.")],
    out: Annotated[Path, typer.Option(help="The .html file to write.")],
    history: Annotated[int, typer.Option(min=1, metavar="N", help="Chart the last N runs of each name.")] = 1,
    no_text: options.NoText = False,
) -> None:
    """Write one HTML page about a run, several runs, or a trend."""
    from localeval.report.console import sanitize
    from localeval.report.progress import notices_on_stderr
    from localeval.workflows.comparison.report import write_report

    with notices_on_stderr():
        write_report(runs, out, history, no_text)
    print(sanitize(f"Wrote {out}"))


def _bounds(option: str, pairs: list[str] | None) -> dict[str, float]:
    bounds: dict[str, float] = {}
    for pair in pairs or ():
        name, _, text = (part.strip() for part in pair.rpartition("="))
        try:
            if not name or name in bounds:
                raise ValueError
            bounds[name] = float(text)
        except ValueError:
            raise InputError(
                f"{option} {pair} is not valid. Give each metric once, as in {option} faithfulness=0.8."
            ) from None
    return bounds
