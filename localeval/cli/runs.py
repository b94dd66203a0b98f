from pathlib import Path
from typing import Annotated

import typer

from localeval.cli import options


def runs(as_json: options.AsJson = False) -> None:
    """List the stored runs, newest first."""
    from localeval.report.terminal import print_runs
    from localeval.workflows.stored_runs import list_runs

    options.print_json({"runs": list_runs()}) if as_json else print_runs(list_runs())


def show(
    run: options.RunName,
    metric: Annotated[str | None, typer.Option("--metric", "-m", help="Sort by this metric, not the first.")] = None,
    limit: Annotated[int, typer.Option(min=0, help="How many rows to show.")] = 10,
    as_json: options.AsJson = False,
) -> None:
    """Show a run's summary and its worst rows, with their statements."""
    from localeval.report.terminal import print_summary, print_worst_rows
    from localeval.workflows.stored_runs import show_run

    shown = show_run(run, metric, limit)
    if as_json:
        options.print_json(shown)
    else:
        print_summary(shown)
        print_worst_rows(shown)


def export(run: options.RunName, out: Annotated[Path, typer.Option(help="The file to write.")]) -> None:
    """Write a stored run's rows and scores to a file."""
    from localeval.report.console import inert
    from localeval.workflows.stored_runs import export_run

    print(inert(f"Wrote run {export_run(run, out).id} to {out}"))
