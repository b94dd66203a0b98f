"""Reads one file, or standard input, in whatever format it has."""

import gzip
import io
import shutil
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import PurePath
from typing import IO, Any, cast

from localeval.core.errors import InputError, LocalevalError, describe
from localeval.data.delimited import read_delimited
from localeval.data.json_files import read_json
from localeval.data.records import ReadOptions, Record
from localeval.data.text_lines import TextFile

FORMATS = {
    ".jsonl": "JSONL", ".ndjson": "JSONL", ".json": "JSON", ".csv": "CSV", ".tsv": "CSV", ".parquet": "Parquet",
    ".arrow": "Arrow", ".feather": "Arrow", ".xlsx": "xlsx", ".xlsm": "xlsx",
}  # fmt: skip

_MARKS = {b"PAR1": "Parquet", b"ARROW1": "Arrow", b"\xff\xff\xff\xff": "Arrow", b"PK\x03\x04": "xlsx"}
_OLD_WORKBOOK = b"\xd0\xcf\x11\xe0"
_GZIP = b"\x1f\x8b"


def named_format(name: str) -> str | None:
    return FORMATS.get(PurePath(name.lower().removesuffix(".gz")).suffix)


def read_file(
    binary: IO[bytes], name: str, options: ReadOptions, found_schema: Callable[[Any], None]
) -> Iterator[Record]:
    """Goes by a file's first bytes, and then by its name."""
    kind = named_format(name)
    with ExitStack() as stack:
        try:
            stream = cast("io.BufferedReader", binary)
            if compressed := stream.peek(2).startswith(_GZIP):
                stream = stack.enter_context(io.BufferedReader(gzip.GzipFile(fileobj=stream), 1 << 16))
            mark = stream.peek(8)
            if mark.startswith(_OLD_WORKBOOK):
                raise InputError(f"{name} is an old or password-protected workbook. Save it as plain xlsx or CSV.")
            marked = next((found for start, found in _MARKS.items() if mark.startswith(start)), None)
            if not marked and mark and kind in ("Parquet", "Arrow"):
                raise InputError(f"{name} is not {kind}, whatever its name says. Check how it was saved or copied.")
            if not marked:
                yield from _read_text(TextFile(stream, name, options.encoding), kind, options)
                return
            kind, binary = marked, stream
            if compressed or not stream.seekable():  # These formats are read from the end.
                shutil.copyfileobj(stream, binary := stack.enter_context(tempfile.TemporaryFile()))
                binary.seek(0)
            yield from _read_binary(binary, name, kind, options, found_schema)
        except (OSError, EOFError, zlib.error) as error:
            raise InputError(f"Cannot read {name}: {describe(error)}. Check that it is whole.") from None


def _read_text(file: TextFile, kind: str | None, options: ReadOptions) -> Iterator[Record]:
    if kind in ("JSON", "JSONL") or (kind is None and file.opening.lstrip().startswith(("{", "["))):
        return read_json(file, options, named_lines=kind == "JSONL")
    return read_delimited(file, options)


def _read_binary(
    binary: IO[bytes], name: str, kind: str, options: ReadOptions, found_schema: Callable[[Any], None]
) -> Iterator[Record]:
    try:
        if kind == "xlsx":
            from localeval.data.workbooks import read_workbook

            yield from read_workbook(binary, name, options)
        else:
            from localeval.data.arrow_files import open_batches, read_batches

            schema, batches = open_batches(binary, name)
            found_schema(schema)
            yield from read_batches(batches, f"{name}, row")
    except LocalevalError:
        raise
    except Exception as error:  # The libraries raise many kinds for a damaged file.
        raise InputError(f"Cannot read {name} as {kind} ({describe(error)[:200]}). Check that it is whole.") from None
