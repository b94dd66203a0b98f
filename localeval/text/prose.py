"""Finds the sentences of a passage that state something worth a question."""

import re

from localeval.text.sentences import sentence_spans
from localeval.text.words import terms, words

_CODE = re.compile(r"^ *```.*?(?:^ *```|\Z)|^(?:>>>|\$ ).*?$", re.MULTILINE | re.DOTALL)
_WRAPPED = re.compile(r"(?<=[^\n|]{40})(?<![.!?:。])\n(?![\n#|>]| *[-*+•] | *\d+[.)] )|(?<=[^\n|:])\n(?= *[a-z(`])")
_LINK = re.compile(r"!?\[([^\[\]]{0,300})\]\([^()\n]{0,500}(?:\([^()\n]{0,100}\)[^()\n]{0,100})?\)")
# A star in code, or with no partner, is part of the text.
_EMPHASIS = re.compile(r"(`[^`\n]+`)|(?<![\w*\\])(\*{1,3})(?=[^\s*])(.{1,300}?)(?<=[^\s*])\2(?![\w*])")
_MARKS = re.compile(r"[`¶]+|\\(?=[_*])|^#+ ", re.MULTILINE)
_TABLE_RULE = re.compile(r"\|[ :|-]+$")
_POINTER = re.compile(
    r"(?:^|, |\()(?:please )?(?:see|consult|refer to|click|read more)\b|©|\bcopyright\b", re.IGNORECASE
)
_FEWEST_TERMS = 4


def plain(text: str) -> str:
    """Without the addresses of links and the marks of emphasis, which cost tokens and end up in questions."""
    return _MARKS.sub("", _EMPHASIS.sub(r"\1\3", _LINK.sub(r"\1", _unwrapped(text)))).strip()


def factual_spans(text: str) -> list[tuple[int, int]]:
    """Sentences, list items and table rows. Headings, code, menus and questions are left out."""
    shown = _unwrapped(_CODE.sub(lambda code: " " * len(code[0]), text))
    spans = sentence_spans(shown, revised=True)
    following = [*(shown[start:end] for start, end in spans[1:]), ""]
    return [span for span, after in zip(spans, following, strict=False) if _states(shown[slice(*span)], after)]


def _unwrapped(text: str) -> str:
    """A line that was broken for its width goes on. Offsets stay as they were."""
    lines = text.split("\n")
    ends = ["\0" if line.startswith("#") else "\n" for line in lines]
    marked = "".join(line + end for line, end in zip(lines, ends, strict=True))[:-1]
    return _WRAPPED.sub(" ", marked).replace("\0", "\n")


def _states(sentence: str, following: str) -> bool:
    said = plain(sentence)
    if sentence.startswith("|"):
        return "|" in sentence[1:] and not _TABLE_RULE.match(following) and len(words(said)) > 1
    if sentence.startswith("#") or said.endswith(("?", "？", ":", "：")) or len(terms(said)) < _FEWEST_TERMS:
        return False
    is_menu = "](" in sentence and not said.endswith((".", "。"))
    return not (is_menu or _POINTER.search(said)) and 2 * sum(map(str.isalpha, said)) > len(said)
