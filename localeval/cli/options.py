"""Options that several commands share."""

import json
import math
from typing import Annotated, Any

import typer

from localeval.core.errors import InputError

_JUDGE = "Judge"

JudgeSpec = Annotated[
    list[str] | None,
    typer.Option(
        "--judge",
        metavar="JUDGE",
        help="auto (default), vllm:MODEL, hf:MODEL, verifier:MODEL, cascade:A,B, a URL, FILE.toml, a catalogue name "
        "or a folder from `train`.",
        rich_help_panel=_JUDGE,
    ),
]
Embedder = Annotated[
    str | None,
    typer.Option(help="A sentence-transformers model, FILE.toml or a name from `models`.", rich_help_panel=_JUDGE),
]
Data = Annotated[
    str,
    typer.Argument(
        metavar="DATA", help="A file, a folder, a quoted glob, hf:ORG/NAME, run:RUN, or - for standard input."
    ),
]
GroupBy = Annotated[str | None, typer.Option(metavar="COLUMN", help="Also give the means for each of its values.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
NoText = Annotated[bool, typer.Option("--no-text", help="Leave the rows' text out of what is written.")]
RunName = Annotated[str, typer.Argument(metavar="RUN", help="A run's id, or a name for its latest complete run.")]


def one_judge(specs: list[str] | None) -> str | None:
    if specs and len(specs) > 1:
        raise InputError("This command takes one --judge. Run it once for each.")
    return specs[0] if specs else None


def column_map(pairs: list[str] | None) -> dict[str, str]:
    mapping: dict[str, str] = {}
    for pair in pairs or ():
        field, _, column = (part.strip() for part in pair.partition("="))
        if not column or field in mapping:
            raise InputError(f"--map {pair} is not valid. Give each field once, as in --map response=my_column.")
        mapping[field] = column
    return mapping


def engine_options(pairs: list[str] | None, **named: Any) -> dict[str, Any]:
    options = {name: value for name, value in named.items() if value is not None}
    for pair in pairs or ():
        name, equals, text = pair.partition("=")
        try:
            options[name] = json.loads(text.lower() if text in ("True", "False") else text) if equals else True
        except ValueError:
            options[name] = text
    return options


def finite(option: str, value: float | None) -> float | None:
    if value is not None and not math.isfinite(value):
        raise InputError(f"{option} {value} is not valid. Give a number.")
    return value


def print_json(value: Any) -> None:
    print(json.dumps(value))
