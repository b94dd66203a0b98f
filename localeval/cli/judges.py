from typing import Annotated

import typer

from localeval.cli import options
from localeval.cli.groups import Engine, with_groups


def models(as_json: options.AsJson = False) -> None:
    """List the catalogue's judges and embedders."""
    from localeval.report.terminal import print_models
    from localeval.workflows.models import list_models

    options.print_json({"models": list_models()}) if as_json else print_models(list_models())


@with_groups
def serve(
    engine: Engine,
    judge: options.JudgeSpec = None,
    host: Annotated[str, typer.Option(help="A loopback address.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
) -> None:
    """Keep a vLLM judge running for many runs, until Ctrl-C."""
    from localeval.report.progress import notices_on_stderr
    from localeval.workflows import serve as workflow

    chosen = engine.make_judge(options.one_judge(judge))
    with notices_on_stderr():
        workflow.serve(chosen, host, port, lambda url: print(f"Ready. Score with --judge {url}", flush=True))
