"""Reads a record's standard fields."""

from collections.abc import Collection, Mapping
from typing import Any

from localeval.core.row import FIELDS, Row
from localeval.data.cells import BadCell, as_text, as_texts, parse_structure
from localeval.data.records import MAX_FIELD_CHARACTERS, MAX_LIST_ITEMS, Record, past_limit


def value_at(values: Mapping[str, Any], path: str) -> Any:
    """A column, or something inside one, such as `answers.text` or `choices.0`. None if it is not there."""
    if path in values or "." not in path:
        return values.get(path)
    column = max((name for name in values if path.startswith(f"{name}.")), key=len, default=None)
    if column is None:
        return None
    value = values[column]
    for step in path[len(column) + 1 :].split("."):
        value = _inside(value, step)
    return value


def read_row(record: Record, mapping: Mapping[str, str], optional: Collection[str] = ()) -> Row | str:
    """The row or, if it is broken, a message that says where and why. An `optional` field breaks none."""
    if problem := record.error or record.unmatched:
        return f"{record.place}: {problem}"
    fields: dict[str, Any] = {}
    for field, column in mapping.items():
        try:
            value = value_at(record.values, column)
            if value is None:
                continue
            several = field in ("references", "retrieved_contexts") or (
                field == "reference" and _is_several(value, record.flat)
            )
            found = as_texts(value) if several else as_text(value)
        except BadCell as error:
            if field in optional:
                continue
            return f"{record.place}: {column} {error}"
        if found is None:
            continue
        if several and len(found) > MAX_LIST_ITEMS:
            raise past_limit(f"{record.place}, {column}", "items in a list", MAX_LIST_ITEMS, "Keep fewer of them.")
        if (sum(map(len, found)) if several else len(found)) > MAX_FIELD_CHARACTERS:
            raise past_limit(f"{record.place}, {column}", "characters in a field", MAX_FIELD_CHARACTERS, "Shorten it.")
        if several and field != "retrieved_contexts":
            fields["unanswerable"] = not found and _is_squad_answers(column, value)
            if field == "references" or not fields.get("references"):
                fields["references"] = found or fields.get("references", ())
        else:
            fields[field] = found
    return Row(**fields)


def readable_part(record: Record, mapping: Mapping[str, str]) -> Row:
    """As much of a record as can be read, which may be nothing."""
    row = read_row(record, mapping, optional=FIELDS)
    return row if isinstance(row, Row) else Row()


def with_standard_names(mapping: Mapping[str, str]) -> dict[str, str]:
    """A mapping that also finds a field which first turns up, under its own name, far into a file."""
    has_reference = mapping.keys() & {"reference", "references"}
    renamed = any(mapping[field] != field for field in has_reference)
    spare = (
        field for field in FIELDS if not (renamed and field.startswith("reference")) and field not in mapping.values()
    )
    return {field: field for field in spare} | dict(mapping)


def _is_squad_answers(column: str, value: Any) -> bool:
    """There, and only there, an empty list means that the question has no answer."""
    return isinstance(value, Mapping) or column.lower() == "answers" or column.endswith(".text")


def _is_several(value: Any, flat: bool) -> bool:
    if isinstance(value, str):
        return flat and value.startswith(('["', "['")) and value.rstrip().endswith(('"]', "']"))
    return isinstance(value, list | tuple | Mapping) or getattr(value, "ndim", 0) > 0


def _inside(value: Any, step: str) -> Any:
    if isinstance(value, str):
        value = parse_structure(value, any_object=True)
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return value.get(step)
    if isinstance(value, list | tuple):
        if step.isdecimal():
            return value[int(step)] if int(step) < len(value) else None
        return [_inside(item, step) for item in value]
    return None
