"""An app's values as the store keeps them, and as they come back."""

import json
import math
import os
import pickle
import re
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import fields, is_dataclass
from typing import Any

from localeval.core.serialization import to_json

_MAX_DEPTH = 12
SECRET_NAME = re.compile(r"(?:\w*[_-])?(?:api[_-]?key|password|secret|authorization|access[_-]token)", re.IGNORECASE)


class Document(dict[str, Any]):
    """A stored document. Its keys are attributes too, so `.page_content` works as it did."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        return self[name]


class OriginalOutputs:
    """Keeps outputs that are more than their JSON in a temporary file, so that evaluators get the app's own types."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._spans: dict[int, tuple[int, int]] = {}
        self._in_memory: dict[int, Any] = {}

    def put(self, position: int, outputs: Any, json_size: int) -> None:
        with suppress(Exception):
            data = pickle.dumps(outputs)
            # Outputs far larger than their JSON refer to something shared, such as an index, which is best not copied.
            if len(data) <= 10 * json_size + 100_000:
                pickle.loads(data)
                start = self._file.tell()
                self._file.write(data)
                self._file.flush()
                self._spans[position] = len(data), start
                return
        self._in_memory[position] = outputs

    def get(self, position: int, default: Any) -> Any:
        if position in self._spans:
            return pickle.loads(os.pread(self._file.fileno(), *self._spans[position]))
        return self._in_memory.get(position, default)

    def close(self) -> None:
        with suppress(OSError):  # A write that failed on a full disk would be tried again.
            self._file.close()


def is_plain(value: Any, depth: int = 0) -> bool:
    """Whether the value comes back from the store as it is."""
    kind = type(value)
    if kind in (dict, Document, list):
        keys_are_text = kind is list or all(type(key) is str for key in value)
        items = value if kind is list else value.values()
        return depth <= _MAX_DEPTH and keys_are_text and all(is_plain(item, depth + 1) for item in items)
    return value is None or kind in (str, int, bool) or (kind is float and math.isfinite(value))


def storable(value: Any, hide_keys: bool = False) -> Any:
    """A copy in JSON's types. It never raises: what cannot be copied is named."""
    try:
        return json.loads(to_json(_copy(value, hide_keys, ())))
    except Exception:
        return f"<{type(value).__name__}>"


def detached(value: Any) -> Any:
    """The same objects in new dicts and lists, which an app may reuse and an evaluator may change."""
    if type(value) is list:
        return [detached(item) for item in value]
    return (
        type(value)((key, detached(item)) for key, item in value.items()) if type(value) in (dict, Document) else value
    )


def restored(value: Any) -> Any:
    if isinstance(value, list):
        return [restored(item) for item in value]
    if isinstance(value, dict):
        kind = Document if "page_content" in value else dict
        return kind((key, restored(item)) for key, item in value.items())
    return value


def _copy(value: Any, hide_keys: bool, within: tuple[int, ...]) -> Any:
    if value is None or isinstance(value, str | int | float):
        return value
    if id(value) in within or len(within) > _MAX_DEPTH:
        return f"<{type(value).__name__}>"
    within = (*within, id(value))
    if not isinstance(value, Mapping) and isinstance(getattr(value, "page_content", None), str):
        named = {"id": value.id} if getattr(value, "id", None) else {}
        value = {"page_content": value.page_content, "metadata": getattr(value, "metadata", {}), **named}
    elif is_dataclass(value) and not isinstance(value, type):
        value = {field.name: getattr(value, field.name) for field in fields(value)}
    elif hasattr(type(value), "model_dump"):
        value = dict(value)
    if isinstance(value, Mapping):
        return {
            str(key): "[hidden]" if hide_keys and SECRET_NAME.fullmatch(str(key)) else _copy(item, hide_keys, within)
            for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [_copy(item, hide_keys, within) for item in value]
    try:
        return json.loads(to_json(value))
    except Exception:
        return f"<{type(value).__name__}>"
