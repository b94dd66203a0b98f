from typing import Annotated

import typer

from localeval.cli import options
from localeval.cli.groups import Engine, with_groups


def models(as_json: options.AsJson = False) -> None:
    """List the catalogue's judges and embedders."""
    from localeval.judges.catalogue import list_models
    from localeval.report.terminal import print_models

    options.print_json({"models": list_models()}) if as_json else print_models(list_models())


@with_groups
def serve(
    engine: Engine,
    judge: options.JudgeSpec = None,
    host: Annotated[str, typer.Option(help="Any but a loopback address needs LOCALEVAL_API_KEY.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
) -> None:
    """Keep a vLLM judge running for many runs, until Ctrl-C."""
    from localeval.report.progress import notices_on_stderr
    from localeval.workflows import serve as workflow

    chosen = engine.make_judge(options.one_judge(judge))
    with notices_on_stderr():
        workflow.serve(chosen, host, port, lambda url: print(f"Ready. Score with --judge {url}", flush=True))


@with_groups
def doctor(
    engine: Engine,
    judge: Annotated[str | None, typer.Option(help="Also try this judge on a few known rows.")] = None,
    judge_model: Annotated[str | None, typer.Option(help="Which of a judge URL's models to use.")] = None,
    as_json: options.AsJson = False,
) -> None:
    """Report on this machine, and give the fix for each problem. Exits with 1 on an error."""
    from localeval.report.progress import notices_on_stderr
    from localeval.report.terminal import print_doctor
    from localeval.workflows.doctor.judge_check import check_judge
    from localeval.workflows.doctor.machine import examine

    chosen = judge and engine.make_judge(judge, judge_model=judge_model)
    found, problems = examine()
    if chosen:
        with notices_on_stderr():
            found["judge"], more = check_judge(chosen)
        problems += more
    found |= {"problems": list(map(vars, problems)), "ok": all(problem.level != "error" for problem in problems)}
    (options.print_json if as_json else print_doctor)(found)
    raise typer.Exit(0 if found["ok"] else 1)
