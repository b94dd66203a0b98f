"""Digests of an app's code and settings, which tell whether an interrupted experiment ran the same app."""

import hashlib
import marshal
import os
import re
import site
import sys
import sysconfig
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum
from functools import partial
from itertools import chain, islice
from pathlib import Path, PurePath
from types import CodeType, FunctionType, MappingProxyType, MemberDescriptorType, MethodType, ModuleType
from typing import Any

from localeval.workflows.experiments.values import SECRET_NAME

_MAX_VALUES = 1_000_000
_BATCH_ITEMS = 1000
_MAX_HASHED_FILE_BYTES = 16_000_000
_MAX_PATH_CHARACTERS = 255
LIBRARY_FOLDERS = (
    *(f"{folder}{os.sep}" for folder in (*site.getsitepackages(), site.getusersitepackages())),
    f"{sysconfig.get_path('stdlib')}{os.sep}",
    f"{Path(__file__).parents[2]}{os.sep}",
    "<frozen ",
)
# Their objects hold the state of a process, which differs on every start, and no settings.
_RUNTIME_PACKAGES = frozenset({
    "_asyncio", "_contextvars", "_io", "_thread", "asyncio", "concurrent", "logging", "multiprocessing", "os", "queue",
    "socket", "sqlite3", "ssl", "subprocess", "tempfile", "threading", "weakref",
})  # fmt: skip


class Fingerprint:
    """Follows every name that the app's own code uses. A library's object is known by its attributes.

    `parts` has a digest for each function and variable, under a name that a message can show. `paths` has the files
    that the app names. Code is read from memory, since the file on disk may have been edited after it was imported.
    """

    def __init__(self, app: object) -> None:
        self.parts: dict[str, str] = {}
        self.paths: set[str] = set()
        self._seen: dict[int, tuple[object, str]] = {}  # Holding each object keeps its id from being reused.
        self._uses: Counter[str] = Counter()
        self._values = 0
        self._add("app", app)

    def _add(self, name: str, value: object) -> str:
        """Records one part, and returns its name, which is numbered if several parts have it."""
        if type(value) is str and SECRET_NAME.fullmatch(name.rpartition(".")[2]):
            return name  # A new API key does not make it another app.
        self._uses[name] += 1
        name += f" ({self._uses[name]})" * (self._uses[name] > 1)
        self.parts[name] = ""
        try:
            self.parts[name] = _digest(self._describe(value, name))
        except Exception:  # A value that is too large or cannot be read never matches.
            self.parts[name] = os.urandom(6).hex()
        return name

    def _describe(self, value: Any, name: str | None = None) -> str:
        """`name` is the variable that holds the value, or None for an item of a container."""
        self._values += 1
        if self._values > _MAX_VALUES:
            raise OverflowError
        kind = type(value)
        if issubclass(kind, PurePath) or (name and kind is str):
            self._note_file(str(value))
        if value is None or issubclass(kind, str | bytes | int | float | PurePath):
            return repr(value)
        if id(value) not in self._seen:
            self._seen[id(value)] = value, "cycle"
            self._seen[id(value)] = value, _digest(self._contents(value, name))
        return self._seen[id(value)][1]

    def _contents(self, value: Any, name: str | None) -> object:
        kind = type(value)
        package = str(kind.__module__).partition(".")[0]
        if kind is FunctionType:
            return self._function(value)
        if issubclass(kind, type):
            return self._class(value)
        if issubclass(kind, ModuleType):
            return value.__name__, vars(value).get("__version__")
        if kind is MethodType:
            return self._describe(value.__func__), self._describe(value.__self__, name)
        if issubclass(kind, partial):
            return [self._describe(one) for one in (value.func, value.args, value.keywords)]
        if issubclass(kind, Enum):
            return value.name, self._describe(value.value)
        if kind is re.Pattern:
            return value.pattern, value.flags
        if package in _RUNTIME_PACKAGES:
            return kind.__name__
        if package in ("numpy", "pandas"):
            import joblib

            return joblib.hash(value)
        return self._describe(kind), self._items(value), self._attributes(value, name)

    def _items(self, value: Any) -> list[str]:
        """Only of the built-in containers, since another may load its items or refuse to list them."""
        if isinstance(value, set | frozenset):
            return sorted(map(self._describe, value))
        if not isinstance(value, dict | MappingProxyType | list | tuple):
            return []
        items = chain.from_iterable(value.items()) if isinstance(value, dict | MappingProxyType) else iter(value)
        digests = []
        while batch := list(islice(items, _BATCH_ITEMS)):
            try:  # Plain data, such as a corpus, is much quicker this way. Version 2 does not depend on identity.
                digests.append(_digest(marshal.dumps(batch, 2)))
            except ValueError:
                digests.append(_digest([self._describe(item) for item in batch]))
        return digests

    def _attributes(self, value: Any, name: str | None) -> object:
        own = _is_own(sys.modules.get(type(value).__module__))
        # A library's cached `hash()` differs in every process.
        found = {
            key: one for key, one in _instance_attributes(value) if own or not ("hash" in key and type(one) is int)
        }
        if isinstance(value, property | staticmethod | classmethod):
            return self._describe(value.fget if isinstance(value, property) else value.__func__)
        if own and name:
            for key, one in found.items():
                self._add(f"{name}.{key}", one)
            return name
        if found or own or isinstance(value, dict | MappingProxyType | set | frozenset | list | tuple):
            secret = {key for key in found if SECRET_NAME.fullmatch(key)}
            return [
                (key, self._describe(found[key], name and f"{name}.{key}")) for key in sorted(found.keys() - secret)
            ]
        return re.sub(r"0x[0-9a-fA-F]{6,}", "", repr(value))  # An address differs in every process.

    def _class(self, kind: type) -> object:
        if not _is_own(sys.modules.get(kind.__module__)):
            return kind.__qualname__, self._describe(sys.modules.get(str(kind.__module__).partition(".")[0]))
        for key, member in list(vars(kind).items()):
            if not key.startswith("__") or isinstance(member, FunctionType):
                self._add(f"{kind.__qualname__}.{key}", member)
        return kind.__qualname__, [self._describe(base) for base in kind.__bases__]

    def _function(self, function: FunctionType) -> object:
        code, label = function.__code__, function.__name__
        codes = list(_nested_code(code))
        constants = [one for inner in codes for one in inner.co_consts if not isinstance(one, CodeType)]
        variables: dict[str, object] = {}
        for key, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # The name is not bound yet.
                variables[key] = cell.cell_contents
        names = list(dict.fromkeys(key for inner in codes for key in inner.co_names))
        if not code.co_filename.startswith(LIBRARY_FOLDERS):
            variables |= {key: function.__globals__[key] for key in names if key in function.__globals__}
            for text in (one for one in constants if isinstance(one, str)):
                self._note_file(text)
                self._note_file(str(Path(code.co_filename).parent / text))
                if {"environ", "getenv"} & {*names} and text in os.environ:
                    self._add(f"{label}.environ.{text}", os.environ[text])
        for key, value in variables.items():
            self._add_variable(f"{label}.{key}", value, names, ())
        defaults = function.__defaults__, function.__kwdefaults__, vars(function).get("__wrapped__")
        source = [(inner.co_code, inner.co_names) for inner in codes]
        return self._add(f"{label}()", (source, constants, defaults))

    def _add_variable(self, name: str, value: object, names: list[str], within: tuple[object, ...]) -> None:
        """For `config.TOP_K`, the code has only the two names, so each name is looked up in each module."""
        self._add(name, value)
        if isinstance(value, ModuleType) and _is_own(value) and value not in within:
            for key in (key for key in names if key in vars(value)):
                self._add_variable(f"{name}.{key}", vars(value)[key], names, (*within, value))

    def _note_file(self, text: str) -> None:
        with suppress(OSError, ValueError):
            if len(text) <= _MAX_PATH_CHARACTERS and Path(text).is_file():
                self.paths.add(str(Path(text).absolute()))


