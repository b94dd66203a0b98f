"""How a number was made."""

from collections.abc import Mapping
from typing import TypeAlias

Signature: TypeAlias = Mapping[str, str]
"""Named fields, so that two signatures can be told apart field by field. The first is `metric`."""


def signature_text(signature: Signature) -> str:
    """As in `semantic_similarity:1|embedder:org/name@0a1b2c3d|...`."""
    return "|".join(value if name == "metric" else f"{name}:{value}" for name, value in signature.items())


def differences(first: Signature, second: Signature) -> list[str]:
    """Each field that differs, as in `dtype: int8 against float32`."""
    return [
        f"{name}: {first.get(name, 'none')} against {second.get(name, 'none')}"
        for name in {**first, **second}
        if first.get(name) != second.get(name)
    ]
