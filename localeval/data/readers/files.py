"""Finds the files that a path, a folder or a glob stands for, and reads each in its format."""

import glob
import gzip
import io
import json
import os
import re
import shutil
import tempfile
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack
from pathlib import Path, PurePath
from typing import IO, Any, cast

from natsort import natsorted

from localeval.core.errors import InputError, LocalevalError, describe, did_you_mean
from localeval.data.readers.json import read_json
from localeval.data.readers.tables import read_delimited
from localeval.data.readers.text import TextFile
from localeval.data.readers.trec import read_trec, trec_columns
from localeval.data.records import ReadOptions, Record

_NOT_ROWS = {"dataset_info.json", "dataset_infos.json", "dataset_dict.json", "state.json"}
_SPLIT_NAME = re.compile(r"(?<![a-z])(train|test|validation|valid|val|dev)(?![a-z])")
FORMATS = {
    ".jsonl": "JSONL", ".ndjson": "JSONL", ".json": "JSON", ".csv": "CSV", ".tsv": "CSV", ".parquet": "Parquet",
    ".arrow": "Arrow", ".feather": "Arrow", ".xlsx": "xlsx", ".xlsm": "xlsx",
}  # fmt: skip

_MAGIC_BYTES = {b"PAR1": "Parquet", b"ARROW1": "Arrow", b"\xff\xff\xff\xff": "Arrow", b"PK\x03\x04": "xlsx"}
_OLD_WORKBOOK = b"\xd0\xcf\x11\xe0"
_GZIP = b"\x1f\x8b"


def find_files(name: str, split: str | None) -> tuple[list[Path], bool]:
    """The files in reading order, and whether `split` went into choosing them."""
    path = Path(os.path.expanduser(name))  # noqa: PTH111
    if path.is_dir():
        return _in_folder(path, split)
    if path.exists():
        return [path], False
    matches = [Path(match) for match in glob.glob(str(path), recursive=True)]  # noqa: PTH207
    if files := [match for match in matches if match.is_file() and match.name not in _NOT_ROWS]:
        return natsorted(sorted([file for file in files if named_format(file.name)] or files), key=str), False
    if glob.has_magic(name):
        raise InputError(f"No file matches {name}. Check the pattern.")
    nearby = [str(other) for other in path.parent.iterdir()] if path.parent.is_dir() else []
    hub = f" For a hub dataset, write hf:{name}." if re.fullmatch(r"[\w-]+/[\w-]+", name) else ""
    raise InputError(f"There is no file {name}.{did_you_mean(str(path), nearby[:5000]) or hub or ' Check the path.'}")


def search_path(name: str) -> Path | None:
    """The folder or absolute glob that `find_files` searches for this name. None if it names one file."""
    path = Path(os.path.expanduser(name))  # noqa: PTH111
    if path.exists():
        return path if path.is_dir() else None
    return Path(glob.escape(str(Path.cwd())), path)


def would_find(searched: Path, file: Path) -> bool:
    """Whether a search of this folder or glob would find the file, once it exists."""
    if searched.is_dir():
        folder, file = searched.resolve(), file.resolve()
        if not file.is_relative_to(folder) or not _is_data_file(relative := file.relative_to(folder)):
            return False
        if is_saved_dataset(folder) or (folder / "dataset_dict.json").is_file():
            return False  # These list their own files.
        splits = {_split_of(other.relative_to(folder)) for other in _data_files(folder)} - {None}
        return len(splits) < 2 or _split_of(relative) is not None
    if not glob.has_magic(str(searched)) or searched.exists() or not _is_data_file(Path(file.name.lstrip("_"))):
        return False
    from fsspec.utils import glob_translate

    pattern = re.compile(glob_translate(re.sub(r"(?<=[^/])\*\*|\*\*(?=[^/])", "*", str(searched.resolve()))))
    return any(pattern.match(str(spelling)) for spelling in (file.absolute(), file.resolve()))


def pick_split(splits: Collection[str], asked: str | None, source: str) -> str:
    if asked in splits or (asked is None and len(splits) == 1):
        return asked or next(iter(splits))
    problem = f"has no split {asked}" if asked else "has several splits"
    raise InputError(f"{source} {problem}. Pick one with --split (split= in Python): {', '.join(splits)}.")


def is_saved_dataset(folder: Path) -> bool:
    return (folder / "state.json").is_file() and (folder / "dataset_info.json").is_file()


