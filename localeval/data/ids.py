"""Reads the ids of passages, and people's grades of them."""

import math
import re
from collections.abc import Mapping
from typing import Any

from localeval.core.row import is_null
from localeval.data.cells import BadCell, as_structure, as_text, first_of

ID_KEYS = ("id", "document_id", "doc_id", "docid", "chunk_id", "id_")

_PRINTED_NUMBERS = re.compile(r"\[[\d\s]+\]")  # As NumPy prints them, with no commas.
_JOINED = re.compile(r"[,;|\n]|^\[")


def as_ids(value: Any) -> tuple[str, ...] | None:
    found = _items(value)
    if isinstance(found, Mapping):
        raise BadCell("holds an object, which has no order; write a list of ids, the best first")
    if found is None:
        return None
    return tuple(found) if {*map(type, found)} == {str} else tuple(map(_id, found))


def as_grades(value: Any) -> dict[str, float] | None:
    if (found := _items(value)) is None:
        return None
    if isinstance(found, Mapping):  # Arrow gives every row the keys of all the others, as nulls.
        return {_id(key): _grade(grade) for key, grade in found.items() if not is_null(grade)}
    return {
        _id(one): _grade(first_of(one, "relevance", "grade", "score")) if isinstance(one, Mapping) else 1.0
        for one in found
    }


def _items(value: Any) -> Any:
    if type(value) is list:
        return value
    if is_null(value) or (isinstance(value, str) and not value.strip()):
        return None
    if isinstance(value, str) and _PRINTED_NUMBERS.fullmatch(value.strip()):
        return value.strip("[] \n").split()
    found = as_structure(value)
    if isinstance(found, str) and _JOINED.search(found.strip()):
        raise BadCell("holds ids that are joined into one text; write a JSON list, or give --context-separator")
    if isinstance(found, list | tuple | set | Mapping):
        return found
    return [found.strip() if isinstance(found, str) else found]


def _id(item: Any) -> str:
    """As text, so that 7, 7.0 and "7" are one id."""
    item = first_of(item, *ID_KEYS) if isinstance(item, Mapping) else item
    if (text := as_text(int(item) if isinstance(item, float) and item.is_integer() else item)) is None:
        raise BadCell("has an item with no id")
    return text


def _grade(value: Any) -> float:
    try:
        grade = 1.0 if value is None else float(value)
    except (TypeError, ValueError, OverflowError):
        grade = math.nan
    if not math.isfinite(grade):
        raise BadCell(f"has the grade {value!r:.40}, which is not a number")
    return grade
