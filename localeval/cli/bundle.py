from pathlib import Path
from typing import Annotated

import typer

from localeval.cli import options
from localeval.core.errors import CheckFailed

bundle_app = typer.Typer(help="Carry models, datasets and wheels to a machine with no network.", no_args_is_help=True)

_Folder = Annotated[Path, typer.Argument(metavar="DIR")]


@bundle_app.command()
def create(
    folder: _Folder,
    judge: Annotated[
        list[str] | None, typer.Option(metavar="JUDGE", help="Default: the one that auto would choose. Repeatable.")
    ] = None,
    embedder: Annotated[
        list[str] | None, typer.Option(metavar="MODEL", help="Default: the usual one. Repeatable.")
    ] = None,
    dataset: Annotated[
        list[str] | None, typer.Option(metavar="DATA", help="A file, a folder or hf:ORG/NAME. Repeatable.")
    ] = None,
    wheels: Annotated[bool, typer.Option("--wheels", help="Add localeval and all that it needs.")] = False,
    vllm: Annotated[bool, typer.Option("--vllm", help="The same, with vLLM.")] = False,
    ray: Annotated[bool, typer.Option("--ray", help="The same, with Ray.")] = False,
    target: Annotated[Path | None, typer.Option(help="The other machine's report: see `bundle script`.")] = None,
    trust_remote_code: Annotated[bool, typer.Option("--trust-remote-code", help="Add the judges' own code.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show the sizes.")] = False,
) -> None:
    """Gather a bundle, or add to one. Run it again to resume."""
    from localeval.report.console import sanitize
    from localeval.report.formatting import size
    from localeval.report.progress import notices_on_stderr
    from localeval.workflows.bundling import bundle

    extras = ["vllm"] * vllm + ["ray"] * ray
    chosen = bundle.BundleOptions(
        judge or (), embedder or (), dataset or (), wheels, extras, target, trust_remote_code, dry_run
    )
    with notices_on_stderr():
        files = bundle.create(folder, chosen).files
    if not dry_run:
        then = "run its install.py" if "install.py" in files else "set LOCALEVAL_BUNDLE to it"
        total = size(sum(file.size for file in files.values()))
        print(sanitize(f"{folder} holds {len(files)} files, {total}. Copy it to the other machine, and {then}."))


@bundle_app.command()
def verify(folder: _Folder, as_json: options.AsJson = False) -> None:
    """Name every missing, changed or extra file, and exit with 1 if there is one."""
    from localeval.report.console import sanitize
    from localeval.workflows.bundling import bundle

    found = bundle.verify(folder)
    lines = [f"{fault}: {name}" for fault in ("missing", "changed", "extra") for name in found[fault]]
    options.print_json(found) if as_json else print(
        sanitize("\n".join(lines) or f"All {found['files']} files are intact.")
    )
    if lines:
        raise CheckFailed(
            f"{folder} differs from its manifest. Copy what is missing or changed, and remove what is extra."
        )


@bundle_app.command()
def script() -> None:
    """Print the script that reports on a target machine."""
    from localeval.inference import machine_report

    print(Path(machine_report.__file__).read_text(encoding="utf-8"), end="")
