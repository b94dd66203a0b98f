"""Gives a number the unit, currency or per cent sign that is written beside it."""

import re
from dataclasses import replace
from functools import cache, lru_cache
from typing import Any

from localeval.text.values.numbers import times
from localeval.text.values.value import MONEY, NUMBER, RATIO, Value
from localeval.text.words import terms

_CURRENCIES = {
    "$": "$", "usd": "$", "dollar": "$", "€": "€", "eur": "€", "euro": "€", "£": "£", "gbp": "£", "¥": "¥", "jpy": "¥",
    "yen": "¥", "₹": "₹", "inr": "₹", "rupee": "₹", "chf": "CHF",
}  # fmt: skip
_CURRENCY_BEFORE = re.compile(r"(?:[$€£¥₹]|\b(?:USD|EUR|GBP|JPY|INR|CHF)) ?$")
_CURRENCY_AFTER = re.compile(
    r"\s?(?:([€£¥₹])(?! ?\d)|(usd|eur|gbp|jpy|inr|chf|dollar|euro|yen|rupee)s?\b)", re.IGNORECASE
)
_SHORT_SCALE = re.compile(r"[kmb]\b", re.IGNORECASE)
_PER_CENT = re.compile(r"\s?(?:\\?%|％|per ?cent\b|prozent\b|pour cent\b|por c[i]?ento\b)", re.IGNORECASE)
_DEGREES = re.compile(r"\s?(?:[°º] ?|degrees? )(?:(C)(?:elsius|entigrade)?|F(?:ahrenheit)?)\b", re.IGNORECASE)
_UNIT = re.compile(
    r"[ \u00a0\u202f-]?(?:(?P<days>business|working|calendar) )?(?P<square>(?:square|sq\.?) )?(?P<unit>[^\W\d_]+)"
    r"(?P<power>[²³]|\^?[23]\b)?(?:(?: ?/ ?| per )(?P<per>[^\W\d_]+))?(?![\w-]{0,20}\d)"
)
# Pint also knows "in", "a", "as", "are" and "point", so only these of its units are taken.
_UNITS = frozenset({
    "gram", "pound", "ounce", "metric_ton", "meter", "inch", "foot", "yard", "mile", "liter", "gallon", "teaspoon",
    "tablespoon", "second", "minute", "hour", "day", "week", "month", "year", "byte", "bit", "watt", "watt_hour",
    "volt", "ampere", "hertz", "joule", "calorie", "pascal", "meter_Hg", "acre", "hectare", "mole",
    "kilometer_per_hour", "mile_per_hour",
})  # fmt: skip
_PREFIXES = ("", "nano", "micro", "milli", "centi", "deci", "kilo", "mega", "giga", "tera", "kibi", "mebi", "gibi")
_TAKES_NO_PREFIX = re.compile(r"pound|ounce|metric|inch|foot|yard|mile|gallon|.*spoon|minute|hour|day|week|month|year")
_NOT_UNITS = frozenset({"us", "d", "t", "gm", "B", "Gs", "Ms", "Mm", "ns", "ds", "cs"})
_SPELLINGS = {"KB": "kB", "Kg": "kg", "KG": "kg", "Km": "km", "KM": "km", "ML": "mL", "MG": "mg", "yrs": "yr"}


def with_unit(text: str, number: Value) -> Value:
    if money := _as_money(text, number):
        return money
    if found := _PER_CENT.match(text, number.end):
        return times(replace(number, end=found.end(), kind=RATIO, unit="%"), 0.01, text)
    if found := _DEGREES.match(text, number.end):
        return _converted(text, replace(number, end=found.end()), "degC" if found[1] else "degF")
    if not (found := _UNIT.match(text, number.end)) or not (unit := _unit_named(found["unit"])):
        return number
    if found[0] == "m" and re.search(r"\dh ?$", text[max(number.start - 3, 0) : number.start]):
        unit = "minute"
    elif found[0] in ("m", "s"):  # As in "5m users" and "the 1990s".
        return number
    power = {"²": 2, "2": 2, "³": 3, "3": 3}.get((found["power"] or " ")[-1], 2 if found["square"] else 1)
    per = "calendar" if found["days"] == "calendar" else "business" if found["days"] else ""
    end = max(found.end("unit"), found.end("power"))
    if found["per"] and (divisor := _unit_named(found["per"])):
        per, end = divisor, found.end()
    return _converted(text, replace(number, end=end, per=per), f"{unit}**{power}")


def _as_money(text: str, number: Value) -> Value | None:
    sign = re.search(r"[$€£]", number.text) or _CURRENCY_BEFORE.search(text, max(number.start - 4, 0), number.start)
    if sign and text[number.end : number.end + 1] != "$" and "\\" not in number.text:  # Else it is LaTeX.
        start = number.start if sign.string is number.text else sign.start()
        scale = _SHORT_SCALE.match(text, number.end)
        money = replace(number, start=start, end=scale.end() if scale else number.end, kind=MONEY)
        factor = {"k": 1e3, "m": 1e6, "b": 1e9}[scale[0].lower()] if scale else 1
        return times(replace(money, unit=_CURRENCIES[sign[0].strip().lower()]), factor, text)
    if number.kind == NUMBER and (name := _CURRENCY_AFTER.match(text, number.end)):
        unit = _CURRENCIES[(name[1] or name[2]).lower()]
        return times(replace(number, end=name.end(), kind=MONEY, unit=unit), 1, text)
    return None


def _converted(text: str, number: Value, unit: str) -> Value:
    kind, factor, offset = _in_base_units(unit)
    scaled = times(number, factor, text)
    return replace(scaled, kind=kind, unit=unit, readings=tuple(one + offset for one in scaled.readings))


@cache
def _in_base_units(unit: str) -> tuple[str, float, float]:
    zero, one = (_registry().Quantity(amount, unit).to_base_units() for amount in (0, 1))
    return str(one.dimensionality) if one.dimensionality else "[data]", one.m - zero.m, zero.m


@lru_cache(maxsize=4096)
def _unit_named(word: str) -> str | None:
    if word in _NOT_UNITS or not terms(word):  # A word such as "is" need not load the registry.
        return None
    word = _SPELLINGS.get(word) or (word.lower() if len(word) > 3 and word[1:].islower() else word)
    for prefix, name, _ in _registry().parse_unit_name(word):
        if name in _UNITS and prefix in _PREFIXES and not (prefix and _TAKES_NO_PREFIX.match(name)):
            return f"{prefix}{name}"
    return None


@cache
def _registry() -> Any:
    import pint  # It takes most of a second to load.

    return pint.UnitRegistry()
