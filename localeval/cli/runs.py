from pathlib import Path
from typing import Annotated

import typer

from localeval.cli import options

runs_app = typer.Typer()


@runs_app.callback(invoke_without_command=True)
def runs(context: typer.Context, as_json: options.AsJson = False) -> None:
    """List the stored runs, newest first. Also deletes runs and prunes the cache."""
    if context.invoked_subcommand:
        return
    from localeval.report.terminal import print_runs
    from localeval.workflows.runs.manage import list_runs

    options.print_json({"runs": list_runs()}) if as_json else print_runs(list_runs())


@runs_app.command()
def delete(
    run: Annotated[list[str], typer.Argument(metavar="RUN...", help="Ids, or names for their latest complete runs.")],
    erase: Annotated[
        bool, typer.Option("--erase", help="Also erase their text from the store, cache and logs, and their labels.")
    ] = False,
) -> None:
    """Delete runs. Without --erase, their answers stay in the cache."""
    from localeval.workflows.runs.manage import delete_runs

    print(f"Deleted {', '.join(delete_runs(run, erase))}")


@runs_app.command()
def prune(
    older_than: Annotated[float, typer.Option(min=0, metavar="DAYS", help="0 empties the cache.")] = 30,
    labels: Annotated[bool, typer.Option("--labels", help="Also erase the labels given in deleted runs.")] = False,
) -> None:
    """Remove old answers from the cache. Stored runs are not touched."""
    from localeval.report.formatting import size
    from localeval.workflows.runs.manage import prune_cache, prune_labels

    if labels:
        print(f"Erased {prune_labels()} labels.")
    removed, left = prune_cache(older_than)
    print(f"Removed {removed} answers. The cache now takes {size(left)}.")


def show(
    run: options.RunName,
    metric: Annotated[str | None, typer.Option("--metric", "-m", help="Sort by this metric, not the first.")] = None,
    limit: Annotated[int, typer.Option(min=0, max=1_000_000, help="How many rows to show.")] = 10,
    group_by: options.GroupBy = None,
    signatures: Annotated[bool, typer.Option("--signatures", help="Also print each metric's signature.")] = False,
    as_json: options.AsJson = False,
) -> None:
    """Show a run's summary and its worst rows, with their statements."""
    from localeval.report.terminal import print_summary, print_worst_rows
    from localeval.workflows.runs.manage import show_run

    shown = show_run(run, metric, limit, group_by)
    if as_json:
        options.print_json(shown)
    else:
        print_summary(shown, signatures)
        print_worst_rows(shown)


def view(
    run: Annotated[str | None, typer.Argument(metavar="[RUN]", help="The run to open. Default: the list.")] = None,
    port: Annotated[int | None, typer.Option(min=0, max=65535, help="Default: 8770, or any that is free.")] = None,
    host: Annotated[str, typer.Option(help="Any address but loopback needs LOCALEVAL_API_KEY.")] = "127.0.0.1",
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Only print the address.")] = False,
) -> None:
    """Browse runs, label answers and review datasets in a browser."""
    import os
    import sys
    import threading
    import webbrowser

    from localeval.workflows.viewer.server import view as serve

    def ready(address: str) -> None:
        print(f"The viewer runs until Ctrl+C, at {address}", flush=True)
        # With no desktop, Python would start a text browser in this terminal.
        has_desktop = sys.platform != "linux" or os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"}
        if has_desktop and not no_browser:
            threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()

    serve(run, host, port, ready)


def export(
    run: options.RunName,
    out: Annotated[Path, typer.Option(help="The file or dataset folder to write.")],
    no_text: options.NoText = False,
) -> None:
    """Write a stored run's rows and scores to a file."""
    from localeval.report.console import sanitize
    from localeval.workflows.runs.manage import export_run

    print(sanitize(f"Wrote run {export_run(run, out, no_text).id} to {out}"))
