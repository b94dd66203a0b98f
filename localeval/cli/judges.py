from typing import Annotated

import typer

from localeval.cli import options


def models(as_json: options.AsJson = False) -> None:
    """List the catalogue's judges and embedders."""
    from localeval.report.terminal import print_models
    from localeval.workflows.models import list_models

    options.print_json({"models": list_models()}) if as_json else print_models(list_models())


def serve(
    judge: options.JudgeSpec = None,
    host: Annotated[str, typer.Option(help="A loopback address.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    trust_remote_code: options.TrustRemoteCode = False,
    tensor_parallel_size: options.TensorParallel = None,
    data_parallel_size: options.DataParallel = None,
    quantization: options.Quantization = None,
    engine_option: options.EngineOptions = None,
) -> None:
    """Keep a vLLM judge running for many runs, until Ctrl-C."""
    from localeval.report.console import console
    from localeval.report.progress import showing_notices
    from localeval.workflows import serve as workflow
    from localeval.workflows.judge import Judge

    engine = options.engine_options(
        engine_option,
        tensor_parallel_size=tensor_parallel_size,
        data_parallel_size=data_parallel_size,
        quantization=quantization,
    )
    chosen = Judge(options.one_judge(judge), engine_options=engine, trust_remote_code=trust_remote_code)
    with showing_notices(console(stderr=True)):
        workflow.serve(chosen, host, port, lambda url: print(f"Ready. Score with --judge {url}", flush=True))
