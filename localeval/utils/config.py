"""Reads versioned TOML and JSON files, with messages that name the file and the key."""

import json
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from localeval.core.errors import InputError, check_format, did_you_mean
from localeval.utils.encoding import MOJIBAKE, detect_encoding

Model = TypeVar("Model", bound=BaseModel)


def read_toml(path: Path, latest_format: int) -> dict[str, Any]:
    return _read(path, latest_format, tomllib.loads, "TOML")


def read_json(path: Path, kind: str, latest_format: int) -> dict[str, Any]:
    """A file that localeval wrote, which says what `kind` it is."""
    values = _read(path, latest_format, json.loads, "JSON")
    if values.get("kind") != kind:
        raise InputError(f"{path} is not a localeval {kind}. Check that it is the right file.")
    return values


def _read(path: Path, latest_format: int, parse: Callable[[str], Any], language: str) -> dict[str, Any]:
    try:
        content = path.read_bytes()
        encoding = detect_encoding(content) or "utf_8"
        text = content.decode(encoding)
        if encoding == "cp1252" and MOJIBAKE.search(text):
            raise ValueError("it is in another encoding")
        values = parse(text.removeprefix("\ufeff"))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid {language} in UTF-8: {error}.") from None
    if not isinstance(values, dict):
        raise InputError(f"{path} holds no {language} object. Check that it is the right file.")
    if isinstance(version := values.get("format"), int):
        check_format(path, version, latest_format)
    return values


def validated(model: type[Model], values: dict[str, Any], source: str) -> Model:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        # A misspelt key also leaves one missing, and the misspelling is the cause.
        problem = min(error.errors(), key=lambda one: one["type"] != "extra_forbidden")
        key = ".".join(str(step + 1 if isinstance(step, int) else step) for step in problem["loc"])
        if problem["type"] == "extra_forbidden":
            raise InputError(f"{source}: unknown setting {key}.{did_you_mean(key, model.model_fields)}") from None
        raise InputError(f"{source}: {key}: {problem['msg'].removeprefix('Value error, ')}.") from None
