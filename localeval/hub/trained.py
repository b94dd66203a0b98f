"""The folder that `localeval train` writes: an adapter, and a manifest that says what it is for."""

import hashlib
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict

from localeval.hub.weights import Weights, bundled_folder
from localeval.utils.config import read_json, validated

FORMAT = 1
MANIFEST = "localeval.json"
ADAPTER_CONFIG = "adapter_config.json"
MODEL_CARD = "README.md"
_ADAPTER = (ADAPTER_CONFIG, "adapter_model.safetensors", "config.json")
_FILES = {MANIFEST, MODEL_CARD, *_ADAPTER}


class Trained(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    format: int = FORMAT
    kind: Literal["trained judge"] = "trained judge"
    base_model: str
    base_revision: str | None = None
    metrics: list[str]
    # The calibration, which is a straight line through the model's log-odds.
    slope: float = 1
    intercept: float = 0

    def write(self, folder: Path) -> None:
        (folder / MANIFEST).write_text(self.model_dump_json(indent=2) + "\n", encoding="utf-8")


def read_trained(name: str | Path) -> Trained | None:
    """The manifest of the trained judge in a folder, or in the bundle under that folder's name."""
    own = Path(name).expanduser()
    folder = own if own.is_dir() else bundled_folder(str(name))
    if not folder or not (path := folder / MANIFEST).is_file():
        return None
    return validated(Trained, read_json(path, "trained judge", FORMAT), str(path))


def is_adapter(weights: Weights) -> bool:
    return bool(weights.base and weights.own_folder and (weights.own_folder / ADAPTER_CONFIG).exists())


def adapter_digest(folder: Path) -> str:
    """Of the weights alone, which a new calibration does not change."""
    return hashlib.sha256(b"".join((folder / name).read_bytes() for name in _ADAPTER)).hexdigest()


def holds_only_a_judge(path: Path) -> bool:
    """Whether a path is an empty folder, or one that training may replace."""
    names = {entry.name for entry in path.iterdir()} if path.is_dir() else None
    return names is not None and (not names or (MANIFEST in names and names <= _FILES))
