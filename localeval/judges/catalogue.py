"""Lists the catalogue, and turns what a user calls a judge or an embedder into its settings."""

import logging
import os
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from localeval.core.errors import InputError, did_you_mean
from localeval.hub.bundle import current_bundle
from localeval.hub.trained import read_trained
from localeval.hub.weights import Weights
from localeval.inference.hardware import Gpu, gpus, vllm_access, vllm_executable
from localeval.judges.settings import Needs, Settings, make_settings, read_settings
from localeval.utils.paths import shipped

logger = logging.getLogger(__name__)

EMBEDDED_JUDGE = "embedded"
DEFAULT_EMBEDDER = "minilm-multilingual"
_USABLE_FRACTION = 0.92  # A card sold as 24 GB reports about 22.5.
# A config does not tell these from other models of their architecture, so they are known by name.
_PUBLISHED_FORMATS = {
    "minicheck": r"minicheck-(flan-t5|roberta|deberta)",
    "factcg": r"factcg",
    "hhem": r"hallucination_evaluation_model|hhem",
    "lettucedetect": r"lettucede(te)?ct-(base|large)-modernbert",
    "granite-guardian": r"granite-guardian-3\.3",
}


@cache
def catalogue() -> dict[str, Settings]:
    return {path.stem: read_settings(path) for path in sorted(shipped("models").glob("*.toml"))}


def judge_settings(spec: str | None, **overrides: Any) -> tuple[Settings, str | None]:
    """The settings for a judge spec and, if the choice was left to us, a sentence on what we chose and why."""
    choice = None
    if spec in (None, "auto"):
        spec, why = auto_judge()
        choice = f"Judge: {spec}, because {why}."
    assert spec is not None
    settings = _named(spec) or _from_spec(spec)
    if settings.is_embedder:
        raise InputError(f"{spec} is an embedder, not a judge. Pass it as --embedder.")
    given = {name: value for name, value in overrides.items() if value is not None}
    if "model" in given and settings.has_weights:
        raise InputError("--judge-model picks among the models of a judge URL. Otherwise write --judge vllm:MODEL.")
    given["engine"] = {
        _option_name(name): value for name, value in [*settings.engine.items(), *given.get("engine", {}).items()]
    }
    given["fill_gpus"] = choice is not None and not _pinned_judge()
    values = {**settings.model_dump(), **given, "spec": spec}
    for reader in filter(None, (values, values["second_reader"])) if settings.kind == "verifier" else ():
        reader |= _trained_format(reader) or _published_format(reader)
    if values["second_reader"]:
        values["second_reader"].pop("trained_for", None)
    return make_settings(values, f"the judge {spec}"), choice


def _trained_format(reader: dict[str, Any]) -> dict[str, Any]:
    if not (trained := read_trained(reader["model"])):
        return {}
    base = {} if reader["base_model"] else trained.model_dump(include={"base_model", "base_revision"})
    return {"verifier_format": "trained", "trained_for": trained.metrics, **base}


def _published_format(reader: dict[str, Any]) -> dict[str, Any]:
    """The format of a published verifier or of a copy that kept its name, and the base model that it needs."""
    name = Path(reader["model"]).name
    matching = (format for format, pattern in _PUBLISHED_FORMATS.items() if re.search(pattern, name, re.I))
    if not (format := reader["verifier_format"] or next(matching, None)):
        return {}
    bases = (entry.base_model for entry in catalogue().values() if entry.verifier_format == format)
    return {"verifier_format": format, "base_model": reader["base_model"] or next(bases, None)}


def _option_name(name: str) -> str:
    """As vLLM spells it: an option has dashes, and a key within it, after a dot, keeps its underscores."""
    option, dot, key = name.lstrip("-").partition(".")
    return option.replace("_", "-") + dot + key


def stages(settings: Settings) -> list[Settings]:
    """The judges that do the work: a cascade's two, of which the second gets its options, or else itself."""
    if not settings.is_cascade:
        return [settings]
    named = {"model", "engine", "prompts", "prompt_version", "concurrency", "trust_remote_code"}
    options = settings.model_dump(include=named, exclude_defaults=True)
    if any((_named(spec) or _from_spec(spec)).is_cascade for spec in settings.judges):
        raise InputError("A cascade cannot hold another. Name two plain judges.")
    return [
        judge_settings(settings.judges[0], fast=settings.fast or None, prompt_version=settings.prompt_version)[0],
        judge_settings(settings.judges[1], **options)[0],
    ]


def embedder_settings(spec: str | None) -> Settings:
    if not spec:
        bundled = bundle.manifest.embedders if (bundle := current_bundle()) else []
        spec = bundled[0] if bundled and DEFAULT_EMBEDDER not in bundled else DEFAULT_EMBEDDER
        if spec != DEFAULT_EMBEDDER:
            logger.info("Embedder: %s, because it is the bundle's.", spec)
    settings = _named(spec) or make_settings({"kind": "embedder", "model": spec.removeprefix("hf:")}, "--embedder")
    if not settings.is_embedder:
        raise InputError(f"{spec} is a judge, not an embedder. Pass it as --judge.")
    # Some models overflow in half precision, so only the catalogue's get it unasked.
    known = any(entry.model == settings.model for entry in catalogue().values())
    return settings.model_copy(update={"spec": spec, "dtype": settings.dtype or (None if known else "float32")})


