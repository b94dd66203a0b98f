"""Finds numbers in digits, in words and as fractions, with their signs and scales."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, replace

from text_to_num import Token, find_numbers

from localeval.text.values.value import NUMBER, RATIO, Value
from localeval.text.words import seems_foreign

_LANGUAGES = ("de", "es", "fr", "it", "nl", "pt")
_GROUPED = r"\d{1,3}(?:(?:[ \u00a0\u202f'’]\d{3})+(?:[.,]\d+)?|(?:,\d{2})+,\d{3}(?:\.\d+)?)(?!\d)"
_NUMBER = re.compile(
    r"\\[dt]?frac\s*\{(?P<top>-?\d{1,9})\}\s*\{(?P<bottom>\d{1,9})\}"
    r"|(?<![\d/.,])(?:(?P<whole>\d{1,3}) ?)?(?:(?P<vulgar>[¼-¾⅐-⅞])"
    r"|(?<!\d)(?P<over>\d{1,3})[/⁄](?P<under>\d{1,3})(?![\d/]))"
    rf"|(?P<digits>{_GROUPED}|\d+(?:[.,]\d+)*|(?<![\w.])\.\d+)"
    r"(?:(?:[eE]|\s?(?:[x×*]|\\times)\s?10\^\{?)(?P<exponent>[-+−]?\d{1,2})\b\}?)?"
)
_SCALES = {
    "hundred": 1e2, "thousand": 1e3, "million": 1e6, "billion": 1e9, "trillion": 1e12, "bn": 1e9, "mn": 1e6,
    "lakh": 1e5, "crore": 1e7, "万": 1e4, "亿": 1e8, "億": 1e8, "milliarden": 1e9, "milliard": 1e9, "millionen": 1e6,
    "millones": 1e6, "millón": 1e6, "milhões": 1e6, "milioni": 1e6, "mio": 1e6, "mrd": 1e9,
}  # fmt: skip
_SCALE = re.compile(rf"[ \u00a0-]?({'|'.join(sorted(_SCALES, key=len, reverse=True))})s?(?![a-z])", re.IGNORECASE)
_SIGN = re.compile(r"(?:(?<![^\s(\[:=$€£{])[-−–]|(?<![a-z] or )\b(?:minus|negative) )[$€£]?$", re.IGNORECASE)
_ONE_IN = re.compile(r"(?: [^\W\d]+)? (?:in|out of)(?: every)? ")
_TOKEN = re.compile(r"[^\W\d_]+(?:-[^\W\d_]+)*|\S")
_PART = re.compile(r"[- ](?:and[- ]a[- ])?(?:half|halves|thirds?|quarters?|fifths?|tenths?|dozen)\b", re.IGNORECASE)
_MAX_DIGITS = 15  # A float holds no more.


@dataclass(frozen=True)
class _Word(Token):
    word: str

    def text(self) -> str:
        return self.word


def numbers_in(text: str) -> list[Value]:
    """In order. A number that cannot be read surely, such as "two thirds", is left out."""
    found: list[Value] = []
    for value in sorted([*_in_digits(text), *_in_words(text)], key=lambda one: (one.start, -one.end)):
        if (found and value.start < found[-1].end) or _PART.match(text, value.end):
            continue
        value = _signed(text, _scaled(text, value))
        value = replace(value, written=value.readings[0])
        if found and (ratio := _one_in(text, found[-1], value)):
            found[-1] = ratio
        else:
            found.append(value)
    return found


def _in_digits(text: str) -> Iterator[Value]:
    for match in _NUMBER.finditer(text):
        if match["digits"]:
            scale = 10.0 ** int((match["exponent"] or "0").replace("−", "-"))
            if readings := _readings(match["digits"]):
                amounts = tuple(float(one) * scale for one in readings)
                yield Value(*match.span(), match[0], NUMBER, amounts, step=_step(readings[0]) * scale)
        elif bottom := int(match["bottom"] or match["under"] or 1):
            top = unicodedata.numeric(match["vulgar"]) if match["vulgar"] else int(match["top"] or match["over"])
            yield Value(*match.span(), match[0], RATIO, (int(match["whole"] or 0) + top / bottom,))


def _readings(digits: str) -> list[str]:
    """With a point for the decimal mark. The language is not known, so "1.500" has two."""
    digits = re.sub(r"[^\d.,]", "", digits)
    marks, groups = re.findall(r"[.,]", digits), re.split(r"[.,]", digits)
    whole, decimal = "".join(groups), f"{''.join(groups[:-1])}.{groups[-1]}"
    if len(whole) > _MAX_DIGITS:
        return []
    if len(set(marks)) == 2:
        return [decimal]
    if len(marks) != 1:
        return [whole] if not marks or len(groups[-1]) == 3 else []
    if len(groups[1]) != 3 or len(groups[0]) > 3 or not int(groups[0] or 0):
        return [decimal]
    return [whole, decimal] if marks == [","] else [decimal, whole]


def _step(number: str) -> float:
    whole, point, decimals = number.partition(".")
    return 10.0 ** (-len(decimals) if point else len(whole) - max(len(whole.rstrip("0")), 1))


def _in_words(text: str) -> Iterator[Value]:
    tokens = list(_TOKEN.finditer(text))
    words = [_Word(token[0]) for token in tokens]
    for language in ("en",) if _is_english(text) else _LANGUAGES:
        for found in find_numbers(words, language, 0):
            start, end = tokens[found.start].start(), tokens[found.end - 1].end()
            if (
                not found.is_ordinal
                and text[start:end].lower() not in (*_SCALES, "cent")
                and found.value < 10**_MAX_DIGITS
            ):
                step = _step(f"{found.value:f}".rstrip("0").rstrip("."))
                yield Value(start, end, text[start:end], NUMBER, (found.value,), step=step)


def _is_english(text: str) -> bool:
    has_accents = any(word.islower() and not word.isascii() for word in re.findall(r"[A-Za-zÀ-ÿ]{2,}", text))
    return not seems_foreign(text) and (not has_accents or bool(re.search(r"\b(?:the|is|was|of|and)\b", text)))


def _scaled(text: str, value: Value) -> Value:
    if not (scale := _SCALE.match(text, value.end)):
        return value
    return times(replace(value, end=scale.end(), kind=NUMBER), _SCALES[scale[1].lower()], text)


def times(value: Value, factor: float, text: str) -> Value:
    readings = tuple(one * factor for one in value.readings)
    return replace(value, text=text[value.start : value.end], readings=readings, step=abs(value.step * factor))


def _signed(text: str, value: Value) -> Value:
    sign = _SIGN.search(text, max(value.start - 10, 0), value.start)
    # A dash after another number joins a range, and "minus" there is a subtraction.
    if not sign or re.search(r"\d\W{0,2}$", text[max(sign.start() - 4, 0) : sign.start()].replace(",", "x")):
        return value
    return times(replace(value, start=sign.start()), -1, text)


def _one_in(text: str, first: Value, second: Value) -> Value | None:
    """As in "one request in twenty". "3 in 2019" is none."""
    top, bottom = first.readings[0], second.readings[0]
    between = _ONE_IN.fullmatch(text, first.end, second.start)
    if not between or not 0 < top < bottom or not ("out of" in between[0] or (top == 1 and not 1000 < bottom < 2200)):
        return None
    return Value(first.start, second.end, text[first.start : second.end], RATIO, (top / bottom,), written=top / bottom)
