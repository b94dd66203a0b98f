"""Finds, downloads and identifies a model's files. A model that is on disk never causes a network call."""

import hashlib
import json
import logging
import re
import shlex
from collections.abc import Iterable
from fnmatch import fnmatch
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict

from localeval.core.errors import InputError, describe
from localeval.core.serialization import digest
from localeval.hub.bundle import current_bundle
from localeval.hub.download import record_ref, refuse_if_gated, repository_info, snapshots, tqdm_reporting_to
from localeval.utils.activity import activity
from localeval.utils.clock import work_clock
from localeval.utils.paths import home

logger = logging.getLogger(__name__)


_COMMIT = re.compile(r"[0-9a-f]{40}")
_HUB_ID = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")
_SMALL_FILES = ["*.json", "*.model", "*.txt", "*.jinja", "*.tiktoken"]
_WEIGHT_FORMATS = ["*.safetensors", "*pytorch_model*.bin"]
_LICENCE_FILES = ["README.md", "LICEN[CS]E*", "NOTICE*"]
_NOT_NEEDED = ["onnx/*", "openvino/*", "original/*", "runs/*", "consolidated*", ".*"]
_TOKENIZERS = ("tokenizer.json", "*.model", "vocab.*", "*.tiktoken", "tekken.json")


class ModelRef(BaseModel):
    """A hub id or a folder."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    model: str = ""
    revision: str | None = None
    base_model: str | None = None  # Lends its tokenizer and architecture to a model that is only weights.
    base_revision: str | None = None
    trust_remote_code: bool = False
    licence: str = ""


class Weights:
    def __init__(self, ref: ModelRef, owner: ModelRef | None = None) -> None:
        """`owner` is the judge that a second reader belongs to."""
        self.ref, self._owner = ref, owner or ref
        base = ModelRef(model=ref.base_model, revision=ref.base_revision) if ref.base_model else None
        self.base: Weights | None = Weights(base, self._owner) if base else None
        path = Path(ref.model).expanduser()
        self.own_folder = path.resolve() if path.is_dir() else None
        if not self.own_folder:
            self.own_folder = bundled_folder(ref.model)
            if self.own_folder and ref.model != path.name:
                logger.info("There is no folder %s, so the bundle's %s is used.", ref.model, path.name)
        if self.own_folder is None and not _HUB_ID.fullmatch(ref.model):
            raise InputError(
                f"The model {ref.model} is neither a folder nor a hub id such as ORG/NAME. Check the path."
            )
        if self.own_folder and not self._complete(self.own_folder):
            raise InputError(f"The folder {ref.model} is not a model: it needs config.json, a tokenizer and weights.")

    @cached_property
    def identity(self) -> str:
        """The name and exact revision. A folder is known by its content, so that moving it changes nothing."""
        base = f"+{self.base.identity}" if self.base else ""
        if self.own_folder:
            return f"folder@{_content_digest(self.own_folder)[:12]}{base}"
        pinned = self.ref.revision if _COMMIT.fullmatch(self.ref.revision or "") else None
        return f"{self.ref.model}@{(pinned or self.folder.name)[:12]}{base}"

    @property
    def name(self) -> str:
        return self.identity if self.own_folder else self.ref.model

    @cached_property
    def folder(self) -> Path:
        """Where the files are, after a download if they are not on disk."""
        with work_clock.paused():
            return self.on_disk() or self._download()

    def read_json(self, name: str) -> dict[str, Any]:
        path = self.folder / name
        try:
            return dict(json.loads(path.read_bytes())) if path.exists() else {}
        except ValueError as error:
            raise InputError(f"{path} is damaged ({error}). Restore it, or download the model again.") from None

    def on_disk(self) -> Path | None:
        if self.own_folder:
            return self.own_folder
        bundle = current_bundle()
        if bundle and (bundled := bundle.find(bundle.manifest.models, self.ref.model, self.ref.revision)):
            return bundled
        return next(filter(self._complete, snapshots(self.ref.model, self.ref.revision)), None)

    def needed(self, names: Iterable[str]) -> list[str]:
        """Of a repository's files, those that running the model takes, and its licence. Weights come last."""
        usable = sorted(name for name in names if not _matches(name, _NOT_NEEDED))
        small = [
            name
            for name in usable
            if _matches(name, _SMALL_FILES + _LICENCE_FILES + ["*.py"] * self.ref.trust_remote_code)
        ]
        weights = ([name for name in usable if fnmatch(name, pattern)] for pattern in _WEIGHT_FORMATS)
        return small + next(filter(None, weights), [])

    def _download(self) -> Path:
        if current_bundle():
            raise self._missing("the bundle lacks it")
        try:
            info = repository_info(self.ref.model, self.ref.revision)
            from huggingface_hub import hf_hub_download

            names = self.needed(file.rfilename for file in info.siblings)
            # File by file, so that the weights come last and their presence means a whole download. By commit, as a
            # branch can move. A whole snapshot would need that commit's listing too, which a mirror may not have.
            with activity(f"Downloading {self.ref.model}") as report:
                for name in names:
                    hf_hub_download(self.ref.model, name, revision=info.sha, tqdm_class=tqdm_reporting_to(report))
            record_ref(self.ref.model, self.ref.revision, info.sha)
        except Exception as error:
            refuse_if_gated(error, self.ref.model)
            raise self._missing(f"it could not be downloaded ({describe(error)[:200]})") from error
        if not (folder := next(filter(self._complete, snapshots(self.ref.model, info.sha)), None)):
            raise InputError(
                f"{self.ref.model} lacks config.json, a tokenizer or PyTorch weights. Choose another model."
            )
        return folder

    def _complete(self, folder: Path) -> bool:
        has_tokenizer = bool(self.base) or any(any(folder.glob(pattern)) for pattern in _TOKENIZERS)
        return has_tokenizer and (folder / "config.json").exists() and _has_weights(folder)

    def _missing(self, why: str) -> InputError:
        option = getattr(self._owner, "option", "--judge")
        spec = shlex.quote(getattr(self._owner, "spec", "") or self.ref.model)
        bundle = current_bundle()
        return InputError(
            f"The model {self.ref.model} is not on disk, and {why}. Check its name, or run on a connected machine:"
            f"\n  localeval bundle create {shlex.quote(bundle.folder.name) if bundle else 'bundle'} {option} {spec}"
            + " --trust-remote-code" * self.ref.trust_remote_code
            + "\nThen copy that folder here, and set LOCALEVAL_BUNDLE to it."
        )


