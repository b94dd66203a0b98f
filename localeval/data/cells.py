"""Reads a field's text, or its list of texts, from whatever a cell holds."""

import ast
import json
import re
import warnings
from collections.abc import Mapping
from typing import Any

from localeval.core.row import is_null

_STRING = r"""'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+\""""
_PRINTED_LIST = re.compile(rf"(?:array\()?\[\s*+((?:(?:{_STRING})[\s,]*+)*+)\](?:,\s*dtype=[^()]+)?\)?")
_ABRIDGED_LIST = re.compile(rf"\[\s*+(?:(?:{_STRING})[\s,]*+)++\.\.\.[\s,]*+(?:(?:{_STRING})[\s,]*+)++\]")
_OPENS_A_LIST = re.compile(r"""\[\s*(?:\{\s*)?(?:"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+')\s*[,:]\s*["']""")
_TEXT_KEYS = ("page_content", "text", "content")
_LIST_KEYS = ("text", "aliases", "passage_text", "sentences")  # SQuAD, TriviaQA, MS MARCO and HotpotQA.
_LONGEST_LITERAL = 1_000_000


class BadCell(ValueError):
    """The value cannot serve as this field."""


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
        # HotpotQA gives each passage as a list of its sentences.
        return tuple(
            " ".join(as_texts(item) or ()) if isinstance(item, list) else as_text(item) or "" for item in value
        )
    return None if (text := as_text(value)) is None else (text,)


def is_several(value: Any, flat: bool) -> bool:
    if isinstance(value, str):
        return flat and value.startswith(('["', "['")) and value.rstrip().endswith(('"]', "']"))
    return isinstance(value, list | tuple | Mapping) or getattr(value, "ndim", 0) > 0


def parse_structure(text: str, any_object: bool = False) -> Any:
    """The list or object that a cell spells out, or else the text itself."""
    cell = text.strip()
    if not cell.startswith(("[", "{", "array([")):
        return text
    try:
        parsed = json.loads(cell, parse_float=str, parse_int=str, strict=False)
    except (ValueError, RecursionError):
        parsed = _python_literal(cell)
    if isinstance(parsed, dict) and (any_object or parsed.keys() & {*_TEXT_KEYS, *_LIST_KEYS}):
        return parsed
    # "[2019]" is text: a list of texts has quotes in it, or nothing.
    if isinstance(parsed, list) and (any_object or not parsed or "'" in cell or '"' in cell):
        return parsed
    if parsed is None and (_ABRIDGED_LIST.fullmatch(cell) or _OPENS_A_LIST.match(cell)):
        raise BadCell("holds a list that is cut short or malformed; write it as a JSON list")
    return text


def _python_literal(cell: str) -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # For escapes that Python does not know.
        try:
            # NumPy prints no commas, and Python would join its items into one string.
            if printed := _PRINTED_LIST.fullmatch(cell):
                return [ast.literal_eval(item) for item in re.findall(_STRING, printed[1])]
            if len(cell) <= _LONGEST_LITERAL and not _ABRIDGED_LIST.fullmatch(cell):
                try:
                    tree = ast.parse(cell, mode="eval")
                except SyntaxError:
                    tree = ast.parse(re.sub(r"\}\s+\{", "}, {", cell), mode="eval")
                return ast.literal_eval(_Unwrap().visit(tree))
        except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
            pass
    return None


class _Unwrap(ast.NodeTransformer):
    """Leaves the data of NumPy's `array([...])` and of LangChain's `Document(page_content="...")`."""

    def visit_Call(self, node: ast.Call) -> Any:
        if isinstance(node.func, ast.Name) and node.func.id == "array" and node.args:
            return self.visit(node.args[0])
        return next((keyword.value for keyword in node.keywords if keyword.arg in _TEXT_KEYS), node)
