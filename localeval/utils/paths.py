"""Where localeval's state and shipped files are."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Literal

from localeval.core.errors import InputError


def home_path() -> Path:
    """The state folder, which may not exist yet."""
    return Path(os.environ.get("LOCALEVAL_HOME") or ".localeval").expanduser().absolute()


def home(*subfolders: str) -> Path:
    """The state folder or one inside it, created if need be. It holds users' text, so it is private."""
    root = home_path()
    folder = root.joinpath(*subfolders)
    try:
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
        # A folder that holds other things is the user's to set up. Our files in it are still private.
        if not any(root.iterdir()):
            with suppress(PermissionError):  # It may be a volume that belongs to someone else.
                root.chmod(0o700)
            (root / ".gitignore").write_text("*\n")
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot create the state folder {folder}: {error.strerror}. Set LOCALEVAL_HOME to a writable folder."
        ) from error
    return folder


def shipped(folder: Literal["models", "prompts"]) -> Path:
    """A data folder: inside the package when it came from a wheel, beside it in a checkout."""
    package = Path(__file__).parents[1]
    inside = package / "_shipped" / folder
    return inside if inside.is_dir() else package.parent / folder


def nearest_existing(path: Path) -> Path:
    """The path itself, or else the closest thing above it that is there."""
    return next(place for place in (path, *path.absolute().parents) if place.exists())
