import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from localeval.cli import options
from localeval.core.errors import CheckFailed, InputError


def _input(text: str, *flags: str, **settings: Any) -> Any:
    return typer.Option(*flags, help=text, rich_help_panel="Input", **settings)


def score(
    data: Annotated[
        str,
        typer.Argument(metavar="DATA", help="A file, a folder, a quoted glob, hf:ORG/NAME, or - for standard input."),
    ],
    metric: Annotated[
        list[str] | None,
        typer.Option("--metric", "-m", help="Such as answer_correctness or 'answer_correctness(beta=2)'. Repeatable."),
    ] = None,
    out: Annotated[Path | None, typer.Option(help="Write the rows with their scores here.")] = None,
    name: Annotated[str | None, typer.Option(help="A name to find the run by.")] = None,
    explain: Annotated[bool, typer.Option("--explain", help="Have the judge give a reason for each verdict.")] = False,
    no_cache: Annotated[bool, typer.Option("--no-cache", help="Neither read nor keep cached answers.")] = False,
    max_failed: Annotated[str, typer.Option(help="Exit with 1 past this share or number of failed rows.")] = "5%",
    as_json: options.AsJson = False,
    group_by: options.GroupBy = None,
    column_map: Annotated[
        list[str] | None, _input("A field's column. Repeatable.", "--map", metavar="FIELD=COLUMN")
    ] = None,
    limit: Annotated[int | None, _input("Score only the first N rows.", min=1)] = None,
    encoding: Annotated[str | None, _input("A text file's encoding, if it is not found.")] = None,
    predictions: Annotated[str | None, _input("A file of responses to join to the rows.", metavar="FILE")] = None,
    on: Annotated[str | None, _input("The column that joins them. Default: id.", metavar="COLUMN")] = None,
    split: Annotated[str | None, _input("A dataset's split, or a workbook's sheet.")] = None,
    config: Annotated[str | None, _input("A hub dataset's configuration.")] = None,
    revision: Annotated[str | None, _input("A hub dataset's revision.")] = None,
    sample: Annotated[int | None, _input("Score N rows, picked at random.", min=1)] = None,
    seed: Annotated[int, _input("The same seed picks the same rows.")] = 0,
    strict: Annotated[bool, _input("Stop at the first broken row.", "--strict")] = False,
    ray: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="local, auto or HOST:PORT.", rich_help_panel="Ray")
    ] = None,
    workers: Annotated[
        int | None, typer.Option(min=1, help="Default: one for each GPU.", rich_help_panel="Ray")
    ] = None,
    judge: options.JudgeSpec = None,
    judge_model: options.JudgeModel = None,
    embedder: options.Embedder = None,
    prompts: options.Prompts = None,
    concurrency: options.Concurrency = None,
    trust_remote_code: options.TrustRemoteCode = False,
    tensor_parallel_size: options.TensorParallel = None,
    data_parallel_size: options.DataParallel = None,
    quantization: options.Quantization = None,
    engine_option: options.EngineOptions = None,
) -> None:
    """Score rows and store the run."""
    from localeval.report.terminal import print_summary
    from localeval.workflows import score as workflow
    from localeval.workflows.inputs import InputOptions
    from localeval.workflows.judge import Judge
    from localeval.workflows.runners import ModelOptions

    allowed = _allowance(max_failed)
    engine = options.engine_options(
        engine_option,
        tensor_parallel_size=tensor_parallel_size,
        data_parallel_size=data_parallel_size,
        quantization=quantization,
    )
    llm = Judge(
        options.one_judge(judge),
        judge_model=judge_model,
        engine_options=engine,
        prompts=prompts,
        concurrency=concurrency,
        trust_remote_code=trust_remote_code,
    )
    inputs = InputOptions(
        _mapping(column_map or []), encoding, split, config, revision, predictions, on, limit, sample, seed, strict
    )
    models = ModelOptions(llm, embedder, explain, not no_cache, ray, workers)
    chosen = workflow.ScoreOptions(metric or (), inputs, models, name, group_by, out)
    summary = workflow.score(data, chosen).summary
    assert summary
    (options.print_json if as_json else print_summary)(summary)
    if summary["failed_rows"] > allowed(summary["rows"]):
        raise CheckFailed(
            f"{summary['failed_rows']} of {summary['rows']} rows failed, more than --max-failed {max_failed} allows. "
            f"`localeval show {summary['run']}` says why."
        )


def _mapping(pairs: list[str]) -> dict[str, str]:
    mapping: dict[str, str] = {}
    for pair in pairs:
        field, _, column = (part.strip() for part in pair.partition("="))
        if not column or field in mapping:
            raise InputError(f"--map {pair} is not valid. Give each field once, as in --map response=my_column.")
        mapping[field] = column
    return mapping


def _allowance(text: str) -> Callable[[int], float]:
    """How many of so many rows may fail."""
    if text.isdecimal():
        return lambda _: int(text)
    if found := re.fullmatch(r"(\d*\.?\d+)(%?)", text):
        share = float(found[1]) / (100 if found[2] else 1)
        if share <= 1:
            return lambda rows: round(share * rows, 6)
    raise InputError(f"--max-failed {text} is not valid. Give a share, such as 5% or 0.05, or a number of rows.")
