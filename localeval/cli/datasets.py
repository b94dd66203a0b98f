from pathlib import Path
from typing import Annotated

import typer

from localeval.cli import options

datasets_app = typer.Typer()

_Name = Annotated[str, typer.Argument(metavar="NAME", help="A dataset's name.")]


@datasets_app.callback(invoke_without_command=True)
def datasets(context: typer.Context, as_json: options.AsJson = False) -> None:
    """List the datasets that experiments run on. Also imports, exports and deletes them."""
    if context.invoked_subcommand:
        return
    from localeval.api.client import Client
    from localeval.report.terminal import print_datasets

    found = [vars(dataset) for dataset in Client().list_datasets()]
    options.print_json({"datasets": found}) if as_json else print_datasets(found)


@datasets_app.command("import")
def import_(
    data: options.Data,
    name: Annotated[str, typer.Option(help="The dataset to create or extend.")],
    inputs: Annotated[
        list[str] | None, typer.Option("--input-key", metavar="COLUMN", help="A column for the app. Repeatable.")
    ] = None,
    outputs: Annotated[
        list[str] | None, typer.Option("--output-key", metavar="COLUMN", help="An expected column. Repeatable.")
    ] = None,
    split: Annotated[str | None, typer.Option(help="A dataset's split, or a workbook's sheet.")] = None,
    encoding: Annotated[str | None, typer.Option(help="A text file's encoding, if it is not detected.")] = None,
) -> None:
    """Add a file's rows to a dataset."""
    from localeval.report.console import sanitize
    from localeval.report.progress import notices_on_stderr
    from localeval.workflows.experiments.examples import import_dataset

    with notices_on_stderr():
        dataset = import_dataset(data, name, inputs or (), outputs or (), split=split, encoding=encoding)
    print(sanitize(f"{dataset.name} has {dataset.example_count} examples, in version {dataset.version}."))


@datasets_app.command()
def export(
    name: _Name,
    out: Annotated[Path, typer.Option(help="The file to write.")],
    as_of: Annotated[
        int | None, typer.Option(metavar="VERSION", help="A version's number. Default: the latest.")
    ] = None,
) -> None:
    """Write a dataset's examples to a file."""
    from localeval.report.console import sanitize
    from localeval.workflows.experiments.examples import export_dataset

    print(sanitize(f"Wrote {export_dataset(name, out, as_of)} examples to {out}"))


@datasets_app.command()
def delete(name: _Name) -> None:
    """Delete a dataset with all its versions. Runs keep their own rows."""
    from localeval.api.client import Client
    from localeval.report.console import sanitize

    Client().delete_dataset(dataset_name=name)
    print(sanitize(f"Deleted {name}"))
