"""Looks at the first rows and settles what a run will do. All that can be refused is refused here, before any model."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

from localeval.core.encoding import digest, to_json
from localeval.core.errors import InputError
from localeval.core.notices import notices
from localeval.core.row import Row, alternatives
from localeval.core.run import output_columns
from localeval.data.columns import map_columns, name_columns
from localeval.data.records import Record, Source, check_nesting
from localeval.data.rows import read_row, value_at, with_standard_names
from localeval.scoring.builtin import BUILT_IN, MAIN
from localeval.workflows.metric import Metric, from_definition

_HEAD_ROWS = 1000
_HEAD_CHARACTERS = 50_000_000


@dataclass(frozen=True)
class Plan:
    records: Iterator[Record]
    mapping: dict[str, str]
    metrics: list[Metric]
    head_digest: str


def plan_run(source: Source, metrics: Sequence[Metric] | None, column_map: Mapping[str, str]) -> Plan:
    head, head_digest = _read_head(source)
    whole = [record for record in head if not record.error]
    if not head:
        raise InputError(
            f"{source.name} has no rows. Check that it is the right file, and that it has data below any header."
        )
    if not whole:
        raise InputError(f"{head[0].place}: {head[0].error}. None of the first rows can be read, so check the format.")
    columns = list(dict.fromkeys(name for record in whole for name in record.values))
    needed = {field for metric in metrics for field in metric._definition.needs} if metrics else None
    mapping = map_columns(columns, column_map, needed, source.name)
    for path in column_map.values():
        if (
            path in mapping.values()
            and path not in columns
            and all(value_at(record.values, path) is None for record in whole)
        ):
            raise InputError(f"{source.name} has nothing at {path} in its first {len(head)} rows. Check the --map.")
    rows = [read_row(record, mapping) for record in head]
    broken = [row for row in rows if isinstance(row, str)]
    if len(broken) == len(rows):
        raise InputError(f"{broken[0]}. None of the first rows can be read.")
    filled = _filled_fields(row for row in rows if isinstance(row, Row))

    if not metrics:
        metrics = [from_definition(definition) for definition in MAIN if not definition.lacking(filled)]
        if not metrics:
            missing = "response" if "response" not in filled else "reference"
            raise _lacks(source, columns, missing, "Every main metric lacks a column", filled)
        notices.info("Metrics that the columns allow: %s", ", ".join(metric.name for metric in metrics))
    present = {"reference" if field == "references" else field for field in mapping}
    for metric in metrics:
        if need := metric._definition.lacking(present):
            raise _lacks(source, columns, need, f"{metric.name} needs {need}", filled)
    check_names([metric.name for metric in metrics], columns, source.name)
    return Plan(chain(head, source.records), with_standard_names(mapping), list(metrics), head_digest)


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


def _read_head(source: Source) -> tuple[list[Record], str]:
    head: list[Record] = []
    digests = []
    size = 0
    for record in source.records:
        check_nesting(record)
        head.append(record)
        size += len(text := to_json(record.values))
        digests.append(digest(text))
        if len(head) == _HEAD_ROWS or size > _HEAD_CHARACTERS:
            break
    return head, digest(digests)


def _filled_fields(rows: Iterable[Row]) -> set[str]:
    fields = ("user_input", "response", "reference", "retrieved_contexts")
    return {field for row in rows for field in fields if getattr(row, field)}


def _lacks(source: Source, columns: Sequence[str], field: str, who: str, filled: set[str]) -> InputError:
    possible = [name for name, definition in BUILT_IN.items() if not definition.lacking(filled)]
    return InputError(
        f"{who}, and {source.name} has no {field} column. Its columns: {name_columns(columns)}. "
        f"Name the right one with --map {alternatives(field)[0]}=COLUMN (column_map= in Python)."
        + (f" Metrics that can run as it is: {', '.join(possible)}." if possible else "")
    )
