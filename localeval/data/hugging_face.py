"""Reads Hugging Face datasets, from the hub or as Python objects."""

import io
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from localeval.core.errors import InputError, LocalevalError, RunIncomplete, describe
from localeval.data.arrow_files import read_batches
from localeval.data.files import read_file
from localeval.data.records import ReadOptions, Record, Source
from localeval.data.shards import pick_split


def open_hub_dataset(name: str, options: ReadOptions) -> Source:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    import datasets

    datasets.config.HF_UPDATE_DOWNLOAD_COUNTS = False
    try:
        builder = datasets.load_dataset_builder(name, options.config, revision=options.revision)
        # For text files `datasets` guesses types, and would turn 007 into 7 and NA into null.
        custom = any(getattr(builder.config, setting, None) for setting in ("field", "names", "column_names"))
        as_text = builder.name in ("csv", "json") and not custom
        splits = builder.config.data_files if as_text else builder.as_streaming_dataset()
    except Exception as error:
        raise InputError(
            f"Cannot open hf:{name} ({describe(error)[:400]}). Check its name, --config and --revision. "
            "With no network, give a folder that save_to_disk wrote."
        ) from None
    if as_text:
        files = splits[pick_split(list(map(str, splits)), options.split, f"hf:{name}")]
        source = Source(f"hf:{name}", _read_remote(files, replace(options, split=None)))
    else:
        source = open_dataset(splits, options, f"hf:{name}")
    source.paths = [path for path in Path(name).rglob("*") if path.is_file()]  # A local repository is input too.
    return source


def _read_remote(urls: list[str], options: ReadOptions) -> Iterator[Record]:
    import fsspec

    for url in urls:
        try:
            with fsspec.open(url, "rb") as remote:
                name = url.partition("::")[0].rpartition("/")[2]
                yield from read_file(io.BufferedReader(remote, 1 << 16), name, options, lambda _: None)
        except LocalevalError:
            raise
        except Exception as error:
            raise RunIncomplete(f"Cannot read {url}: {describe(error)[:400]}.") from error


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