def _in_folder(folder: Path, split: str | None) -> tuple[list[Path], bool]:
    try:
        if (folder / "dataset_dict.json").is_file():
            splits = json.loads((folder / "dataset_dict.json").read_bytes())["splits"]
            return _in_folder(folder / pick_split(splits, split, str(folder)), None)[0], True
        if is_saved_dataset(folder):
            return [
                folder / one["filename"] for one in json.loads((folder / "state.json").read_bytes())["_data_files"]
            ], False
    except (json.JSONDecodeError, UnicodeError, LookupError, TypeError):
        raise InputError(f"{folder} is a damaged dataset folder. Save it again with save_to_disk.") from None
    files = _data_files(folder)
    if not files:
        raise InputError(f"The folder {folder} holds no data file. Check the path.")
    by_split: dict[str, list[Path]] = {}
    for file in files:
        if found := _split_of(file.relative_to(folder)):
            by_split.setdefault(found, []).append(file)
    if chosen := bool(len(by_split) > 1 or (split and by_split)):
        files = by_split[pick_split(sorted(by_split), split, str(folder))]
    if len(kinds := {named_format(file.name) or "" for file in files}) > 1:
        raise InputError(
            f"The folder {folder} mixes {' and '.join(sorted(kinds))} files, which may hold the same rows. "
            f"Name those to read, as in '{folder}/*{files[0].suffix}'."
        )
    return natsorted(sorted(files), key=str), chosen


def _data_files(folder: Path) -> list[Path]:
    return [path for path in folder.rglob("*") if _is_data_file(path.relative_to(folder)) and path.is_file()]


def _is_data_file(relative: Path) -> bool:
    hidden = any(part.startswith((".", "_", "~$")) for part in relative.parts)
    return bool(named_format(relative.name)) and relative.name not in _NOT_ROWS and not hidden


def _split_of(relative: Path) -> str | None:
    return found[1] if (found := _SPLIT_NAME.search(str(relative).lower())) else None


def named_format(name: str) -> str | None:
    return FORMATS.get(PurePath(name.lower().removesuffix(".gz")).suffix)


def read_file(
    binary: IO[bytes], name: str, options: ReadOptions, found_schema: Callable[[Any], None]
) -> Iterator[Record]:
    """Chooses the format by the file's first bytes, and then by its extension."""
    kind = named_format(name)
    with ExitStack() as stack:
        try:
            stream = cast("io.BufferedReader", binary)
            if compressed := stream.peek(2).startswith(_GZIP):
                stream = stack.enter_context(io.BufferedReader(gzip.GzipFile(fileobj=stream), 1 << 16))
            start = stream.peek(8)
            if start.startswith(_OLD_WORKBOOK):
                raise InputError(f"{name} is an old or password-protected workbook. Save it as plain xlsx or CSV.")
            if name.endswith(".eval"):
                raise InputError(f"{name} is in Inspect's own format. Run `inspect log convert --to json` on it first.")
            binary_kind = next((found for magic, found in _MAGIC_BYTES.items() if start.startswith(magic)), None)
            if not binary_kind and start and kind in ("Parquet", "Arrow"):
                raise InputError(f"{name} is not {kind}, whatever its name says. Check how it was saved or copied.")
            if not binary_kind:
                yield from _read_text(TextFile(stream, name, options.encoding), kind, options)
                return
            kind, binary = binary_kind, stream
            if compressed or not stream.seekable():  # These formats are read from the end.
                shutil.copyfileobj(stream, binary := stack.enter_context(tempfile.TemporaryFile()))
                binary.seek(0)
            yield from _read_binary(binary, name, kind, options, found_schema)
        except (OSError, EOFError, zlib.error) as error:
            raise InputError(f"Cannot read {name}: {describe(error)}. Check that it is whole.") from None


def _read_text(file: TextFile, kind: str | None, options: ReadOptions) -> Iterator[Record]:
    if kind in ("JSON", "JSONL") or (kind is None and file.opening.lstrip().startswith(("{", "["))):
        return read_json(file, options, named_lines=kind == "JSONL")
    if columns := trec_columns(file):
        return read_trec(file, columns)
    return read_delimited(file, options)


def _read_binary(
    binary: IO[bytes], name: str, kind: str, options: ReadOptions, found_schema: Callable[[Any], None]
) -> Iterator[Record]:
    try:
        if kind == "xlsx":
            from localeval.data.readers.xlsx import read_workbook

            yield from read_workbook(binary, name, options)
        else:
            from localeval.data.readers.arrow import open_batches, read_batches

            schema, batches = open_batches(binary, name)
            found_schema(schema)
            yield from read_batches(batches, f"{name}, row")
    except LocalevalError:
        raise
    except Exception as error:  # The libraries raise many kinds for a damaged file.
        raise InputError(f"Cannot read {name} as {kind} ({describe(error)[:200]}). Check that it is whole.") from None