def fits(needs: Needs, cards: Sequence[Gpu]) -> bool:
    """Whether these GPUs suffice, by their total memory and not by what is free today."""
    first = cards[: needs.gpus]
    return len(first) == needs.gpus and all(
        gpu.memory_gb >= needs.memory_gb * _USABLE_FRACTION and gpu.compute_capability >= needs.compute_capability
        for gpu in first
    )


def best_judge(cards: Sequence[Gpu], has_vllm: bool) -> tuple[str, str]:
    """From the catalogue, and why."""
    if not cards:
        return EMBEDDED_JUDGE, "there is no CUDA GPU"
    if not has_vllm:
        return EMBEDDED_JUDGE, "vLLM is not installed (install the vllm extra, or set LOCALEVAL_VLLM)"
    described = f"{len(cards)} × {cards[0].name} ({cards[0].memory_gb:.0f} GB)"
    ranked = sorted((entry.auto_rank, name) for name, entry in catalogue().items() if entry.auto_rank is not None)
    for _, name in ranked:
        if fits(catalogue()[name].needs, cards):
            return name, f"it is the best model in the catalogue that fits {described}"
    return EMBEDDED_JUDGE, f"no vLLM model in the catalogue fits {described}"


def auto_judge() -> tuple[str, str]:
    if pinned := _pinned_judge():
        return pinned, "LOCALEVAL_JUDGE names it"
    best, why = best_judge(gpus(), bool(vllm_executable()))
    access = vllm_access()
    if vllm_executable() and not access.gpus and (gpus() or access.obstacle):
        best, why = EMBEDDED_JUDGE, f"vLLM cannot use the GPU: {access.obstacle or 'it is a CPU build'}"
    if (bundle := current_bundle()) and best not in bundle.manifest.judges:
        for spec in bundle.manifest.judges:
            settings = _named(spec) or _from_spec(spec)
            cards = access.gpus if settings.needs_vllm else gpus()
            if fits(settings.needs, cards) and (not settings.needs_vllm or (vllm_executable() and not access.obstacle)):
                return spec, "it is the first of the bundle's judges that can run here"
    return best, why


def _pinned_judge() -> str | None:
    pinned = os.environ.get("LOCALEVAL_JUDGE", "")
    return None if pinned in ("", "auto") else pinned


def _named(spec: str) -> Settings | None:
    if not spec.lower().endswith(".toml") or spec.startswith("cascade:"):
        return catalogue().get(spec)
    path = Path(spec).expanduser()
    if not path.exists() and (bundle := current_bundle()) and (values := bundle.manifest.settings.get(path.name)):
        prompts = values.get("prompts") and str(bundle.folder / "prompts" / Path(values["prompts"]).name)
        return make_settings(values | {"prompts": prompts}, f"{path.name} in the bundle")
    return read_settings(path)


def _from_spec(spec: str) -> Settings:
    kind, colon, model = spec.partition(":")
    if kind in ("http", "https"):
        return make_settings({"kind": "url", "url": spec}, "the judge URL")
    if kind == "cascade":
        return make_settings({"kind": kind, "judges": [one.strip() for one in model.split(",")]}, f"The judge {spec}")
    if not (colon and kind in ("vllm", "hf", "verifier")) and read_trained(spec):
        kind, colon, model = "verifier", ":", spec
    if colon and kind in ("vllm", "hf", "verifier"):
        second = catalogue()[EMBEDDED_JUDGE].second_reader if kind == "verifier" else None
        return make_settings({"kind": kind, "model": model, "second_reader": second}, f"The judge {spec}")
    raise InputError(
        f"Unknown judge {spec!r}.{did_you_mean(spec, catalogue())} Use vllm:MODEL, hf:MODEL, verifier:MODEL, "
        "cascade:FIRST,SECOND, a URL such as http://127.0.0.1:8000/v1, FILE.toml, a folder from `localeval train`, "
        "or a name from `localeval models`."
    )


def list_models() -> list[dict[str, Any]]:
    return [
        {
            "name": name,
            **entry.model_dump(include={"kind", "model", "description", "licence", "languages", "needs", "measured"}),
            "published": entry.published,
            "revision": entry.revision or (folder.name if folder and not weights.own_folder else None),
            "fits": fits(entry.needs, gpus()),
            "on_disk": all(one.on_disk() for one in (weights, weights.base) if one),
        }
        for name, entry in catalogue().items()
        for weights in [Weights(entry)]
        for folder in [weights.on_disk()]
    ]
