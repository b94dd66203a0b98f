"""Finds all the values in a text, with their bounds and ranges."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from localeval.text.values.dates import dates_in, times_in
from localeval.text.values.numbers import numbers_in
from localeval.text.values.units import with_unit
from localeval.text.values.value import DATE, IDENTIFIER, MONEY, NUMBER, Bound, Value

_IDENTIFIER = re.compile(
    r"(?<![\w.-])(?:v?\d+(?:\.\d+){2,}|(?=[\w.-]{0,30}\d)[A-Za-z]{1,12}(?:(?<=[A-Z])-)?\d[A-Za-z\d]*(?:[.-][A-Z\d]+)*"
    r"|\d{3,}(?:-\d{3,}){2,}|\d{16,})(?![\w])",
    re.ASCII,
)
_BEFORE: dict[Bound, str] = {
    "lower": r"at least|(?:more|greater|higher|longer|older) than|over|above|(?:a )?minimum(?: of)?|[≥>]=?",
    "upper": r"at most|(?:less|fewer|lower|shorter|younger) than|under|below|(?:a )?maximum(?: of)?|within|[≤<]=?"
    r"|up to(?: and including)?|capped at",
    "about": r"about|around|approx(?:\.|imately)|roughly|nearly|almost|some|circa|ca?\.|estimated|close to|[~≈]",
}
_BOUND_BEFORE = re.compile(
    r"(?:(?<!\w)|(?=\W))(?P<no>(?:no|not) )?(?:" + "|".join(f"(?P<{bound}>{words})" for bound, words in _BEFORE.items())
    + r") ?$",
    re.IGNORECASE,
)  # fmt: skip
_BOUND_AFTER = re.compile(
    r"\+|(?: [^\W\d]+){0,2}? (?:or|and) (?:(?:more|over|above|older|higher|longer|greater)"
    r"|(?P<upper>less|fewer|under|below|younger|lower|shorter))\b(?! \W?\d| than)",
    re.IGNORECASE,
)
_RANGE = re.compile(r" ?[-–—] ?| (?:to|and|until|through) ", re.IGNORECASE)
_AND = re.compile(r" (?:[a-z]{1,3} )?")
_CENTS = re.compile(r" (?:c[eé]nt(?:s|imes|imos|avos|esimi)?|pence)\b", re.IGNORECASE)
_YEAR = re.compile(r"1\d{3}|20\d\d")


def find_values(text: str) -> list[Value]:
    """In order, and never overlapping. The longest reading of a stretch of text wins."""
    candidates = [*dates_in(text), *times_in(text), *_quantities(text)]
    candidates += [Value(*match.span(), match[0], IDENTIFIER) for match in _IDENTIFIER.finditer(text)]
    values: list[Value] = []
    for value in sorted(candidates, key=lambda one: (one.start, -one.end)):
        if values and (whole := _with_cents(text, values[-1], value) or _compound(text, values[-1], value)):
            values[-1] = whole
        elif not values or value.start >= values[-1].end:
            bound, strict = _bound(text, value)
            values.append(replace(value, bound=bound, strict=strict))
    for index, (first, second) in enumerate(pairwise(values)):
        between = text[first.end : second.start] if second.start - first.end < 12 else ""
        opened = text[max(first.start - 8, 0) : first.start].lower() == "between "
        if _RANGE.fullmatch(between) and (opened or between != " and "):
            values[index : index + 2] = (replace(one, bound="range") for one in (values[index], second))
    return values


def _quantities(text: str) -> Iterator[Value]:
    """From the last, since "5 to 10 mg" and "three, four or five years" write the unit once."""
    next_start, next_unit = 0, ""
    for number in reversed(numbers_in(text)):
        value = with_unit(text, number)
        unit, between = text[number.end : value.end], text[number.end : min(next_start, number.end + 12)]
        in_words_list = between == ", " and not number.text[0].isdigit()
        if value.kind == NUMBER and next_unit and (_RANGE.fullmatch(between) or between == " or " or in_words_list):
            unit = next_unit
            alone = with_unit(number.text + unit, replace(number, start=0, end=len(number.text)))
            value = replace(alone, start=number.start, end=number.end, text=number.text, shares_unit=True)
        elif value.kind == NUMBER and _YEAR.fullmatch(value.text):
            value = replace(value, kind=DATE, dates=((int(value.text), 0, 0),))
        next_start, next_unit = number.start, unit
        # "One" is mostly a pronoun or an article, and a number with letters attached, as in "3rd", is something else.
        is_one = value.kind == NUMBER and value.readings == (1,) and not value.text.isdigit()
        if not is_one and not re.match(r"[A-Za-z]", text[value.end : value.end + 1]):
            yield value


def _with_cents(text: str, money: Value, cents: Value) -> Value | None:
    """As in "four euros and ninety cents"."""
    if (money.kind, cents.kind) != (MONEY, NUMBER) or not _AND.fullmatch(text, money.end, cents.start):
        return None
    if not (name := _CENTS.match(text, cents.end)):
        return None
    amount = money.readings[0] + cents.readings[0] / 100
    return replace(money, end=name.end(), text=text[money.start : name.end()], readings=(amount,), step=0.01)


def _compound(text: str, first: Value, second: Value) -> Value | None:
    """As in "2 hours 30 minutes" and "5 ft 3 inches"."""
    if first.kind != second.kind or first.kind not in ("[time]", "[length]", "[mass]") or first.unit == second.unit:
        return None
    gap = text[first.end : min(second.start, first.end + 6)]
    if gap not in (" ", " and ") or first.per or not 0 < second.readings[0] * first.written < first.readings[0]:
        return None
    total = first.readings[0] + second.readings[0]
    return replace(first, end=second.end, text=text[first.start : second.end], readings=(total,), step=second.step)


def _bound(text: str, value: Value) -> tuple[Bound | None, bool]:
    """Its kind of limit, and whether the limit leaves out the value itself."""
    if after := _BOUND_AFTER.match(text, value.end):
        return "upper" if after["upper"] else "lower", False
    if not (before := _BOUND_BEFORE.search(text, max(value.start - 30, 0), value.start)):
        return None, False
    if before["about"]:
        return "about", False
    strict = bool(re.search(r"than|over|above|under|below|[<>](?!=)", before[0], re.IGNORECASE)) != bool(before["no"])
    return "lower" if bool(before["lower"]) != bool(before["no"]) else "upper", strict
