"""Examples from Python objects and from files, and back into files."""

import logging
import math
import uuid
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from json import dumps, loads
from pathlib import Path
from typing import Any

from localeval.core.errors import InputError, check_format, did_you_mean
from localeval.core.serialization import digest
from localeval.data.cells import parse_structure
from localeval.data.fields import existing_column, map_columns, name_columns, value_at
from localeval.data.readers.sources import open_source
from localeval.data.records import ReadOptions, Record, record_json
from localeval.data.writers.output import check_output, write_table
from localeval.store.datasets import Dataset, Datasets, Example
from localeval.utils.paths import home, home_path
from localeval.workflows.experiments.values import storable

logger = logging.getLogger(__name__)


FORMAT = 1

_PARTS = ("inputs", "outputs", "metadata")
_UNUSED_KEYS = ("created_at", "modified_at", "source_run_id", "dataset_id")


def as_examples(items: Iterable[Any], labels: Iterable[str] | None = None) -> list[Example]:
    """An example with no id is known by its inputs and metadata, so giving it again does not double it."""
    if isinstance(items, Mapping | str) or not isinstance(items, Iterable):
        raise InputError('Give a list of examples, each like {"inputs": {...}, "outputs": {...}}.')
    examples: dict[str, Example] = {}
    seen: Counter[str] = Counter()
    named = iter(labels or ())
    for number, item in enumerate(items, 1):
        label = next(named, f"Example {number}")
        given = {
            name: item.get(name) if isinstance(item, Mapping) else getattr(item, name, None) for name in ("id", *_PARTS)
        }
        for part in _PARTS:
            if not isinstance(given[part], Mapping) and (given[part] is not None or part == "inputs"):
                raise InputError(f'{label}: {part} must be a dict, as in {{"{part}": {{"question": "..."}}}}.')
        for key in item.keys() - {*given, *_UNUSED_KEYS, "split"} if isinstance(item, Mapping) else ():
            raise InputError(f"{label} has the key {key}.{did_you_mean(str(key), _PARTS)} Put it under metadata.")
        if isinstance(item, Mapping) and (split := item.get("split")):
            given["metadata"] = {
                **(given["metadata"] or {}),
                "dataset_split": [split] if isinstance(split, str) else split,
            }
        inputs, outputs, metadata = (storable(given[part]) for part in _PARTS)
        record_json(Record({"inputs": inputs, "outputs": outputs}, label, number))
        seen[key := dumps([inputs, metadata or {}], sort_keys=True)] += 1
        example_id = str(uuid.UUID(digest([key, seen[key]])[:32]) if given["id"] in (None, "") else given["id"])
        if example_id in examples:
            raise InputError(f"{label} repeats the id {example_id}. Make each id unique, or leave the ids out.")
        examples[example_id] = Example(example_id, inputs, outputs, metadata or {})
    return list(examples.values())


def add_examples(id_or_name: str, examples: Sequence[Example]) -> Dataset:
    with Datasets(home_path()) as store:
        dataset = store.find(id_or_name)
        if replaced := store.change(dataset, examples):
            logger.warning(
                "%d examples of %s have new content. Version %d keeps the old.", replaced, dataset.name, dataset.version
            )
        return store.find(dataset.id)


def create_dataset(name: str, description: str | None = None) -> Dataset:
    if not isinstance(name, str) or not name.strip():
        raise InputError(f"A dataset's name must be text, and not {name!r}.")
    with Datasets(home(), create=True) as store:
        return store.create(name, description)


