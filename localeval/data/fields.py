"""Works out which column holds which field, and reads a record's fields."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, get_type_hints

from localeval.core.errors import InputError, did_you_mean
from localeval.core.row import FIELDS, LENIENT, Row, alternatives
from localeval.data.cells import BadCell, as_structure, as_text, as_texts, is_several
from localeval.data.ids import as_grades, as_ids
from localeval.data.messages import as_history, as_messages
from localeval.data.records import MAX_FIELD_CHARACTERS, MAX_LIST_ITEMS, Record, past_limit
from localeval.data.tool_calls import as_tool_calls

_EITHER = "answer"
_INDEX = r"-?\d{1,9}"
_OFTEN_LABELS = ("truth", "gt")  # These may hold people's verdicts, so any other column for the reference comes first.
_TYPES = get_type_hints(Row)
_PARSERS: dict[Any, Callable[[Any], Any]] = {
    str | None: as_text,
    tuple[str, ...]: as_texts,
    tuple[str, ...] | None: as_texts,
}
_OWN_PARSERS: dict[str, Callable[[Any], Any]] = {
    "messages": as_messages,
    "history": as_history,
    "reference_tool_calls": as_tool_calls,
    "retrieved_context_ids": as_ids,
    "reference_context_ids": as_grades,
}
_PARSER_OF = {field: _OWN_PARSERS.get(field) or _PARSERS[_TYPES[field]] for field in FIELDS}


def _plain(name: Any) -> str:
    """So that "Ground Truth", "groundTruth" and "ground_truth" are one name."""
    return re.sub(r"[\W_]+", "", str(name)).casefold()


_GROUPS = {
    field: [{_plain(name) for name in group.split()} for group in (field, *declared.aliases)]
    for field, declared in FIELDS.items()
}
_KNOWN = {_EITHER}.union(*(group for groups in _GROUPS.values() for group in groups))


def is_known_column(name: Any, mapped: Collection[str]) -> bool:
    return isinstance(name, str) and len(name) < 200 and (_plain(name) in _KNOWN or name.strip() in mapped)


def columns_for(field: str, columns: Iterable[str]) -> list[str]:
    """The columns whose names suit a field, the likeliest first."""
    return [column for group in _GROUPS[field] for column in columns if _plain(column) in group]


def standard_field(name: str) -> str:
    """The field that a key of `--map` stands for. Ragas's old names work too."""
    old = {
        "question": "user_input",
        "answer": "response",
        "ground_truth": "reference",
        "contexts": "retrieved_contexts",
    }
    field = old.get(name, name)
    if field not in FIELDS:
        raise InputError(
            f"{name} is not a field.{did_you_mean(name, FIELDS)} Write --map FIELD=COLUMN, where FIELD is one of "
            f"{', '.join(FIELDS)}."
        )
    return field


def map_columns(
    columns: Sequence[str], asked: Mapping[str, str], needed: Collection[str] | None, source: str
) -> dict[str, str]:
    """Each field's column. `needed` names the fields that the chosen metrics need, if metrics were chosen."""
    mapping = {
        standard_field(name): existing_column(column, columns, source, "--map") for name, column in asked.items()
    }
    # Naming the reference's column settles it: no other column may override it.
    settled = {"reference", "references"} if mapping.keys() & {"reference", "references"} else set()
    wanted = {field for need in needed or () for field in alternatives(need)}
    free = [column for column in columns if column not in mapping.values()]
    for field, groups in _GROUPS.items():
        if field in mapping or field in settled or not (FIELDS[field].always or field in LENIENT | wanted):
            continue
        if field == "conversation" and not any(_plain(column) in ("turn", "turnid") for column in columns):
            continue  # Alone, that name often stands for the messages.
        found = next(filter(None, ([column for column in free if _plain(column) in group] for group in groups)), [])
        if field in found or len(found) == 1:
            mapping[field] = field if field in found else found[0]
        elif (
            found
            and field != "id"
            and (field not in LENIENT or field in wanted)
            and (needed is None or field == "user_input" or field.removesuffix("s") in needed or field in needed)
        ):
            raise InputError(
                f"{source}: {' and '.join(found)} could each be the {field}. "
                f"Add {map_flags((field, column) for column in found)}."
            )
    either = next((column for column in free if _plain(column) == _EITHER), None)
    doubtful = not settled and _plain(mapping.get("reference")) in _OFTEN_LABELS
    if doubtful and ("references" in mapping or (either and "response" in mapping)):
        del mapping["reference"]
    if "reference" in mapping and "references" not in asked and _plain(mapping.get("references")) == "answers":
        del mapping["references"]  # A guess does not override a column that says what it is.
    if either:
        _assign_answer(either, mapping, needed, source)
    return mapping


