"""Reads Hugging Face datasets, from the hub or as Python objects."""

import os
from collections.abc import Iterator
from typing import Any

from localeval.core.errors import InputError, LocalevalError, RunIncomplete, describe
from localeval.data.arrow_files import read_batches
from localeval.data.records import ReadOptions, Record, Source
from localeval.data.shards import pick_split


def open_hub_dataset(name: str, options: ReadOptions) -> Source:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    import datasets

    datasets.config.HF_UPDATE_DOWNLOAD_COUNTS = False
    try:
        splits = datasets.load_dataset(name, options.config, revision=options.revision, streaming=True)
    except Exception as error:
        raise InputError(
            f"Cannot open hf:{name} ({describe(error)[:400]}). Check its name, --config and --revision. "
            "With no network, give a folder that save_to_disk wrote."
        ) from None
    return open_dataset(splits, options, f"hf:{name}")


def open_dataset(dataset: Any, options: ReadOptions, name: str = "the dataset") -> Source:
    if isinstance(dataset, dict):
        dataset = dataset[pick_split(list(dataset), options.split, name)]
    schema = dataset.features.arrow_schema if dataset.features else None
    if hasattr(dataset, "__len__"):
        # A transform is part of what the user sees in the dataset. Otherwise Arrow is quicker, and decodes no image.
        plain = dataset.format["type"] != "custom"
        records = read_batches(dataset.with_format("arrow").iter(1000), "row") if plain else _streamed(dataset, name)
        return Source(name, records, lambda: len(dataset), schema=schema if plain else None)
    split = (dataset.info.splits or {}).get(str(dataset.split))
    rows = dataset.decode(False) if schema else dataset
    return Source(name, _streamed(rows, name), lambda: (split.num_examples or None) if split else None, schema=schema)


def _streamed(dataset: Any, name: str) -> Iterator[Record]:
    number = 0
    try:
        for number, values in enumerate(dataset, 1):
            yield Record(values, f"{name}, row", number)
    except LocalevalError:
        raise
    except Exception as error:
        kind = RunIncomplete if number else InputError
        raise kind(f"Cannot read {name} past row {number}: {describe(error)[:400]}.") from error
