"""Checks this bundle, and installs localeval from it into a new virtual environment, with no network.

    python3 BUNDLE/install.py VENV

It needs only the standard library.
"""

from __future__ import annotations

import hashlib
import json
import os
import subprocess
import sys
import venv
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

FORMAT = 1
MANIFEST = "manifest.json"


def checked_path(path: str) -> str:
    if any(part in ("", ".", "..") for part in path.split("/")) or any(char in path for char in "\\:\0"):
        raise ValueError(f"the path {path!r} leaves the bundle's folder; make the bundle again")
    return path


def sha256(path: Path, advance: Callable[[int], None] = lambda _: None) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 22):
            digest.update(block)
            advance(len(block))
    return digest.hexdigest()


def list_files(folder: Path) -> dict[str, Path]:
    """Everything but plain folders, by its path in the manifest. Links are listed, and never followed."""
    found = {}
    for parent, folders, files in os.walk(folder):
        for path in (Path(parent, name) for name in (*folders, *files)):
            if path.is_symlink() or not path.is_dir():
                found[path.relative_to(folder).as_posix()] = path
    found.pop(MANIFEST, None)
    return found


def check_files(
    folder: Path, files: Mapping[str, Mapping[str, Any]], advance: Callable[[int], None] = lambda _: None
) -> dict[str, list[str]]:
    present = list_files(folder)

    def intact(path: Path, listed: Mapping[str, Any]) -> bool:
        try:
            plain = path.is_file() and not path.is_symlink() and path.stat().st_size == listed["size"]
            return plain and sha256(path, advance) == listed["sha256"]
        except OSError:
            return False

    return {
        "missing": sorted(set(map(checked_path, files)) - set(present)),
        "changed": sorted(name for name in files if name in present and not intact(present[name], files[name])),
        "extra": sorted(set(present) - set(files)),
    }


def install(folder: Path, target: Path) -> None:
    manifest = json.loads((folder / MANIFEST).read_text(encoding="utf-8"))
    wheels = {name: file for name, file in manifest["files"].items() if name.startswith("wheels/")}
    if not wheels:
        sys.exit("This bundle has no wheels. Make it again with --wheels.")
    wanted = manifest["python"].split(".")[:2]
    if wanted != [str(part) for part in sys.version_info[:2]]:
        sys.exit(f"The wheels are for Python {'.'.join(wanted)}. Run this with python{'.'.join(wanted)}.")
    if folder in (target, *target.parents) or (
        target.exists() and any(target.iterdir()) and not (target / "pyvenv.cfg").exists()
    ):
        sys.exit(f"{target} is inside the bundle, or holds other things. Name a new folder.")
    found = check_files(folder, wheels)
    if broken := found["missing"] + found["changed"]:
        sys.exit(f"These files are missing or changed, so copy them again: {', '.join(broken)}")
    venv.create(target, symlinks=os.name != "nt")  # With no pip, which some systems package apart: the bundle has one.
    tools = target / ("Scripts" if os.name == "nt" else "bin")
    pip = next(folder / name for name in wheels if name.startswith("wheels/pip-"))
    command = [str(tools / "python"), "-I", str(pip / "pip"), "--isolated", "--disable-pip-version-check", "install"]
    command += ["--quiet", "--no-index", "--no-deps", "--force-reinstall", *(str(folder / name) for name in wheels)]
    if subprocess.run(command, env={**os.environ, "PIP_CONFIG_FILE": os.devnull}).returncode:
        sys.exit("pip could not install the wheels. If they are for another machine, make the bundle with --target.")
    print(f"Installed. Now run:\n  export LOCALEVAL_BUNDLE={folder} PATH={tools}:$PATH\n  localeval doctor")


if __name__ == "__main__":
    if len(sys.argv) != 2 or sys.argv[1].startswith("-"):
        sys.exit(__doc__)
    try:
        install(Path(__file__).resolve().parent, Path(sys.argv[1]).resolve())
    except (OSError, ValueError) as error:
        sys.exit(f"Error: {error}")
