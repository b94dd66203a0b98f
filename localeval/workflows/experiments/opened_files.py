"""Notes which files an app opens, however it builds their paths."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from localeval.utils.paths import home_path
from localeval.workflows.experiments.fingerprint import LIBRARY_FOLDERS

_MAX_FILES = 10_000


class OpenedFiles:
    def __init__(self) -> None:
        self.read: set[str] = set()
        self.written: set[str] = set()
        self._ignored = (*LIBRARY_FOLDERS, f"{home_path().absolute()}{os.sep}", "/proc/", "/sys/", "/dev/")

    def note(self, path: str, flags: int) -> None:
        found = self.written if flags & (os.O_WRONLY | os.O_RDWR) else self.read
        if len(found) < _MAX_FILES and not path.startswith(self._ignored) and "__pycache__" not in path:
            found.add(path)


_watching: list[OpenedFiles] = []


@contextmanager
def watching_files() -> Iterator[OpenedFiles]:
    """Sees every thread's files, but none that a C library or another process opens."""
    _install_hook()
    _watching.append(opened := OpenedFiles())
    try:
        yield opened
    finally:
        _watching.remove(opened)


@cache
def _install_hook() -> None:
    """Python cannot remove an audit hook, so one hook is shared by all experiments."""
    sys.addaudithook(_on_event)


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    if _watching and event == "open" and isinstance(arguments[0], str | os.PathLike):
        for opened in list(_watching):
            opened.note(os.path.abspath(os.fsdecode(arguments[0])), arguments[2])  # noqa: PTH100
