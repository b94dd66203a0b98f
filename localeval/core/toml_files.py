"""Reads the TOML files that users write, with messages that name the file and the key."""

import tomllib
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from localeval.core.errors import InputError, did_you_mean

Form = TypeVar("Form", bound=BaseModel)


def read_toml(path: Path, latest_format: int) -> dict[str, Any]:
    try:
        content = path.read_bytes()
        values = tomllib.loads(content.decode("utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML in UTF-8: {error}.") from None
    if isinstance(version := values.get("format"), int) and version > latest_format:
        raise InputError(
            f"{path} has format {version}, and this localeval reads up to {latest_format}. Upgrade localeval."
        )
    return values


def validated(form: type[Form], values: dict[str, Any], source: str) -> Form:
    try:
        return form.model_validate(values)
    except ValidationError as error:
        # A misspelt key also leaves one missing, and the misspelling is the cause.
        problem = min(error.errors(), key=lambda one: one["type"] != "extra_forbidden")
        key = ".".join(str(step + 1 if isinstance(step, int) else step) for step in problem["loc"])
        if problem["type"] == "extra_forbidden":
            raise InputError(f"{source}: unknown setting {key}.{did_you_mean(key, form.model_fields)}") from None
        raise InputError(f"{source}: {key}: {problem['msg'].removeprefix('Value error, ')}.") from None
