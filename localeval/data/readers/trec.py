"""Reads TREC's files, which have no header, and white space between their cells."""

import re
from collections.abc import Iterator

from localeval.data.readers.text import TextFile
from localeval.data.records import Record

_COLUMNS = {
    re.compile(r"\S+\s+(?:Q0|0)\s+\S+\s+\d+\s+[-+.\deE]+\s+\S+"): "query_id iteration doc_id rank score run_tag",
    re.compile(r"\S+\s+(?:Q0|\d(?:\.5)?)\s+\S+\s+-?\d+"): "query_id iteration doc_id relevance",
}


def trec_columns(file: TextFile) -> list[str] | None:
    first = file.opening.lstrip()[:1000].splitlines()[:1]
    return next((names.split() for form, names in _COLUMNS.items() if first and form.fullmatch(first[0].strip())), None)


def read_trec(file: TextFile, columns: list[str]) -> Iterator[Record]:
    origin = f"{file.name}, line"
    for number, line in enumerate(file.lines(), 1):
        if len(cells := line.split()) == len(columns):
            yield Record(dict(zip(columns, cells, strict=True)), origin, number)
        elif cells:
            yield Record({"unread_line": line}, origin, number, f"{len(cells)} cells, and not {len(columns)}")
