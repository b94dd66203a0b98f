"""Turns what a user calls a judge or an embedder into its settings."""

import os
from functools import cache
from pathlib import Path
from typing import Any

from localeval.core.errors import InputError, did_you_mean
from localeval.core.places import shipped
from localeval.judges.hardware import gpus, vllm_executable
from localeval.judges.settings import Needs, Settings, make_settings, read_settings

EMBEDDED_JUDGE = "embedded"
DEFAULT_EMBEDDER = "minilm-multilingual"
_USABLE_SHARE = 0.92  # A card sold as 24 GB reports about 22.5.


@cache
def catalogue() -> dict[str, Settings]:
    return {path.stem: read_settings(path) for path in sorted(shipped("models").glob("*.toml"))}


def judge_settings(spec: str | None, **overrides: Any) -> tuple[Settings, str | None]:
    """The settings for a judge spec and, if the choice was left to us, a sentence on what we chose and why."""
    choice = None
    if spec in (None, "auto"):
        spec, why = _choose()
        choice = f"Judge: {spec}, because {why}."
    assert spec is not None
    settings = _named(spec) or _from_spec(spec)
    if settings.kind == "embedder":
        raise InputError(f"{spec} is an embedder, not a judge. Pass it as --embedder.")
    given = {name: value for name, value in overrides.items() if value is not None}
    if "model" in given and settings.kind != "url":
        raise InputError("--judge-model picks among the models of a judge URL. Otherwise write --judge vllm:MODEL.")
    given["engine"] = {
        name.lstrip("-").replace("_", "-"): value
        for name, value in [*settings.engine.items(), *given.get("engine", {}).items()]
    }
    return make_settings({**settings.model_dump(), **given}, f"the judge {spec}"), choice


def embedder_settings(spec: str | None) -> Settings:
    spec = spec or DEFAULT_EMBEDDER
    settings = _named(spec) or make_settings({"kind": "embedder", "model": spec.removeprefix("hf:")}, "--embedder")
    if settings.kind != "embedder":
        raise InputError(f"{spec} is a judge, not an embedder. Pass it as --judge.")
    return settings


def fits(needs: Needs) -> bool:
    """Whether this machine's GPUs suffice, by their total memory and not by what is free today."""
    first = gpus()[: needs.gpus]
    return len(first) == needs.gpus and all(
        gpu.memory_gb >= needs.memory_gb * _USABLE_SHARE and gpu.compute_capability >= needs.compute_capability
        for gpu in first
    )


def _named(spec: str) -> Settings | None:
    return read_settings(Path(spec).expanduser()) if spec.lower().endswith(".toml") else catalogue().get(spec)


def _from_spec(spec: str) -> Settings:
    kind, colon, model = spec.partition(":")
    if kind in ("http", "https"):
        return make_settings({"kind": "url", "url": spec}, "the judge URL")
    if colon and kind in ("vllm", "hf", "verifier"):
        second = catalogue()[EMBEDDED_JUDGE].second_reader if kind == "verifier" else None
        return make_settings({"kind": kind, "model": model, "second_reader": second}, f"The judge {spec}")
    raise InputError(
        f"Unknown judge {spec!r}.{did_you_mean(spec, catalogue())} Use vllm:MODEL, hf:MODEL, verifier:MODEL, "
        "a URL such as http://127.0.0.1:8000/v1, FILE.toml, or a name from `localeval models`."
    )


def _choose() -> tuple[str, str]:
    if (pinned := os.environ.get("LOCALEVAL_JUDGE", "")) not in ("", "auto"):
        return pinned, "LOCALEVAL_JUDGE names it"
    if not gpus():
        return EMBEDDED_JUDGE, "there is no CUDA GPU"
    if not vllm_executable():
        return EMBEDDED_JUDGE, "vLLM is not installed (install the vllm extra, or set LOCALEVAL_VLLM)"
    cards = f"{len(gpus())} × {gpus()[0].name} ({gpus()[0].memory_gb:.0f} GB)"
    ranked = sorted((entry.auto_rank, name) for name, entry in catalogue().items() if entry.auto_rank is not None)
    for _, name in ranked:
        if fits(catalogue()[name].needs):
            return name, f"it is the best model in the catalogue that fits {cards}"
    return EMBEDDED_JUDGE, f"no vLLM model in the catalogue fits {cards}"
