"""Works out which column holds which field, and reads a record's fields."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from localeval.core.errors import InputError, did_you_mean
from localeval.core.row import FIELDS, Row
from localeval.data.cells import BadCell, as_text, as_texts, is_several, parse_structure
from localeval.data.records import MAX_FIELD_CHARACTERS, MAX_LIST_ITEMS, Record, past_limit

# A field's own name wins. Two of its other names in one file are ambiguous, unless one is in a later group.
_SPELLINGS = {
    "user_input": ("question query", "input prompt questions queries"),
    "response": (
        "prediction generated_answer predicted_answer model_answer actual_output model_output model_response",
        "prediction_text generated_text pred output completion generation predictions responses",
    ),
    "reference": (
        "ground_truth expected expected_answer expected_output expected_response reference_answer gold_answer "
        "correct_answer ground_truth_answer",
        "gold target",
    ),
    "references": (
        "ground_truths reference_answers gold_answers golden_answers correct_answers answers.text",
        "answers",
    ),
    "retrieved_contexts": (
        "contexts retrieved_documents retrieved_context retrieval_context retrieved_docs source_documents",
        "documents passages chunks docs",
        "context",
    ),
    "id": ("question_id qid example_id row_id", "uid"),
}
_EITHER = "answer"


def _plain(name: Any) -> str:
    """So that "Ground Truth", "groundTruth" and "ground_truth" are one name."""
    return re.sub(r"[\W_]+", "", str(name)).casefold()


_GROUPS = {
    field: [{_plain(name) for name in group.split()} for group in (field, *groups)]
    for field, groups in _SPELLINGS.items()
}
_KNOWN = {_EITHER}.union(*(group for groups in _GROUPS.values() for group in groups))


def is_known_column(name: Any, mapped: Collection[str]) -> bool:
    return isinstance(name, str) and len(name) < 200 and (_plain(name) in _KNOWN or name.strip() in mapped)


def standard_field(name: str) -> str:
    """The field that a key of `--map` stands for. Ragas's old names serve too."""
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
    free = [column for column in columns if column not in mapping.values()]
    for field, groups in _GROUPS.items():
        if field in mapping or field in settled:
            continue
        found = next(filter(None, ([column for column in free if _plain(column) in group] for group in groups)), [])
        if field in found or len(found) == 1:
            mapping[field] = field if field in found else found[0]
        elif (
            found
            and field != "id"
            and (needed is None or field == "user_input" or field.removesuffix("s") in needed or field in needed)
        ):
            raise InputError(
                f"{source}: {' and '.join(found)} could each be the {field}. "
                f"Add {_flags((field, column) for column in found)}."
            )
    if "reference" in mapping and "references" not in asked and _plain(mapping.get("references")) == "answers":
        del mapping["references"]  # A guess does not override a column that says what it is.
    if either := next((column for column in free if _plain(column) == _EITHER), None):
        _place_answer(either, mapping, needed, source)
    return mapping


def _place_answer(column: str, mapping: dict[str, str], needed: Collection[str] | None, source: str) -> None:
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
            f"Add {_flags([('response', column), ('reference', column)])}."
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


def name_columns(columns: Sequence[str]) -> str:
    return ", ".join(str(column)[:40] for column in columns[:30]) + ", ..." * (len(columns) > 30)


def _flags(pairs: Iterable[tuple[str, str]]) -> str:
    return " or ".join(
        f"--map {field}={column}" if " " not in column else f"--map '{field}={column}'" for field, column in pairs
    )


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
                field == "reference" and is_several(value, record.flat)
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
