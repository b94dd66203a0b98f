"""Fills a JSON schema field by field, for a model that can pick a label or write a phrase but not JSON."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from localeval.core.errors import RequestFailed
from localeval.core.requests import MAX_LABELS


@dataclass(frozen=True)
class SchemaField:
    """The field to fill, and those that were filled before it."""

    name: str
    description: str
    earlier: dict[str, Any]


@dataclass(frozen=True)
class SchemaFiller:
    schema: dict[str, Any]
    pick: Callable[[SchemaField, list[str]], Awaitable[str]]
    write: Callable[[SchemaField, int], Awaitable[list[str]]]

    async def fill(self) -> Any:
        return await self._value(self.schema, SchemaField("answer", "", {}), depth=0)

    async def _value(self, node: dict[str, Any], field: SchemaField, depth: int) -> Any:
        node = self._resolve(node)
        kind = node.get("type")
        if kind == "object" and "properties" in node and depth < 8:
            filled: dict[str, Any] = {}
            for name, inner in node["properties"].items():
                description = self._resolve(inner).get("description", "")
                filled[name] = await self._value(
                    inner, SchemaField(name, description, field.earlier | filled), depth + 1
                )
            return filled
        if options := _options(node):
            return options[await self.pick(field, list(options)) if len(options) > 1 else next(iter(options))]
        if kind == "string":
            return (await self.write(field, 1))[0]
        if kind in ("integer", "number"):
            [text] = await self.write(field, 1)
            if not (number := re.search(r"-?\d[\d,]*(?:\.\d+)?", text)):
                raise RequestFailed(f"The judge wrote {text[:60]!r} for the number {field.name}")
            value = float(number[0].replace(",", ""))
            return int(value) if value.is_integer() else value
        if kind == "array":
            item = self._resolve(node.get("items", {}))
            count = max(node.get("minItems", 1), 1)
            if item.get("type") == "string" and not _options(item):
                return await self.write(field, count)
            if count == 1:
                return [await self._value(item, field, depth + 1)]
        raise RequestFailed(f"A verifier cannot fill the field {field.name}. Use a simpler type, or a chat judge")

    def _resolve(self, node: dict[str, Any]) -> dict[str, Any]:
        """Follows a reference, and takes an optional field as given."""
        rest = {key: value for key, value in node.items() if key not in ("$ref", "anyOf")}
        if "$ref" in node:
            return self._resolve(self.schema["$defs"][node["$ref"].rpartition("/")[2]] | rest)
        if "anyOf" in node:
            return self._resolve(next(option for option in node["anyOf"] if option.get("type") != "null") | rest)
        return node


def _options(node: dict[str, Any]) -> dict[str, Any]:
    """The few values that a field can take, by the label that stands for each. Empty if there are many."""
    if node.get("type") == "boolean":
        return {"yes": True, "no": False}
    values = [node["const"]] if "const" in node else node.get("enum", ())
    if not values and node.get("type") == "integer" and {"minimum", "maximum"} <= node.keys():
        values = range(int(node["minimum"]), int(node["maximum"]) + 1)
    return {str(value): value for value in values} if len(values) <= MAX_LABELS else {}
