"""JSON and digests, written one way everywhere."""

import base64
import dataclasses
import datetime
import hashlib
import json
import math
from collections.abc import Mapping
from typing import Any

OMIT_DEFAULT = {"omit_default": True}
"""Metadata for a dataclass field that is left out at its default, so that adding it changes no stored key or answer."""


def _plain(value: Any) -> Any:
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {
            field.name: getattr(value, field.name)
            for field in dataclasses.fields(value)
            if "omit_default" not in field.metadata or getattr(value, field.name) != field.default
        }
    if hasattr(value, "model_json_schema"):
        return value.model_dump(mode="json") if hasattr(type(value), "model_dump") else value.model_json_schema()
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, datetime.timedelta):
        return value.total_seconds()
    return base64.b64encode(value).decode() if isinstance(value, bytes) else str(value)


def _finite(value: Any) -> Any:
    """The same data with null for NaN and the infinities, and text for keys, which is all that JSON has."""
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, dict):
        return {str(key): _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return value if value is None or isinstance(value, str | int) else _finite(_plain(value))


_encode = json.JSONEncoder(default=_plain, allow_nan=False, ensure_ascii=False).encode


def to_json(value: Any) -> str:
    """Strict JSON that can be written as UTF-8, for data that may hold dataclasses, arrays, dates and NaN."""
    try:
        text = _encode(value)
    except (TypeError, ValueError):
        text = _encode(_finite(value))
    # Half of a surrogate pair has no UTF-8 form, but it has a JSON escape.
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def digest(value: Any) -> str:
    """The SHA-256 of a value's JSON, in hexadecimal."""
    return hashlib.sha256(to_json(value).encode()).hexdigest()
