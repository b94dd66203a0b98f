"""What `localeval bundle create` and `verify` do."""

import logging
import os
import platform
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from localeval.core.errors import InputError, RunIncomplete
from localeval.data.writers.output import write_document
from localeval.hub import bundle_installer
from localeval.hub.bundle import Bundled, BundledFile, Manifest, read_manifest
from localeval.hub.bundle_installer import MANIFEST, check_files, list_files, sha256
from localeval.hub.trained import is_adapter
from localeval.inference.hardware import gpus, vllm_executable
from localeval.judges.catalogue import (
    DEFAULT_EMBEDDER,
    auto_judge,
    best_judge,
    catalogue,
    embedder_settings,
    fits,
    judge_settings,
    stages,
)
from localeval.judges.settings import Settings, weights_of
from localeval.report.formatting import size
from localeval.report.progress import byte_progress
from localeval.utils.paths import nearest_existing
from localeval.workflows.bundling.parts import Part, converted_part, dataset_part, folder_part, model_part
from localeval.workflows.bundling.target import Target, read_target
from localeval.workflows.bundling.transfer import PARTIAL, transfer_file
from localeval.workflows.bundling.wheels import gather_wheels

logger = logging.getLogger(__name__)


_INSTALLER = "install.py"


@dataclass(frozen=True)
class BundleOptions:
    judges: Sequence[str] = ()
    embedders: Sequence[str] = ()
    datasets: Sequence[str] = ()
    wheels: bool = False
    extras: Sequence[str] = ()
    target: Path | None = None
    trust_remote_code: bool = False
    dry_run: bool = False


def create(folder: Path, options: BundleOptions) -> Manifest:
    """Adds to the bundle that is there, and repairs the files of what is asked for again."""
    manifest = _existing(folder)
    manifest.target = read_target(options.target).model_dump() if options.target else manifest.target
    target = Target(**manifest.target) if manifest.target else None
    manifest.extras = sorted({*manifest.extras, *options.extras})
    parts = _plan(manifest, options, target)
    wheels = options.wheels or bool(options.extras)
    _show_sizes(folder, parts, wheels)
    if options.dry_run:
        return manifest
    try:
        (folder / PARTIAL).mkdir(parents=True, exist_ok=True)
        if wheels:
            _add_wheels(folder, manifest, target)
        with byte_progress(sum(part.size for part in parts), "Gathering") as advance:
            for part in parts:
                _drop_stale(folder, manifest, part)
                for name, (source, length) in part.files.items():
                    manifest.files[name] = transfer_file(
                        source, length, folder, name, manifest.files.get(name), advance
                    )
    except OSError as error:
        raise RunIncomplete(f"Cannot fill {folder}: {error}. Fix that, and run the command again to resume.") from None
    manifest.files = dict(sorted(manifest.files.items()))
    write_document(manifest.model_dump_json(indent=1) + "\n", folder / MANIFEST)
    shutil.rmtree(folder / PARTIAL)
    return manifest


def verify(folder: Path) -> dict[str, Any]:
    files = read_manifest(folder).model_dump()["files"]
    with byte_progress(sum(file["size"] for file in files.values()), "Checking") as advance:
        found = check_files(folder, files, advance)
    return {"ok": not any(found.values()), "files": len(files), **found}


def _existing(folder: Path) -> Manifest:
    path = folder.resolve()
    if (path / MANIFEST).exists():
        return read_manifest(path)
    if path.exists() and not (path / PARTIAL).is_dir() and (not path.is_dir() or any(path.iterdir())):
        raise InputError(f"{folder} holds other things. Name a new or empty folder.")
    return Manifest(files={})