def _assign_answer(column: str, mapping: dict[str, str], needed: Collection[str] | None, source: str) -> None:
    has_reference = bool(mapping.keys() & {"reference", "references"})
    if "response" in mapping:
        if not has_reference:
            mapping["reference"] = column
    elif _plain(mapping.get("references")) != "answers" and (  # Beside `answers`, it is often the first of them.
        has_reference
        or _plain(mapping.get("retrieved_contexts")) in ("contexts", "retrievedcontexts")  # As Ragas names them.
        or (needed is not None and "reference" not in needed)
    ):
        mapping["response"] = column
    else:
        raise InputError(
            f"{source}: the column {column} could be the response or the reference. "
            f"Add {map_flags([('response', column), ('reference', column)])}."
        )


def existing_column(path: str, columns: Sequence[str], source: str, option: str) -> str:
    if path in columns or any(path.startswith(f"{column}.") for column in columns):
        return path
    if len(alike := [column for column in columns if _plain(column) == _plain(path)]) == 1:
        return alike[0]
    raise InputError(
        f"{source} has no column {path}, which {option} names."
        f"{did_you_mean(path, columns)} Its columns: {name_columns(columns)}."
    )


def check_path(path: str, records: Sequence[Record], source: str) -> None:
    """Refuses a path into a column, such as `docs.content`, that leads to nothing in any of these records."""
    try:
        found = [value for record in records if (value := value_at(record.values, path)) is not None]
    except BadCell:
        return  # That row fails by itself, with its own message.
    if any(not isinstance(value, list) or value for value in found):
        return
    parent, keys = path, list[str]()
    while "." in parent and not keys:
        parent = parent.rpartition(".")[0]
        keys = list(dict.fromkeys(key for record in records for key in _keys(value_at(record.values, parent))))
    step = path[len(parent) + 1 :].partition(".")[0]
    problem = f"{source} has nothing at {path} in its first {len(records)} rows."
    if keys and step not in keys and not re.fullmatch(_INDEX, step):
        raise InputError(f"{problem}{did_you_mean(step, keys)} The keys of {parent}: {name_columns(keys)}.")
    if not found:  # Else every list is empty, as it may be.
        raise InputError(f"{problem} Check that name.")


def likelier_column(field: str, records: Sequence[Record], mapping: Mapping[str, str]) -> str | None:
    """The unused column with text whose name is most like the field's, or else the one that has most text."""
    sizes: Counter[str] = Counter()
    for record in records:
        for column, value in other_columns(record, mapping, ()).items():
            if isinstance(value, str | list | tuple) and (size := len(str(value or "").strip())):
                sizes[column] += size
    names = {_EITHER, _plain(mapping[field])}.union(*_GROUPS[field])
    return max(sizes, key=lambda one: (any(name in _plain(one) for name in names), sizes[one]), default=None)


def likelier_path(field: str, records: Sequence[Record]) -> str | None:
    """The shallowest path into a column that ends in one of the field's names."""
    names = {_EITHER if field in ("response", "reference") else field}.union(*_GROUPS[field])
    level = [(name, value) for record in records[:3] for name, value in record.values.items()]
    for _ in range(4):
        level = [
            (f"{path}.{key}", inner)
            for path, value in level[:1000]
            if isinstance(value, Mapping | list)
            for key, inner in (value.items() if isinstance(value, Mapping) else enumerate(value[:1]))
        ]
        for path, value in level:
            if isinstance(value, str | list) and _plain(path.rpartition(".")[2]) in names:
                return path
    return None


