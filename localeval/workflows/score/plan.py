"""Looks at the first rows and settles what a run will do. All that can be refused is refused here, before any model."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain

from localeval.core.errors import InputError, did_you_mean
from localeval.core.row import EXTRA, FIELDS, LENIENT, Row, alternatives
from localeval.core.run import output_columns
from localeval.core.serialization import digest
from localeval.data.fields import (
    check_path,
    existing_column,
    likelier_column,
    likelier_path,
    map_columns,
    map_flags,
    name_columns,
    read_row,
    readable_part,
    with_standard_names,
)
from localeval.data.records import HEAD_ROWS, Record, Source, columns_of, record_json
from localeval.engine.metric import Metric, from_definition
from localeval.scoring.builtin import BUILT_IN, MAIN, WITHOUT_A_JUDGE
from localeval.workflows.score.inputs import InputOptions

logger = logging.getLogger(__name__)


_OPTIONAL = FIELDS.keys() - {"response", "reference", "references"}
_LOOKED_FOR = ("user_input", "response", "reference", "retrieved_contexts")
_HEAD_CHARACTERS = 50_000_000


@dataclass(frozen=True)
class Plan:
    records: Iterator[Record]
    mapping: dict[str, str]
    optional: set[str]
    metrics: list[Metric]
    group_by: str | None
    head_digest: str
    row_size: float


def plan_run(
    source: Source,
    metrics: Sequence[Metric] | None,
    column_map: Mapping[str, str],
    group_by: str | None,
    inputs: InputOptions,
) -> Plan:
    head, head_digest, row_size = _read_head(source)
    whole = [record for record in head if not record.error]
    if not head:
        raise InputError(
            f"{source.name} has no rows. Check that it is the right file, and that it has data below any header."
        )
    if not whole:
        raise InputError(f"{head[0].place}: {head[0].error}. None of the first rows can be read, so check the format.")
    columns = columns_of(whole)
    needed = {field for metric in metrics for field in metric._definition.needs} if metrics else None
    mapping = map_columns(columns, column_map, needed, source.name)
    group_by = group_by and existing_column(group_by, columns, source.name, "--group-by")
    for path in {*mapping.values(), *filter(None, [group_by])} - set(columns):
        check_path(path, whole, source.name)
    # A column that merely has a likely name, such as a `context` of settings, must not fail rows that do not need it.
    guessed = {field for field, column in mapping.items() if column != field and column not in column_map.values()}
    optional = guessed.intersection(_OPTIONAL).difference(needed or ())
    matched = [replace(record, unmatched=None) for record in whole]
    optional |= (LENIENT & mapping.keys()).difference(needed or (), column_map)
    # A follow-up must not be judged without its history, if that is what the column holds.
    if "history" in mapping and any(readable_part(one, {"history": mapping["history"]}).history for one in matched):
        optional.discard("history")
    for field in sorted(optional - LENIENT):
        if any(isinstance(read_row(record, {field: mapping[field]}), str) for record in matched):
            logger.warning(
                "Where %s holds no text, it is not read as %s. --map can reach inside it.", mapping[field], field
            )
    rows = [read_row(record, mapping, optional) for record in head]
    readable = [row for record in matched if isinstance(row := read_row(record, mapping, optional), Row)]
    # Predictions may cover only later rows, so having none here is a fault only if there are no later rows.
    if not readable or (len(head) < HEAD_ROWS and not any(isinstance(row, Row) for row in rows)):
        raise InputError(f"{rows[0]}. None of the first {len(rows)} rows can be scored.")
    for row in rows[: inputs.limit] if inputs.strict and not inputs.sample else ():
        if isinstance(row, str):
            raise stopped_by_strict(row)
    filled = _filled_fields(readable) | ({"response"} if inputs.predictions is not None else set())

    if not metrics:
        allowed = ([one for one in group if not one.lacking(filled)] for group in (MAIN, WITHOUT_A_JUDGE))
        metrics = [*map(from_definition, next(filter(None, allowed), []))]
        if not metrics:
            missing = "response" if "response" not in filled else "reference"
            if missing in mapping:
                raise InputError(
                    f"{source.name}: {mapping[missing]} is empty in the first rows. Name the metrics with -m."
                )
            raise _lacks(source, whole, missing, f"The main metrics need {missing}", filled)
        logger.info("Metrics that the columns allow: %s", ", ".join(metric.name for metric in metrics))
    optional -= {field for metric in metrics for field in metric._definition.needs}
    for metric in metrics:
        if need := metric._definition.lacking(mapping, columns):
            raise _lacks(source, whole, need, f"{metric.name} needs {need}", filled)
    _warn_of_blank_fields(metrics, mapping, matched, readable, inputs)
    check_names([metric.name for metric in metrics], columns, source.name)
    return Plan(
        chain(head, source.records),
        with_standard_names(mapping),
        optional,
        list(metrics),
        group_by,
        head_digest,
        row_size,
    )


def stopped_by_strict(problem: str) -> InputError:
    return InputError(f"{problem}. Repair that row, or leave out --strict to count it as failed.")


def check_names(names: Sequence[str], columns: Iterable[str], place: str) -> None:
    """A score never overwrites an input column or another score."""
    taken = dict.fromkeys(columns, f"a column of {place}")
    for name in names:
        if not isinstance(name, str) or not name.strip():
            raise InputError(f"A metric's name must be text, and not {name!r}.")
        for column in output_columns(name):
            if column in taken:
                raise InputError(
                    f"The score {column} would overwrite {taken[column]}. Give the metric another name, "
                    f"""as in -m '{name}(name="{name}_2")'."""
                )
            taken[column] = "another score"


def _read_head(source: Source) -> tuple[list[Record], str, float]:
    head: list[Record] = []
    digests = []
    size = 0
    for record in source.records:
        head.append(record)
        size += len(text := record_json(record))
        digests.append(digest(text))
        if len(head) == HEAD_ROWS or size > _HEAD_CHARACTERS:
            break
    return head, digest(digests), size / max(len(head), 1)


def _filled_fields(rows: Iterable[Row]) -> set[str]:
    return {field for row in rows for field in FIELDS if getattr(row, field)}


def _warn_of_blank_fields(
    metrics: Sequence[Metric],
    mapping: Mapping[str, str],
    records: Sequence[Record],
    rows: Sequence[Row],
    inputs: InputOptions,
) -> None:
    """A column with no text in any row is more often the wrong column than a system that never answers."""
    needed = {field for metric in metrics for need in metric._definition.needs for field in alternatives(need)}
    for field, column in mapping.items():
        values = [getattr(row, field) for row in rows]
        if field not in needed - LENIENT or any("".join(value or "").strip() for value in values):
            continue
        if inputs.predictions is not None and FIELDS[field].from_system and all(value is None for value in values):
            continue  # The predictions may cover only later rows.
        likelier = likelier_column(field, records, mapping)
        fix = f"Did you mean {map_flags([(field, likelier)])}?" if likelier else "Check that it is the right column."
        logger.warning("The %s column, %s, is blank in all of the first %d rows. %s", field, column, len(rows), fix)


def _lacks(source: Source, head: Sequence[Record], field: str, who: str, filled: set[str]) -> InputError:
    columns = columns_of(head)
    if field.startswith(EXTRA):
        column = alternatives(field)[0].removeprefix(EXTRA)
        return InputError(
            f"{who}, and {source.name} has no column {column}.{did_you_mean(column, columns)} "
            f"Its columns: {name_columns(columns)}."
        )
    possible = [name for name, definition in BUILT_IN.items() if not definition.lacking(filled)]
    nested = {likelier_path(one, head): one for one in reversed(_LOOKED_FOR) if one not in filled}
    paths = [(one, path) for path, one in reversed(nested.items()) if path]
    return InputError(
        f"{who}, and {source.name} has no {field} column. Its columns: {name_columns(columns)}. "
        f"Name the right one with --map {alternatives(field)[0]}=COLUMN (column_map= in Python)."
        + (f" Try {' '.join(map_flags([pair]) for pair in paths)}." if paths else "")
        + (f" Metrics that can run as it is: {', '.join(possible)}." if possible else "")
    )
