"""An app's values as the store keeps them, and as they come back."""

import json
import re
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any

from localeval.core.serialization import to_json

_DEEPEST = 12
_SECRET = re.compile(r"(?:\w*[_-])?(?:api[_-]?key|password|secret|authorization|access[_-]token)", re.IGNORECASE)


class Document(dict[str, Any]):
    """A stored document. Its keys are attributes too, so `.page_content` works as it did."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        return self[name]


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
    if id(value) in within or len(within) > _DEEPEST:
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
            str(key): "[hidden]" if hide_keys and _SECRET.fullmatch(str(key)) else _copy(item, hide_keys, within)
            for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [_copy(item, hide_keys, within) for item in value]
    try:
        return json.loads(to_json(value))
    except Exception:
        return f"<{type(value).__name__}>"
