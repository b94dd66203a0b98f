"""Options that several commands share."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from localeval.core.errors import InputError

_JUDGE = "Judge"

JudgeSpec = Annotated[
    list[str] | None,
    typer.Option(
        "--judge",
        help="auto (the default), vllm:MODEL, hf:MODEL, verifier:MODEL, a URL, FILE.toml or a name from `models`.",
        rich_help_panel=_JUDGE,
    ),
]
JudgeModel = Annotated[str | None, typer.Option(help="Which of a judge URL's models to use.", rich_help_panel=_JUDGE)]
Embedder = Annotated[
    str | None,
    typer.Option(help="A sentence-transformers model, FILE.toml or a name from `models`.", rich_help_panel=_JUDGE),
]
Prompts = Annotated[Path | None, typer.Option(help="A folder of your own prompt templates.", rich_help_panel=_JUDGE)]
Concurrency = Annotated[int | None, typer.Option(min=1, help="Requests in flight to a server.", rich_help_panel=_JUDGE)]
TrustRemoteCode = Annotated[
    bool, typer.Option("--trust-remote-code", help="Let the judge's model run its own code.", rich_help_panel=_JUDGE)
]
TensorParallel = Annotated[int | None, typer.Option(min=1, help="GPUs that share one copy.", rich_help_panel="vLLM")]
DataParallel = Annotated[int | None, typer.Option(min=1, help="Copies of the model.", rich_help_panel="vLLM")]
Quantization = Annotated[str | None, typer.Option(help="Such as awq or fp8.", rich_help_panel="vLLM")]
EngineOptions = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME=VALUE", help="Any other option of `vllm serve`. Repeatable.", rich_help_panel="vLLM"),
]
GroupBy = Annotated[str | None, typer.Option(metavar="COLUMN", help="Also give the means for each of its values.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
RunName = Annotated[str, typer.Argument(metavar="RUN", help="A run's id, or a name for its latest complete run.")]


def one_judge(specs: list[str] | None) -> str | None:
    if specs and len(specs) > 1:
        raise InputError("This command takes one --judge. Run it once for each.")
    return specs[0] if specs else None


def engine_options(pairs: list[str] | None, **named: Any) -> dict[str, Any]:
    options = {name: value for name, value in named.items() if value is not None}
    for pair in pairs or ():
        name, equals, text = pair.partition("=")
        try:
            options[name] = json.loads(text.lower() if text in ("True", "False") else text) if equals else True
        except ValueError:
            options[name] = text
    return options


def print_json(value: Any) -> None:
    print(json.dumps(value))
