"""The `localeval` command: its subcommands, signals and exit statuses."""

import gc
import io
import os
import signal
import sys
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperGroup

from localeval.cli import agreement, bundle, comparison, datasets, generation, judges, runs, score, training
from localeval.core.errors import CheckFailed, InputError, LocalevalError


class _PlainHelp(TyperGroup):
    """Loading rich would take longer than all else in `--help`. The commands' own help still uses it."""

    def format_help(self, ctx: Any, formatter: Any) -> None:
        self.rich_markup_mode = None
        super().format_help(ctx, formatter)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        command = super().get_command(ctx, cmd_name)
        _show_flags_bare(command)
        return command


def _show_flags_bare(command: Any) -> None:
    """Typer would print <bool> after each, as if it took a value."""
    for option in getattr(command, "params", ()):
        if getattr(option, "is_flag", False):
            option.metavar = ""
    for inner in getattr(command, "commands", {}).values():
        _show_flags_bare(inner)


app = typer.Typer(
    cls=_PlainHelp,
    context_settings={"max_content_width": 120},
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    score.score,
    runs.show,
    runs.view,
    runs.export,
    comparison.compare,
    comparison.gate,
    comparison.report,
    agreement.agree,
    agreement.calibrate,
    training.train,
    generation.generate,
    judges.models,
    judges.serve,
    judges.doctor,
):
    app.command()(command)
app.add_typer(runs.runs_app, name="runs")
app.add_typer(datasets.datasets_app, name="datasets")
app.add_typer(bundle.bundle_app, name="bundle")


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(version("localeval"))
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Score RAG and question-answering systems with open models on your own hardware."""


_signals_received: list[int] = []


def main() -> None:
    gc.set_threshold(20_000)  # At Python's default, a third of the time went on searching rows in flight for cycles.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _interrupt)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="localeval")
    except LocalevalError as error:
        _leave(f"Error: {error}", 2 if isinstance(error, InputError) else 1 if isinstance(error, CheckFailed) else 3)
    except OSError as error:
        _leave(f"Error: {error.strerror or error}" + (f": {error.filename}" if error.filename else ""), 2)
    except (KeyboardInterrupt, SystemExit):
        if not _signals_received:
            raise
        resumable = " Finished work is kept: run the same command to go on." * (
            sys.argv[1:2] in (["score"], ["agree"], ["bundle"], ["train"], ["generate"])
        )
        _leave(f"Interrupted.{resumable}", 128 + _signals_received[0])


def _interrupt(number: int, _frame: object) -> None:
    # A second signal ends the process at once. Its supervisor still stops a vLLM server.
    signal.signal(number, lambda *_: os._exit(128 + number))
    _signals_received.append(number)
    raise KeyboardInterrupt  # For SIGTERM too: it is the one exception that every library lets through.


def _leave(message: str, status: int) -> NoReturn:
    from localeval.report.console import sanitize

    sys.stdout.flush()
    print(sanitize(message), file=sys.stderr, flush=True)
    if registry := sys.modules.get("localeval.judges.registry"):
        registry.close_backends()
    # All is saved. A normal exit would wait for a batch or a download that nobody wants any more.
    os._exit(status)