def bundled_folder(name: str) -> Path | None:
    """On the other machine a folder goes by its name, alone or at the end of the path that it had."""
    if ("/" in name and _HUB_ID.fullmatch(name)) or not (bundle := current_bundle()):
        return None
    return bundle.find([one for one in bundle.manifest.models if not one.revision], Path(name).name, None)


def identifying_files(folder: Path) -> list[str]:
    """The files by which a model's own folder is known."""
    patterns = [*_SMALL_FILES, *_WEIGHT_FORMATS, "*.py"]
    found = (path for pattern in patterns for depth in ("", "*/") for path in folder.glob(depth + pattern))
    names = {path.relative_to(folder) for path in found}
    return sorted(str(name) for name in names if not name.parts[0].startswith((".", "checkpoint-")))


def _matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatch(name, pattern) for pattern in patterns)


def _has_weights(folder: Path) -> bool:
    for pattern in _WEIGHT_FORMATS:
        present = [path.name for path in folder.glob(pattern) if path.exists()]
        totals = [int(shard[1]) for name in present if (shard := re.search(r"\d+-of-(\d+)", name))]
        if present and len(totals) >= max(totals, default=0):
            return True
    return False


def _content_digest(folder: Path) -> str:
    files = identifying_files(folder)
    # Hashing many gigabytes takes a while, so it is done once for each state of the folder.
    state = [
        (name, (status := (folder / name).stat()).st_size, status.st_mtime_ns, status.st_ctime_ns) for name in files
    ]
    memo = home("digests") / digest([folder, state])
    if memo.exists() and len(known := memo.read_text()) == 64:
        return known
    hashes = []
    for name in files:
        with (folder / name).open("rb") as file:
            hashes.append((name, hashlib.file_digest(file, "sha256").hexdigest()))
    memo.write_text(digest(hashes))
    return digest(hashes)