def import_dataset(
    data: Any,
    name: str,
    input_keys: Sequence[str] = (),
    output_keys: Sequence[str] = (),
    *,
    split: str | None = None,
    encoding: str | None = None,
) -> Dataset:
    source = open_source(data, ReadOptions(encoding, (*input_keys, *output_keys, *_PARTS), split))
    records = list(source.records)
    for record in records:
        if record.error:
            raise InputError(f"{record.place}: {record.error}. Fix that row: nothing was imported.")
        _check_format(record)
    if not records:
        raise InputError(f"{source.name} has no rows. Check that it is the right file.")
    columns = list(dict.fromkeys(column for record in records for column in record.values))
    if "inputs" in columns and not (input_keys or output_keys):
        rows: Iterable[Any] = map(_nested, records)
    else:
        rows = _from_flat(records, columns, source.name, input_keys, output_keys)
    examples = as_examples(rows, (record.place for record in records))
    dataset = create_dataset(name)
    with Datasets(home_path()) as store:
        store.add_sources(dataset, source.paths)
    return add_examples(dataset.id, examples)


def export_dataset(id_or_name: str, path: Path, version: int | None = None) -> int:
    flat = path.suffix.lower() != ".jsonl"  # A typed column would give every example all the others' keys.
    with Datasets(home_path()) as store:
        check_output(path, store.sources())
        rows = [
            {
                "id": one.id,
                **{
                    part: dumps(getattr(one, part), ensure_ascii=False) if flat else getattr(one, part)
                    for part in _PARTS
                },
                "dataset_format": FORMAT,
            }
            for one in store.examples(store.find(id_or_name), version)
        ]
    write_table(rows, path)
    return len(rows)


def _check_format(record: Record) -> None:
    written = record.values.get("dataset_format") or FORMAT
    try:
        version = math.ceil(float(written))  # A table may hold it as text, or as 1.0.
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{record.place}: dataset_format is not a number. Rename or remove that column.") from None
    check_format(record.place, version, FORMAT)


def _nested(record: Record) -> dict[str, Any]:
    def parsed(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        try:
            return loads(value or "null")
        except ValueError:
            return parse_structure(value, any_object=True)

    return {"id": record.values.get("id"), **{part: parsed(record.values.get(part)) for part in _PARTS}}


def _from_flat(
    records: list[Record], columns: list[str], source: str, input_keys: Sequence[str], output_keys: Sequence[str]
) -> Iterator[dict[str, Any]]:
    """Unless keys are named, the question is the input and the reference is the output. The rest is metadata."""
    inputs = _named_columns(input_keys, "--input-key", records, columns, source)
    outputs = _named_columns(output_keys, "--output-key", records, columns, source)
    rest = [column for column in columns if column not in (*inputs.values(), *outputs.values())]
    answer = next((column for column in rest if column.strip().lower() == "answer"), None)
    found = map_columns([column for column in rest if column != answer], {}, (), source)
    if not inputs and "user_input" not in found:
        raise InputError(
            f"{source} has no question column. Name one with --input-key (input_keys= in Python). "
            f"Its columns: {name_columns(columns)}."
        )
    inputs = inputs or {"question": found["user_input"]}
    if not outputs and (reference := found.get("references") or found.get("reference") or answer):
        outputs = {"answer": reference}
    used = {*inputs.values(), *outputs.values(), found.get("id")}
    for values in (record.values for record in records):
        yield {
            "id": values.get(found.get("id", "id")),
            "inputs": {key: value_at(values, column) for key, column in inputs.items()},
            "outputs": {key: value_at(values, column) for key, column in outputs.items()} or None,
            "metadata": {column: value for column, value in values.items() if column not in used},
        }


def _named_columns(
    keys: Sequence[str], option: str, records: list[Record], columns: list[str], source: str
) -> dict[str, str]:
    """Each key's column or path. A key has no dots, since a column map would take them for steps of a path."""
    named: dict[str, str] = {}
    for key in keys:
        path = existing_column(key, columns, source, option)
        if path not in columns and all(value_at(record.values, path) is None for record in records):
            raise InputError(f"{source} has nothing at {path}, which {option} names. Check that name.")
        if (other := named.setdefault(key.replace(".", "_"), path)) != path:
            raise InputError(f"{source}: {other} and {path} would have the same key. Rename one of them.")
    return named
