"""Writes a run's rows to a file or a folder, whole or not at all."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

from localeval.core.errors import InputError, RunIncomplete
from localeval.core.run import Run
from localeval.data.flat_rows import Rows
from localeval.data.shards import is_saved_dataset

# By name, so that only the format in use loads its libraries.
_WRITERS = {
    ".jsonl": ("text_output", "write_json_lines"),
    ".csv": ("text_output", "write_delimited"),
    ".tsv": ("text_output", "write_delimited"),
    ".parquet": ("arrow_output", "write_parquet"),
    ".xlsx": ("workbook_output", "write_workbook"),
    "": ("arrow_output", "write_dataset_folder"),
}


def check_output(path: Path, inputs: Iterable[Path]) -> None:
    """Refuses, before any work, a path that cannot or must not be written."""
    if path.suffix.lower() not in _WRITERS:
        raise InputError(
            f"Cannot tell which format to write to {path}. End its name with {', '.join(filter(None, _WRITERS))}, "
            "or with nothing for a Hugging Face dataset folder."
        )
    if path.exists():
        for source in filter(Path.exists, inputs):
            if path.samefile(source) or path.resolve() in source.resolve().parents:
                raise InputError(f"--out {path} is the input. Choose another name, so that nothing is lost.")
        if not (path.is_file() if path.suffix else _holds_only_a_dataset(path)):
            raise InputError(f"--out {path} exists, and is not an earlier output of that kind. Choose another name.")
    parent = next(folder for folder in path.absolute().parents if folder.exists())
    if not parent.is_dir() or not os.access(parent, os.W_OK):
        raise InputError(f"Cannot write {path}: {parent} is not a writable folder. Choose another place.")


def write_run(run: Run, rows: Rows, path: Path) -> None:
    module, function = _WRITERS[path.suffix.lower()]
    try:
        with _replacing(path) as draft:
            getattr(import_module(f"localeval.data.{module}"), function)(run, rows, draft)
    except OSError as error:
        raise RunIncomplete(
            f"Cannot write {path}: {error.strerror or error}. "
            f"The scores are kept: `localeval export {run.id} --out FILE`."
        ) from None


def _holds_only_a_dataset(path: Path) -> bool:
    names = [entry.name for entry in path.iterdir()] if path.is_dir() else None
    ours = re.compile(r"state\.json|dataset_info\.json|data-\d+-of-\d+\.arrow")
    return names is not None and all(map(ours.fullmatch, names)) and (not names or is_saved_dataset(path))


@contextmanager
def _replacing(path: Path) -> Iterator[Path]:
    """Gives a place for the draft, which takes the path's place only once it is whole and on disk."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{path.stem}-", suffix=".partial", dir=path.parent) as scratch:
        draft = Path(scratch, f"draft{path.suffix.lower()}")
        yield draft
        for file in draft.iterdir() if draft.is_dir() else [draft]:
            with file.open("rb") as written:
                os.fsync(written.fileno())
        if path.exists():
            shutil.copymode(path, draft)
        if path.is_dir():
            path.rename(Path(scratch, "earlier"))
        draft.replace(path)
