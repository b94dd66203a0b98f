"""Finds, downloads and identifies a model's files. A model that is on disk never causes a network call."""

import hashlib
import json
import os
import re
from functools import cached_property
from pathlib import Path
from typing import Any

from localeval.core.clock import work_clock
from localeval.core.encoding import digest
from localeval.core.errors import InputError, describe
from localeval.core.notices import notices
from localeval.core.places import home
from localeval.judges.settings import ModelRef

_COMMIT = re.compile(r"[0-9a-f]{40}")
_HUB_ID = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")
_SMALL_FILES = ["*.json", "*.model", "*.txt", "*.jinja", "*.tiktoken"]
_WEIGHT_FORMATS = ["*.safetensors", "*pytorch_model*.bin"]
_NOT_NEEDED = ["onnx/*", "openvino/*", "original/*", "runs/*", "consolidated*"]
_TOKENIZERS = ("tokenizer.json", "*.model", "vocab.*", "*.tiktoken", "tekken.json")


class Weights:
    def __init__(self, ref: ModelRef) -> None:
        self.ref = ref
        path = Path(ref.model).expanduser()
        self._own_folder = path.resolve() if path.is_dir() else None
        if self._own_folder is None and not _HUB_ID.fullmatch(ref.model):
            raise InputError(
                f"The model {ref.model} is neither a folder nor a hub id such as ORG/NAME. Check the path."
            )
        if self._own_folder and not _complete(self._own_folder):
            raise InputError(f"The folder {ref.model} is not a model: it needs config.json, a tokenizer and weights.")

    @cached_property
    def identity(self) -> str:
        """The name and exact revision. A folder is known by its content, so that moving it changes nothing."""
        if self._own_folder:
            return f"folder@{_content_digest(self._own_folder)[:12]}"
        pinned = self.ref.revision if _COMMIT.fullmatch(self.ref.revision or "") else None
        return f"{self.ref.model}@{(pinned or self.folder.name)[:12]}"

    @property
    def name(self) -> str:
        return self.identity if self._own_folder else self.ref.model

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
        if self._own_folder:
            return self._own_folder
        from huggingface_hub import constants

        repository = Path(constants.HF_HUB_CACHE) / f"models--{self.ref.model.replace('/', '--')}"
        revision = self.ref.revision or "main"
        if (pointer := repository / "refs" / revision).is_file():
            candidates = [repository / "snapshots" / pointer.read_text().strip()]
        elif self.ref.revision:
            candidates = [repository / "snapshots" / revision]
        else:  # A download by commit leaves no pointer.
            candidates = sorted(repository.glob("snapshots/*"))
        return next(filter(_complete, candidates), None)

    def _download(self) -> Path:
        os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
        from huggingface_hub import snapshot_download

        notices.info("Downloading %s", self.ref.model)

        def fetch(patterns: list[str], revision: str | None) -> Path:
            return Path(
                snapshot_download(
                    self.ref.model, revision=revision, allow_patterns=patterns, ignore_patterns=_NOT_NEEDED
                )
            )

        try:
            # Weights come last, so that their presence means a whole download.
            folder = fetch(_SMALL_FILES + ["*.py"] * self.ref.trust_remote_code, self.ref.revision)
            for pattern in _WEIGHT_FORMATS:
                if _complete(fetch([pattern], folder.name)):
                    return folder
        except Exception as error:
            raise InputError(
                f"The model {self.ref.model} is not on disk and could not be downloaded ({describe(error)[:200]}). "
                f"Check its name, or run `hf download {self.ref.model} --local-dir DIR` on a connected machine "
                "and name a copy of that folder instead."
            ) from error
        raise InputError(f"{self.ref.model} lacks config.json, a tokenizer or PyTorch weights. Choose another model.")


def _complete(folder: Path) -> bool:
    if not (folder / "config.json").exists() or not any(any(folder.glob(pattern)) for pattern in _TOKENIZERS):
        return False
    for pattern in _WEIGHT_FORMATS:
        present = [path.name for path in folder.glob(pattern) if path.exists()]
        totals = [int(shard[1]) for name in present if (shard := re.search(r"\d+-of-(\d+)", name))]
        if present and len(totals) >= max(totals, default=0):
            return True
    return False


def _content_digest(folder: Path) -> str:
    patterns = [*_SMALL_FILES, *_WEIGHT_FORMATS, "*.py"]
    names = {
        path.relative_to(folder)
        for pattern in patterns
        for depth in ("", "*/")
        for path in folder.glob(depth + pattern)
    }
    files = sorted(str(name) for name in names if not name.parts[0].startswith((".", "checkpoint-")))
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