def own_module_files() -> set[str]:
    """The imported source files that are no library's. They cover code that is imported or looked up at run time."""
    return {
        file for module in list(sys.modules.values()) if _is_own(module) and (file := getattr(module, "__file__", None))
    }


def file_digest(path: str) -> str | None:
    """Of its content or, for a large file, of its size and time of change. None if it cannot be read."""
    try:
        status = Path(path).stat()
        large = status.st_size > _MAX_HASHED_FILE_BYTES
        return _digest((status.st_size, status.st_mtime_ns) if large else Path(path).read_bytes())
    except OSError:
        return None


def _is_own(module: object) -> bool:
    if not issubclass(type(module), ModuleType):
        return module is None  # Code that was run from a file or a string has no module.
    attributes = object.__getattribute__(module, "__dict__")  # A lazy module would load itself.
    if file := attributes.get("__file__"):
        return not file.startswith(LIBRARY_FOLDERS) and os.sep in file
    return bool(attributes.get("__name__") == "__main__")


def _instance_attributes(value: object) -> Iterator[tuple[str, object]]:
    """Read without running any of the object's code."""
    with suppress(AttributeError):
        yield from list(object.__getattribute__(value, "__dict__").items())
    for kind in type(value).__mro__:
        for key, member in vars(kind).items() if "__slots__" in vars(kind) else ():
            if isinstance(member, MemberDescriptorType):
                with suppress(AttributeError):
                    yield key, member.__get__(value)


def _nested_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested_code(constant)


def _digest(value: object) -> str:
    return hashlib.sha256(value if isinstance(value, bytes) else ascii(value).encode()).hexdigest()[:12]
