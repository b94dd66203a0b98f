"""What goes into a bundle, and where each of its files comes from."""

import os
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from localeval.core.errors import InputError, describe
from localeval.hub.bundle import Bundled
from localeval.hub.bundle_installer import checked_path
from localeval.hub.download import Kind, refuse_if_gated, repository_info, snapshots
from localeval.hub.weights import Weights, identifying_files
from localeval.judges.catalogue import catalogue


@dataclass(frozen=True)
class Remote:
    repository: str
    kind: Kind
    revision: str
    name: str
    sha256: str | None


@dataclass(frozen=True)
class Part:
    entry: Bundled
    files: dict[str, tuple[Path | Remote, int]]  # Each one's source and size, by its path in the bundle.

    @property
    def size(self) -> int:
        return sum(size for _, size in self.files.values())


def model_part(weights: Weights) -> Part:
    ref, folder = weights.ref, weights.on_disk()
    licence = ref.licence or _catalogued_licence(ref.model) or (folder and _stated_licence(folder))
    if folder and weights.own_folder:
        notices = [path.name for pattern in ("README.md", "LICEN[CS]E*") for path in folder.glob(pattern)]
        entry = _entry(folder.name, f"models/{folder.name}", licence=licence or "unknown")
        return _local(entry, folder, [*identifying_files(folder), *notices])
    if folder:
        part = _local(
            _from_hub("model", ref.model, folder.name, ref.revision), folder, weights.needed(_listing(folder))
        )
        if not licence:
            with suppress(Exception):  # The files are here, so a hub that is out of reach costs only this note.
                licence = repository_info(ref.model, folder.name).card_data.license
    else:
        part = _remote("model", ref.model, ref.revision, weights.needed)
        if not any(name.endswith((".safetensors", ".bin")) for name in part.files):
            raise InputError(f"{ref.model} has no PyTorch weights. Choose another model.")
    part.entry.licence = str(licence or part.entry.licence)
    return part


def converted_part(weights: Weights) -> Part:
    """A trained judge's 8-bit copy, so that the other machine need not make or store it."""
    from localeval.inference.onnx_runtime import converted

    part = folder_part(converted(weights), "models")
    part.entry.licence = f"as {Path(weights.ref.model).name} and its base"
    return part


def dataset_part(spec: str) -> Part:
    """A file, a folder, or hf:ORG/NAME with an optional @REVISION."""
    if spec.startswith("hf:") and not Path(spec[3:]).is_dir():
        name, _, revision = spec[3:].partition("@")
        try:
            return _remote("dataset", name, revision or None, lambda names: [one for one in names if one[0] != "."])
        except InputError:
            # The cache may hold only some of a dataset's files, so it is used only when the hub cannot be reached.
            if not (folder := next(iter(snapshots(name, revision or None, "dataset")), None)):
                raise
        return _local(_from_hub("dataset", name, folder.name, revision), folder, _listing(folder))
    return folder_part(Path(spec.removeprefix("hf:")), "datasets")


def folder_part(path: Path, section: str) -> Part:
    path = Path(os.path.abspath(path.expanduser()))  # noqa: PTH100 (a link keeps its own name)
    if not path.exists():
        raise InputError(f"{path} does not exist. Give a file, a folder or hf:ORG/NAME.")
    entry = _entry(path.name, f"{section}/{path.name}")
    return (
        _local(entry, path, _listing(path)) if path.is_dir() else Part(entry, {entry.path: (path, path.stat().st_size)})
    )


def _entry(name: str, path: str, licence: str = "unknown") -> Bundled:
    return Bundled(name=name, path=_portable(path), licence=licence)


def _portable(path: str) -> str:
    try:
        return checked_path(path)
    except ValueError:
        raise InputError(f"A bundle cannot hold {path}: not every disk allows that name. Rename it.") from None


def _from_hub(kind: Kind, name: str, commit: str, asked: str | None) -> Bundled:
    entry = _entry(f"hf:{name}" if kind == "dataset" else name, f"{kind}s/{name.replace('/', '--')}/{commit}")
    return entry.model_copy(update={"revision": commit, "asked_as": [asked or "main"] * (asked != commit)})


def _local(entry: Bundled, folder: Path, names: Iterable[str]) -> Part:
    return Part(
        entry, {_portable(f"{entry.path}/{name}"): (folder / name, (folder / name).stat().st_size) for name in names}
    )


def _remote(kind: Kind, name: str, revision: str | None, needed: Callable[[Iterable[str]], list[str]]) -> Part:
    try:
        info = repository_info(name, revision, kind)
        from huggingface_hub import HfApi

        tree = HfApi().list_repo_tree(name, recursive=True, revision=info.sha, repo_type=kind)
        files = {file.path: file for file in tree if hasattr(file, "size")}
    except Exception as error:
        refuse_if_gated(error, name)
        raise InputError(
            f"Cannot get {name} from the hub ({describe(error)[:200]}). Check its name and the network."
        ) from None
    entry = _from_hub(kind, name, info.sha, revision)
    entry.licence = str(getattr(info.card_data, "license", None) or entry.licence)
    sources: dict[str, tuple[Path | Remote, int]] = {}
    for path in needed(files):
        large = getattr(files[path], "lfs", None)
        remote = Remote(name, kind, info.sha, path, large.sha256 if large else None)
        sources[_portable(f"{entry.path}/{path}")] = remote, getattr(files[path], "size", 0)
    return Part(entry, sources)


def _listing(folder: Path) -> list[str]:
    names = (path.relative_to(folder) for path in sorted(folder.rglob("*")) if path.is_file())
    return [name.as_posix() for name in names if not any(part.startswith(".") for part in name.parts)]


def _catalogued_licence(model: str) -> str | None:
    refs = (ref for entry in catalogue().values() for ref in (entry, entry.second_reader) if ref)
    return next((ref.licence for ref in refs if ref.model == model), None)


def _stated_licence(folder: Path) -> str | None:
    card = folder / "README.md"
    text = card.read_text(encoding="utf-8", errors="replace") if card.is_file() else ""
    found = re.search(r"^license:\s*(?:- )?['\"]?([\w.+-]+)", text, re.MULTILINE)
    return found[1] if found else None