def name_columns(columns: Sequence[str]) -> str:
    return ", ".join(str(column)[:40] for column in columns[:30]) + ", ..." * (len(columns) > 30)


def map_flags(pairs: Iterable[tuple[str, str]]) -> str:
    return " or ".join(
        f"--map {field}={column}" if " " not in column else f"--map '{field}={column}'" for field, column in pairs
    )


def value_at(values: Mapping[str, Any], path: str) -> Any:
    """A column, or something inside one, such as `answers.text` or `turns.-1`. None if it is not there."""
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
            found = (as_texts if field == "reference" and is_several(value, record.flat) else _PARSER_OF[field])(value)
        except BadCell as error:
            if field in optional:
                continue
            return f"{record.place}: {column} {error}"
        if found is None:
            continue
        if field in LENIENT:  # Only the limit on a whole row holds for these.
            fields[field] = found
            continue
        several = isinstance(found, tuple)
        if several and len(found) > MAX_LIST_ITEMS:
            raise past_limit(f"{record.place}, {column}", "items in a list", MAX_LIST_ITEMS, "Keep fewer of them.")
        if (sum(map(len, found)) if several else len(found)) > MAX_FIELD_CHARACTERS:
            raise past_limit(f"{record.place}, {column}", "characters in a field", MAX_FIELD_CHARACTERS, "Shorten it.")
        if several and field in ("reference", "references"):
            fields["unanswerable"] = not found and _is_squad_answers(column, value)
            if field == "references" or not fields.get("references"):
                fields["references"] = found or fields.get("references", ())
        else:
            fields[field] = found
    return Row(**fields)


def other_columns(record: Record, mapping: Mapping[str, str], named: Collection[str]) -> dict[str, Any]:
    """What goes into `Row.extra`: the columns that hold no field, and any that a metric has named."""
    used = {column for field, column in mapping.items() if field not in LENIENT}.difference(named)
    return {name: value for name, value in record.values.items() if name not in used}


def readable_part(record: Record, mapping: Mapping[str, str]) -> Row:
    """As much of a record as can be read, which may be nothing."""
    row = read_row(record, mapping, optional=FIELDS)
    return row if isinstance(row, Row) else Row()


def with_standard_names(mapping: Mapping[str, str]) -> dict[str, str]:
    """A mapping that also finds a field which first turns up, under its own name, far into a file."""
    has_reference = mapping.keys() & {"reference", "references"}
    renamed = any(mapping[field] != field for field in has_reference)
    taken = {*mapping.values(), *(("reference", "references") if renamed else ())}
    spare = (field for field, declared in FIELDS.items() if declared.always and field not in taken)
    return {field: field for field in spare} | dict(mapping)


def _is_squad_answers(column: str, value: Any) -> bool:
    """There, and only there, an empty list means that the question has no answer."""
    return isinstance(value, Mapping) or column.lower() == "answers" or column.endswith(".text")


def _keys(value: Any) -> list[str]:
    value = as_structure(value)
    if isinstance(value, list | tuple):
        return [key for item in value for key in _keys(item)]
    return list(map(str, value)) if isinstance(value, Mapping) else []


def _inside(value: Any, step: str) -> Any:
    value = as_structure(value)
    if isinstance(value, Mapping):
        return value.get(step)
    if not isinstance(value, list | tuple):
        return None
    if re.fullmatch(_INDEX, step):
        return value[int(step)] if -len(value) <= int(step) < len(value) else None
    items = [_inside(item, step) for item in value]
    # A key that no item has is missing. It is not a list of blank texts.
    return items if not items or any(item is not None for item in items) or step in _keys(value) else None
