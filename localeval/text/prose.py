"""Finds the sentences of a passage that state something worth a question."""

import re

from localeval.text.sentences import sentence_spans
from localeval.text.values.find import find_values
from localeval.text.values.value import IDENTIFIER, NUMBER, ODDS, ORDINAL, Value
from localeval.text.words import seems_foreign, terms, words

_CODE = re.compile(r"^ *```.*?(?:^ *```|\Z)|^(?:>>>|\$ ).*?$", re.MULTILINE | re.DOTALL)
_WRAPPED = re.compile(r"(?<=[^\n|]{40})(?<![.!?:。])\n(?![\n#|>]| *[-*+•] | *\d+[.)] )|(?<=[^\n|:])\n(?= *[a-z(`])")
_LINK = re.compile(r"!?\[([^\[\]]{0,300})\]\([^()\n]{0,500}(?:\([^()\n]{0,100}\)[^()\n]{0,100})?\)")
# A star in code, or with no partner, is part of the text.
_EMPHASIS = re.compile(r"(`[^`\n]+`)|(?<![\w*\\])(\*{1,3})(?=[^\s*])(.{1,300}?)(?<=[^\s*])\2(?![\w*])")
_MARKS = re.compile(r"[`¶]+|\\(?=[_*])|^#+ ", re.MULTILINE)
_TABLE_RULE = re.compile(r"\|[ :|-]+$")
_DETAIL = re.compile(
    r"\d|\b(?:only|unless|except|at (?:least|most)|no (?:more|less|later) than|within|must|two|three|four|five|six"
    r"|seven|eight|nine|ten|twelve|twice|half)\b",
    re.IGNORECASE,
)
_POINTER = re.compile(
    r"(?:^|, |\()(?:please )?(?:see|consult|refer to|click|read more)\b|©|\bcopyright\b", re.IGNORECASE
)
_LEANS_BACK = re.compile(
    r"(?:\S+, )?(?:he|she|it|they|this|these|that|those|such|his|her|their|both|another|here)\b", re.IGNORECASE
)
_FOLLOWS_ON = re.compile(
    r"^(?:however|but|and|so|thus|therefore|hence|also|instead|then|later|similarly|likewise|otherwise|again|of course"
    r"|for (?:example|instance)|as a (?:result|consequence)|in (?:fact|addition|contrast|particular))\b"
    r"|^[(\[]|^(?:\S+ ){1,4}(?:it|he|she|they)\b"
    r"|\b(?:this|these|here|we|let[’']s|the (?:latter|former|above|following|previous|same|other)"
    r"|that (?:year|day|time))\b",
    re.IGNORECASE,
)
_VAGUE = re.compile(
    r"\b(?:many|much|some|often|sometimes|generally|typically|various|several|might|perhaps|significant\w*)\b",
    re.IGNORECASE,
)
_CONCRETE = re.compile(r"[\d`]|\w,? [A-Z]")
_NAME = re.compile(r"(?<=[a-z,] )[A-Z][\w'’-]+(?: (?:(?:of|and|de|the) ){0,2}[A-Z][\w'’-]+){0,5}")
_LAST_PHRASE = re.compile(
    r".* (?:in|on|at|by|from|with|into|called|named|as|is|are) ((?:[\w'’-]+ ){0,3}[\w'’-]+)(?:[.;]|, )"
)
_PHRASE = re.compile(
    r"(?= (?:in|on|at|for|within|with|of|has|have) ((?:[\w'’-]+ ){0,3}?[\w'’-]+)(?:[.;,]| (?:to|if|when|and) ))"
)
_SUBJECT = re.compile(r"^((?:[\w'’-]+ ){1,3}[\w'’-]+) (?:may|can|must|is|are)\b")
_FEWEST_TERMS = 4
_SHORT = 100
_LONG = 220


def plain(text: str) -> str:
    """Without the addresses of links and the marks of emphasis, which cost tokens and end up in questions."""
    return _MARKS.sub("", _EMPHASIS.sub(r"\1\3", _LINK.sub(r"\1", _unwrapped(text)))).strip()


def factual_spans(text: str) -> list[tuple[int, int]]:
    """Sentences, list items and table rows. Headings, code, menus and questions are left out."""
    shown = _unwrapped(_CODE.sub(lambda code: " " * len(code[0]), text))
    spans = sentence_spans(shown, revised=True)
    following = [*(shown[start:end] for start, end in spans[1:]), ""]
    return [span for span, after in zip(spans, following, strict=False) if _states(shown[slice(*span)], after)]


def has_detail(sentence: str) -> bool:
    """A number or a date in any language, or an English limit or condition."""
    return bool(_DETAIL.search(plain(sentence)))


def leans_back(sentence: str) -> bool:
    """Whether it opens with a word that stands for something before it."""
    return bool(_LEANS_BACK.match(plain(sentence)))


def doubts(sentence: str) -> int:
    """How many signs there are that a question about it would be vague, or make no sense alone."""
    said = plain(sentence)
    is_abstract = not (_CONCRETE.search(sentence) or has_detail(said)) and said.isascii() and not seems_foreign(said)
    return sum(
        map(bool, (leans_back(said) or _FOLLOWS_ON.search(said), _VAGUE.search(said), is_abstract, len(said) > _LONG))
    )


def names(text: str) -> set[str]:
    """Runs of capitalised words, but for the one that opens a sentence."""
    return set(_NAME.findall(text))


def likely_answers(sentence: str, title: str, is_detail: bool) -> list[str]:
    """Values, or else names and phrases, that the title does not give away. The likeliest come first."""
    if is_detail:
        found = [one.text for one in find_values(sentence) if _is_an_amount(one)]
    else:
        found = sorted(_NAME.findall(sentence), key=len, reverse=True)
        found += _LAST_PHRASE.findall(sentence) if len(sentence) <= _SHORT else []
        found += [*_PHRASE.findall(sentence), *_SUBJECT.findall(sentence)] if len(sentence) <= 2 * _SHORT else []
    return [one for one in dict.fromkeys(found) if terms(one) and not terms(one) & terms(title)]


def _is_an_amount(value: Value) -> bool:
    """A bare small number is seldom worth a question."""
    if value.bound == "range" or value.is_label or value.is_part or value.kind in (IDENTIFIER, ORDINAL, ODDS):
        return False
    return value.kind != NUMBER or value.written >= 10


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
