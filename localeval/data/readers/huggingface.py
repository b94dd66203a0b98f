"""Reads Hugging Face datasets, from the hub or as Python objects."""

import io
import os
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from localeval.core.errors import InputError, LocalevalError, RunIncomplete, describe
from localeval.data.readers.arrow import read_batches
from localeval.data.readers.files import pick_split, read_file
from localeval.data.records import ReadOptions, Record, Source
from localeval.hub.bundle import current_bundle
from localeval.hub.download import repository_info


def open_hub_dataset(name: str, options: ReadOptions) -> Source:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    import datasets

    datasets.config.HF_UPDATE_DOWNLOAD_COUNTS = False
    location = name
    if (bundle := current_bundle()) and not Path(name).is_dir():
        if not (bundled := bundle.find(bundle.manifest.datasets, f"hf:{name}", options.revision)):
            raise InputError(f"The bundle lacks hf:{name}. {_bundle_advice(name, options)}")
        location = str(bundled)
    try:
        if not Path(location).is_dir():
            repository_info(name, options.revision, "dataset")
        # Rows are streamed, and the library's metadata goes to a folder that is removed at once.
        with tempfile.TemporaryDirectory() as scratch:
            builder = datasets.load_dataset_builder(
                location, options.config, revision=options.revision, cache_dir=scratch
            )
        # For text files `datasets` guesses types, and would turn 007 into 7 and NA into null.
        custom = any(getattr(builder.config, setting, None) for setting in ("field", "names", "column_names"))
        as_text = builder.name in ("csv", "json") and not custom
        splits = builder.config.data_files if as_text else builder.as_streaming_dataset()
    except Exception as error:
        raise InputError(
            f"Cannot open hf:{name} ({describe(error)[:400]}). Check its name, --config and --revision. "
            f"With no network: {_bundle_advice(name, options)}"
        ) from None
    if as_text:
        files = splits[pick_split(list(map(str, splits)), options.split, f"hf:{name}")]
        source = Source(f"hf:{name}", _read_remote(files, replace(options, split=None)))
    else:
        source = open_dataset(splits, options, f"hf:{name}")
    if Path(location).is_dir():  # A local repository is input too.
        source.paths = [*filter(Path.is_file, Path(location).rglob("*")), Path(location)]
    return source


def _bundle_advice(name: str, options: ReadOptions) -> str:
    revision = f"@{options.revision}" if options.revision else ""
    return f"Run `localeval bundle create bundle --dataset hf:{name}{revision}` on a connected machine."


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
