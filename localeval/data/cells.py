"""Reads a field's text, or its list of texts, from whatever a cell holds."""

import ast
import json
import re
import warnings
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

from localeval.core.row import is_null
from localeval.data.records import WrittenNumber

_STRING = r"""'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+\""""
_ITEM = rf"{_STRING}|nan|None|<NA>"
_PRINTED_LIST = re.compile(rf"(?:array\()?\[\s*+((?:(?:{_ITEM})[\s,]*+)*+)\](?:,\s*dtype=[^()]+)?\)?")
_ABRIDGED_LIST = re.compile(rf"\[\s*+(?:(?:{_STRING})[\s,]*+)++\.\.\.[\s,]*+(?:(?:{_STRING})[\s,]*+)++\]")
_OPENS_A_LIST = re.compile(r"""\[\s*(?:\{\s*)?(?:"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+')\s*[,:]\s*["']""")
_OPENS_DOCUMENTS = re.compile(r"\[\s*\(?Document\(")
_OPENS_A_TUPLE = re.compile(r"""\(\s*(?:["'{(]|nan,|None,|Document\()""")
_TEXT_KEYS = ("page_content", "text", "content")
_LIST_KEYS = ("text", "aliases", "passage_text", "sentences")  # SQuAD, TriviaQA, MS MARCO and HotpotQA.
_MAX_LITERAL_CHARACTERS = 1_000_000


class BadCell(ValueError):
    """The value cannot be used as this field."""


def as_text(value: Any) -> str | None:
    if isinstance(value, str):
        # Half of a surrogate pair, left by text cut in the middle of an emoji, would break every tokenizer.
        return value if value.isascii() else value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    if is_null(value):
        return None
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float):
        return str(getattr(value, "text", value))
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if hasattr(value, "tolist"):
        return as_text(value.tolist())
    if isinstance(value, list | tuple):
        if len(value) > 1:
            raise BadCell(f"holds a list of {len(value)} items, and not one text")
        return as_text(value[0]) if value else None
    for key in _TEXT_KEYS:
        inner = value.get(key) if isinstance(value, Mapping) else getattr(value, key, None)
        if isinstance(inner, str):
            return as_text(inner)
    if isinstance(value, Mapping):
        raise BadCell(f"holds an object with no text; name one of its keys ({', '.join(map(str, value))}) with --map")
    return str(value)


def as_texts(value: Any) -> tuple[str, ...] | None:
    """A list, one text, or a list written into a cell as JSON, Python or NumPy prints it."""
    if isinstance(value, str):
        value = parse_structure(value) if value.strip() else None
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping) and (key := next((key for key in _LIST_KEYS if key in value), None)):
        return as_texts(value[key]) if not isinstance(value[key], str) else (value[key],)
    if isinstance(value, list | tuple):
        if _is_scored_pair(value) and not any(isinstance(part, str) for part in value):
            value = [value]
        return tuple(map(_item_text, value))
    return None if (text := as_text(value)) is None else (text,)


def is_several(value: Any, flat: bool) -> bool:
    """Whether a reference is a list of answers. Text can be one only in a `flat` file, which has no real lists."""
    if not isinstance(value, str):
        return isinstance(value, list | tuple | Mapping) or getattr(value, "ndim", 0) > 0
    cell = value.strip()
    if not flat or not cell.startswith(("[", "array([")):  # A tuple is one answer, as a database row is.
        return False
    if cell.startswith(('["', "['")) and cell.endswith(('"]', "']")):
        return True
    try:
        items = parse_structure(cell)
    except BadCell:
        return False
    if not isinstance(items, list):
        return False
    # An answer can itself be code or JSON, such as [1, 2] or [{"name": "f"}].
    allowed = str | int | float | None
    return any(isinstance(item, str) for item in items) and all(isinstance(item, allowed) for item in items)


def parse_structure(text: str, any_object: bool = False) -> Any:
    """The list, tuple or object that is written in a cell, or else the text itself."""
    cell = text.strip()
    if not cell.startswith(("[", "{", "array([")) and not _OPENS_A_TUPLE.match(cell):
        return text
    try:
        parsed = json.loads(cell, parse_float=WrittenNumber, parse_constant=lambda _: None, strict=False)
    except (ValueError, RecursionError):
        parsed = _python_literal(cell)
    if isinstance(parsed, dict) and (any_object or parsed.keys() & {*_TEXT_KEYS, *_LIST_KEYS}):
        return parsed
    # "[2019]" is text: a list of texts has quotes in it, or no values.
    if isinstance(parsed, list | tuple) and (
        any_object or "'" in cell or '"' in cell or all(item is None for item in parsed)
    ):
        return parsed
    if parsed is None and (_ABRIDGED_LIST.fullmatch(cell) or _OPENS_A_LIST.match(cell) or _OPENS_DOCUMENTS.match(cell)):
        raise BadCell("holds a list that is cut short or malformed; write it as a JSON list")
    return text


def as_structure(value: Any) -> Any:
    """A value as a mapping or a list, if it can be read as one."""
    if isinstance(value, str):
        return parse_structure(value, any_object=True)
    if hasattr(value, "tolist"):
        return value.tolist()
    return value if isinstance(value, Mapping | list | tuple) else getattr(value, "__dict__", value)


def first_of(item: Any, *keys: str) -> Any:
    """The value of the first of these keys that is not null. None if the item is no mapping."""
    if isinstance(item, Mapping):
        for key in keys:
            if (value := item.get(key)) is not None:
                return value
    return None


def _item_text(item: Any) -> str:
    if not isinstance(item, list | tuple):
        return as_text(item) or ""
    if _is_scored_pair(item):
        return as_text(next(part for part in item if not isinstance(part, Real))) or ""
    return " ".join(as_texts(item) or ())  # HotpotQA gives each passage as a list of its sentences.


def _is_scored_pair(item: Sequence[Any]) -> bool:
    """A passage and its retrieval score, as LangChain's `similarity_search_with_score` returns them."""
    others = [part for part in item if not isinstance(part, Real)]
    return len(item) == 2 and len(others) == 1 and not isinstance(others[0], list | tuple | None)


def _python_literal(cell: str) -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # For escapes that Python does not know.
        try:
            # NumPy prints no commas, and Python would join its items into one string.
            if printed := _PRINTED_LIST.fullmatch(cell):
                return [ast.literal_eval(item) if item[0] in "'\"" else None for item in re.findall(_ITEM, printed[1])]
            if len(cell) <= _MAX_LITERAL_CHARACTERS and not _ABRIDGED_LIST.fullmatch(cell):
                try:
                    tree = ast.parse(cell, mode="eval")
                except SyntaxError:
                    tree = ast.parse(re.sub(r"\}\s+\{", "}, {", cell), mode="eval")
                return ast.literal_eval(_Unwrap().visit(tree))
        except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
            pass
    return None


class _Unwrap(ast.NodeTransformer):
    """Reduces `array([...])`, `np.float32(0.9)`, `nan` and LangChain's `Document(page_content="...")` to literals."""

    def visit_Call(self, node: ast.Call) -> Any:
        if node.args and re.fullmatch(r"array|(?:np|numpy)\.\w+", ast.unparse(node.func)):
            return self.visit(node.args[0])
        text = next((keyword.value for keyword in node.keywords if keyword.arg in _TEXT_KEYS), None)
        return ast.Dict([ast.Constant("page_content")], [text]) if text else node

    def visit_Name(self, node: ast.Name) -> Any:
        return ast.Constant(None) if node.id == "nan" else node
