import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from localeval.cli import options
from localeval.core.errors import CheckFailed, InputError

_INPUT = "Input"


def score(
    data: Annotated[str, typer.Argument(metavar="DATA", help="A JSONL or CSV file.")],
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
    column_map: Annotated[
        list[str] | None,
        typer.Option(
            "--map", metavar="FIELD=COLUMN", help="Which column holds a field. Repeatable.", rich_help_panel=_INPUT
        ),
    ] = None,
    limit: Annotated[
        int | None, typer.Option(min=1, help="Score only the first N rows.", rich_help_panel=_INPUT)
    ] = None,
    encoding: Annotated[
        str | None, typer.Option(help="A text file's encoding, if not found.", rich_help_panel=_INPUT)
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
    """Score a file's rows and store the run."""
    from localeval.report.terminal import print_summary
    from localeval.workflows import score as workflow
    from localeval.workflows.judge import Judge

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
    chosen = workflow.ScoreOptions(
        metrics=metric or (),
        llm=llm,
        embeddings=embedder,
        column_map=_mapping(column_map or []),
        encoding=encoding,
        limit=limit,
        name=name,
        out=out,
        explain=explain,
        cache=not no_cache,
    )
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
