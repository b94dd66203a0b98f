"""Finds dates and times of day."""

import re
from collections.abc import Iterator
from functools import cache

from localeval.text.values.value import DATE, TIME, Value

_LANGUAGES = ("ca", "de", "es", "fr", "it", "nl", "pt", "ru", "en")
_YEAR = r"(?P<year>[12]\d{3})"
_DAY = r"(?P<day>[0-3]?\d)(?:st|nd|rd|th|er|\.(?= ))?"
_MONTH = r"(?P<month>[^\W\d_]{3,10})\b"
_IN_WORDS = [
    re.compile(rf"(?<![\w.,:/-]){pattern}(?!\w|[.,:]\d)")
    for pattern in (
        rf"{_DAY}[ -](?:of |de )?{_MONTH}(?:\.?,?[ -](?:de )?{_YEAR})?",
        rf"{_MONTH}\.? (?:the )?{_DAY}(?: ?,? ?{_YEAR})?",
        rf"{_MONTH}\.?,? (?:of |de )?{_YEAR}",
    )
]
_IN_DIGITS = re.compile(
    r"(?<![\w./-])(?:(?P<iso>[12]\d{3})[-/年](?P<month>[01]?\d)[-/月](?P<day>[0-3]?\d)日?"
    rf"|(?:(?P<first>[0-3]?\d)(?P<mark>[-/.])(?P<second>[0-3]?\d)(?P=mark)|(?P<only_month>[01]\d)/){_YEAR})(?!\d|[./-]\d)"
)
_TIME = re.compile(
    r"(?<![\d:.,])(?P<hour>[0-2]?\d)(?:[:.](?P<minute>[0-5]\d))? ?(?P<half>[ap])(?:m\b|\.m\b\.?)"
    r"|(?<![\d:.,])(?P<clock>[0-2]?\d):(?P<minutes>[0-5]\d)(?::00)?(?![\d:]|\.\d)|\b(?P<word>noon|midday|midnight)\b",
    re.IGNORECASE,
)


def dates_in(text: str) -> Iterator[Value]:
    for match in _IN_DIGITS.finditer(text):
        year = int(match["iso"] or match["year"])
        if match["first"]:
            first, second = int(match["first"]), int(match["second"])
            yield from _date(match, (year, second, first), (year, first, second))
        else:
            yield from _date(match, (year, int(match["month"] or match["only_month"]), int(match["day"] or 0)))
    for pattern in _IN_WORDS:
        for match in pattern.finditer(text):
            parts, name = match.groupdict(), match["month"]
            # A short name in lower case may be a word, as in "5 may be enough" and "2 sets".
            if (name[0].isupper() or len(name) > 4 or parts["year"]) and (month := _months().get(name.lower())):
                yield from _date(match, (int(parts["year"] or 0), month, int(parts.get("day") or 0)))


def times_in(text: str) -> Iterator[Value]:
    for match in _TIME.finditer(text):
        hour, minute = int(match["hour"] or match["clock"] or 0), int(match["minute"] or match["minutes"] or 0)
        if match["word"]:
            hours = [0 if match["word"].lower() == "midnight" else 12]
        elif match["half"]:
            hours = [hour % 12 + 12 * (match["half"].lower() == "p")]
        else:
            hours = [hour % 24] if hour > 12 or match["clock"][0] == "0" else [hour, (hour + 12) % 24]
        if hour <= 24:
            yield Value(*match.span(), match[0], TIME, tuple(60.0 * one + minute for one in hours))


def _date(match: re.Match[str], *readings: tuple[int, int, int]) -> Iterator[Value]:
    if possible := tuple(dict.fromkeys(one for one in readings if 1 <= one[1] <= 12 and one[2] <= 31)):
        yield Value(*match.span(), match[0], DATE, dates=possible)


@cache
def _months() -> dict[str, int]:
    from babel.dates import get_month_names

    names = {"sept": 9}
    for language in _LANGUAGES:
        names |= {name.lower(): month for month, name in get_month_names("wide", "format", language).items()}
        names |= {name.lower(): month for month, name in get_month_names("wide", "stand-alone", language).items()}
    return names | {name.lower(): month for month, name in get_month_names("abbreviated", locale="en").items()}