def _plan(manifest: Manifest, options: BundleOptions, target: Target | None) -> list[Part]:
    """Notes in the manifest what the parts are."""
    cards = target.gpus if target else gpus()
    asked = options.judges or ["auto"] * (not manifest.judges)
    auto, why = best_judge(cards, has_vllm=bool(target or "vllm" in manifest.extras or vllm_executable()))
    if os.environ.get("LOCALEVAL_JUDGE", "") not in ("", "auto") and not target:
        auto, why = auto_judge()
    if "auto" in asked:
        logger.info("Judge: %s, because %s%s.", auto, "on the target " * bool(target), why)
    trust = options.trust_remote_code or None
    chosen = [judge_settings(auto if spec == "auto" else spec, trust_remote_code=trust)[0] for spec in asked]
    chosen += [stage for settings in chosen if settings.is_cascade for stage in stages(settings)]
    chosen += map(embedder_settings, options.embedders or [DEFAULT_EMBEDDER] * (not manifest.embedders))
    parts: dict[str, Part] = {}
    existing = {entry.path for entry in (*manifest.models, *manifest.datasets)}

    def add(part: Part, entries: list[Bundled]) -> None:
        if parts.setdefault(part.entry.path, part).files != part.files:
            raise InputError(f"Two things would both be {part.entry.path} in the bundle. Rename one.")
        for earlier in [one for one in entries if one.path == part.entry.path]:
            if not earlier.revision and part.entry.path in existing:
                logger.info("%s replaces the one that the bundle has.", part.entry.path)
            part.entry.asked_as = sorted({*earlier.asked_as, *part.entry.asked_as})
            entries.remove(earlier)
        entries.append(part.entry)

    for settings in chosen:
        if settings.is_remote:
            raise InputError(f"{settings.spec} is a server, and has no files. Bundle its model: --judge vllm:MODEL.")
        if target and not fits(settings.needs, cards):
            logger.warning("%s does not fit the target's GPUs. See `localeval models`.", settings.spec)
        if settings.needs_vllm and options.wheels and "vllm" not in manifest.extras:
            logger.warning("%s needs vLLM. Add --vllm, unless the target has it already.", settings.spec)
        for weights in weights_of(settings):
            add(model_part(weights), manifest.models)
            if is_adapter(weights) and not (cards or options.dry_run):
                add(converted_part(weights), manifest.models)
        if settings.prompts:
            add(folder_part(Path(settings.prompts), "prompts"), [])
        names = manifest.embedders if settings.is_embedder else manifest.judges
        names[:] = dict.fromkeys([*names, _portable_spec(settings, manifest)])
    for spec in options.datasets:
        add(dataset_part(spec), manifest.datasets)
    return list(parts.values())


def _portable_spec(settings: Settings, manifest: Manifest) -> str:
    """What it is called on the other machine, where a folder is known by its name alone."""

    def moved(model: str) -> str:
        path = Path(model).expanduser()
        return path.resolve().name if path.is_dir() else model

    inner = [_portable_spec(stage, manifest) for stage in stages(settings)] if settings.is_cascade else []
    if settings.spec.startswith("cascade:"):
        return f"cascade:{','.join(inner)}"
    if settings.is_embedder and moved(settings.model) in catalogue():
        return f"hf:{moved(settings.model)}"
    if not settings.spec.lower().endswith(".toml"):
        return settings.spec.removesuffix(settings.model) + moved(settings.model) * settings.spec.endswith(
            settings.model
        )
    values: dict[str, Any] = settings.model_dump(exclude_defaults=True) | ({"judges": inner} if inner else {})
    for table, key in product((values, values.get("second_reader", {})), ("model", "base_model", "prompts")):
        if key in table:
            table[key] = moved(table[key])
    manifest.settings[name := Path(settings.spec).name] = values
    return name


def _drop_stale(folder: Path, manifest: Manifest, part: Part) -> None:
    """Removes the files that an earlier version of this part had, and this one has not."""
    for name in [name for name in manifest.files if f"{name}/".startswith(f"{part.entry.path}/")]:
        if name not in part.files:
            (folder / name).unlink(missing_ok=True)
            del manifest.files[name]


def _show_sizes(folder: Path, parts: Sequence[Part], wheels: bool) -> None:
    for part in parts:
        revision = f"@{part.entry.revision[:12]}" if part.entry.revision else ""
        logger.info("%10s  %s%s (licence: %s)", size(part.size), part.entry.name, revision, part.entry.licence)
    more = ", and the wheels, whose size is known once pip has chosen them" * wheels
    logger.info("%10s  in all%s", size(sum(part.size for part in parts)), more)
    lacking = sum(length for part in parts for name, (_, length) in part.files.items() if not (folder / name).exists())
    path = nearest_existing(folder)
    if lacking > (free := shutil.disk_usage(path).free):
        raise InputError(f"The bundle needs {size(lacking)} more, and {path} has {size(free)} free. Use a larger disk.")


def _add_wheels(folder: Path, manifest: Manifest, target: Target | None) -> None:
    logger.info("Choosing wheels with pip")
    wheels = gather_wheels(folder / PARTIAL / "wheels", target, manifest.extras)
    logger.info("%10s  %d wheels", size(sum(wheel.stat().st_size for wheel in wheels)), len(wheels))
    for name, path in list_files(folder).items():
        if name.startswith("wheels/"):
            path.unlink()
    manifest.files = {name: file for name, file in manifest.files.items() if not name.startswith("wheels/")}
    (folder / "wheels").mkdir(exist_ok=True)
    shutil.copyfile(bundle_installer.__file__, folder / _INSTALLER)
    for path in (folder / _INSTALLER, *(wheel.replace(folder / "wheels" / wheel.name) for wheel in wheels)):
        manifest.files[path.relative_to(folder).as_posix()] = BundledFile(size=path.stat().st_size, sha256=sha256(path))
    manifest.python = target.python if target else platform.python_version()
