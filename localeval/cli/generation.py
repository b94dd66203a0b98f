from itertools import count as counting
from pathlib import Path
from typing import Annotated

import typer

from localeval.cli import options
from localeval.cli.groups import Engine, with_groups
from localeval.core.errors import CheckFailed


@with_groups
def generate(
    documents: Annotated[
        list[Path],
        typer.Argument(metavar="DOCS...", help="Text, Markdown, HTML, PDF and DOCX files, folders, or a table."),
    ],
    engine: Engine,
    count: Annotated[int, typer.Option(metavar="N", help="How many rows to make.")],
    kind: Annotated[
        list[str] | None, typer.Option(help="fact, detail, multi_hop or unanswerable. Repeatable. Default: all.")
    ] = None,
    judge: options.JudgeSpec = None,
    judge_model: Annotated[str | None, typer.Option(help="Which of a judge URL's models to use.")] = None,
    checker: Annotated[
        str | None, typer.Option(metavar="JUDGE", help="Checks each row. Default: the judge that wrote it.")
    ] = None,
    prompts: Annotated[Path | None, typer.Option(help="A folder of your own prompt templates for the judge.")] = None,
    style: Annotated[str | None, typer.Option(metavar="TEXT", help="Who asks, such as 'a new employee'.")] = None,
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same set.")] = 0,
    out: Annotated[Path | None, typer.Option(help="The file to write. Default, with no --name: testset.jsonl.")] = None,
    name: Annotated[str | None, typer.Option(metavar="DATASET", help="A dataset to add the rows to.")] = None,
    column_map: Annotated[
        list[str] | None, typer.Option("--map", metavar="FIELD=COLUMN", help="A table's text, id, file or title.")
    ] = None,
    encoding: Annotated[str | None, typer.Option(help="The text files' encoding, if it is not found.")] = None,
    no_cache: Annotated[bool, typer.Option("--no-cache", help="Neither read nor keep cached answers.")] = False,
    as_json: options.AsJson = False,
) -> None:
    """Write a test set from your documents. Each row is checked before it is kept."""
    from localeval.report.generation import print_generation
    from localeval.workflows.generation import generate as workflow

    if out is None and name is None:  # A file that the user did not name is never replaced.
        names = (Path(f"testset{f'-{number}' * (number > 1)}.jsonl") for number in counting(1))
        out = next(one for one in names if not one.exists())
    writer = engine.make_judge(options.one_judge(judge), judge_model=judge_model, prompts=prompts)
    mapping = options.column_map(column_map)
    asked = (count, kind or (), writer, checker, seed, style, out, name, mapping, encoding, not no_cache)
    _, summary = workflow.generate(documents, workflow.GenerateOptions(*asked))
    (options.print_json if as_json else print_generation)(summary)
    if not summary["rows"]:
        raise CheckFailed(f"No row passed its checks, so nothing was written. {summary['shortfall']}")
