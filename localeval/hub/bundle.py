"""A bundle's manifest, and the bundle that LOCALEVAL_BUNDLE names."""

import os
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel

from localeval.core.errors import InputError
from localeval.hub.bundle_installer import FORMAT, MANIFEST, checked_path
from localeval.utils.config import read_json, validated

Inside = Annotated[str, AfterValidator(checked_path)]


class BundledFile(BaseModel):
    size: int
    sha256: str


class Bundled(BaseModel):
    """A model or a dataset. One from a folder has that folder's name, and no revision."""

    name: str
    path: Inside
    revision: str | None = None
    asked_as: list[str] = []  # The branches and tags that led to the revision.
    licence: str = "unknown"


class Manifest(BaseModel):
    kind: str = "bundle"
    format: int = FORMAT
    target: dict[str, Any] | None = None
    python: str | None = None  # That the wheels are for.
    extras: list[str] = []
    judges: list[str] = []
    embedders: list[str] = []
    settings: dict[str, dict[str, Any]] = {}  # Of judge files, by their names.
    models: list[Bundled] = []
    datasets: list[Bundled] = []
    files: dict[Inside, BundledFile]


@dataclass(frozen=True)
class Bundle:
    folder: Path
    manifest: Manifest

    def find(self, entries: list[Bundled], name: str, revision: str | None) -> Path | None:
        """Checks the files' sizes, which catches a broken copy at no cost."""
        named = [one for one in reversed(entries) if one.name == name]
        exact = [one for one in named if (revision or "main") in (one.revision, *one.asked_as)]
        for entry in (exact if revision else exact + named)[:1]:
            for path, file in self.manifest.files.items():
                on_disk = self.folder / path
                if f"{path}/".startswith(f"{entry.path}/") and not (
                    on_disk.is_file() and on_disk.stat().st_size == file.size
                ):
                    raise InputError(
                        f"{on_disk} is missing or damaged. `localeval bundle verify {self.folder}` says what to copy."
                    )
            return self.folder / entry.path
        return None


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    if not path.is_file():
        raise InputError(f"{folder} has no {MANIFEST}. Name a folder in which `localeval bundle create` has finished.")
    return validated(Manifest, read_json(path, "bundle", FORMAT), str(path))


def current_bundle() -> Bundle | None:
    if not (named := os.environ.get("LOCALEVAL_BUNDLE")):
        return None
    folder = Path(named).expanduser().absolute()
    try:
        return _opened(folder, (folder / MANIFEST).stat().st_mtime_ns if (folder / MANIFEST).is_file() else 0)
    except InputError as error:
        raise InputError(f"LOCALEVAL_BUNDLE: {error}") from None


@lru_cache(maxsize=1)
def _opened(folder: Path, _changed: int) -> Bundle:
    return Bundle(folder, read_manifest(folder))
