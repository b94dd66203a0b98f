"""Splits contexts that were joined into one text, and finds the ids that contexts carry."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from localeval.core.errors import InputError
from localeval.data.cells import BadCell, as_structure, first_of, parse_structure
from localeval.data.fields import columns_for
from localeval.data.ids import ID_KEYS
from localeval.data.layouts.layout import forget_types
from localeval.data.records import Record, Source, columns_of, peek

_LISTS = ("retrieved_contexts", "retrieved_context_ids", "reference_context_ids")
_TABLE_RULE = re.compile(r"\s*\|?(?: *:?-+:? *\|)+(?: *:?-+:? *)?\s*$")


def split_contexts(source: Source, column_map: Mapping[str, str], separator: str, is_asked: bool) -> None:
    columns = columns_of(peek(source))
    named = (column_map.get(field) or next(iter(columns_for(field, columns)), None) for field in _LISTS)
    joined = [column for column in named if column in columns]
    if is_asked and columns and not joined:
        raise InputError(
            f"{source.name} has no column for --context-separator to split. Add --map retrieved_contexts=COLUMN."
        )

    def split(record: Record) -> Record:
        if not (is_asked or record.flat):
            return record
        texts = {name: one for name, one in record.values.items() if name in joined and _is_plain_text(one)}
        return replace(record, values=record.values | {name: _parts(one, separator) for name, one in texts.items()})

    source.records = map(split, source.records)
    forget_types(source, filter(None, joined))


def add_context_ids(source: Source, column_map: Mapping[str, str]) -> None:
    head = peek(source)
    columns = columns_of(head)
    column = column_map.get("retrieved_contexts") or next(iter(columns_for("retrieved_contexts", columns)), "")
    has_own = "retrieved_context_ids" in column_map or columns_for("retrieved_context_ids", columns)
    if not has_own and any(_ids(record.values.get(column)) for record in head):
        source.records = (
            replace(record, values=record.values | {"retrieved_context_ids": _ids(record.values.get(column))})
            for record in source.records
        )


def _ids(contexts: Any) -> list[Any] | None:
    with suppress(BadCell):
        if isinstance(items := as_structure(contexts), list):
            found = [None if isinstance(one, str) else first_of(as_structure(one), *ID_KEYS) for one in items]
            return None if None in found else found
    return None


def _is_plain_text(cell: Any) -> bool:
    with suppress(BadCell):
        return isinstance(cell, str) and bool(cell.strip()) and parse_structure(cell, any_object=True) is cell
    return False


def _parts(text: str, separator: str) -> list[str]:
    parts: list[list[str]] = [[]]
    for is_table, piece in _pieces(text) if separator.strip() == "|" else [(False, text.replace("\r\n", "\n"))]:
        first, *others = [piece] if is_table else piece.split(separator)
        parts[-1].append(first)
        parts += [[one] for one in others]
    return [part for pieces in parts if (part := "".join(pieces).strip())]


def _pieces(text: str) -> list[tuple[bool, str]]:
    """Each line, with whether it belongs to a Markdown table. What is joined to a table's own line stays with it."""
    lines = text.splitlines(keepends=True)
    pieces: list[tuple[bool, str]] = []
    for line, following in zip(lines, [*lines[1:], ""], strict=True):
        is_framed = line.lstrip().startswith("|") and line.rstrip().endswith("|")
        was_table, before = pieces[-1] if pieces else (False, "")
        goes_on = was_table and (line.lstrip().startswith("|") or not before.lstrip().startswith("|"))
        is_table = "|" in line and bool(is_framed or goes_on or any(map(_TABLE_RULE.match, (line, following))))
        pieces.append((is_table, line))
    return pieces
