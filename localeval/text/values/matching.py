"""Compares a statement's values with the evidence's. In doubt, it leaves a value to the model."""

import math
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property
from itertools import combinations, pairwise, product
from operator import attrgetter

from localeval.text.evidence import Evidence
from localeval.text.values.find import find_values
from localeval.text.values.value import DATE, IDENTIFIER, MONEY, NUMBER, RATIO, TIME, Value
from localeval.text.words import terms, words

_CLOSEST_TOKENS = 120
_SAME_THING = 0.6  # The share of a statement's other terms that a passage must hold.
_SHORT_ANSWER_TERMS = 12
_MAX_OPERANDS = 8
_LOOSE = 0.1  # How far "about" reaches.
_CONVERTED = 0.04  # A month is 30 days, and a gigabyte is nearly 1,024 megabytes.
_DOWNWARD = re.compile(r"\b(?:below|down|fell|fall|drop|declin|decreas|los[st]|shr[aiu]nk|less|lower|deficit)", re.I)
_INVERTS = re.compile(r"(?:\b(?:not|no|never|cannot)\b|n't)(?! \w+ than)|\b(?:otherwise|unless|except|only)\b", re.I)
_PERIOD = re.compile(
    r"(?:\b(?:an?|per|each|every) |/)(hour|day|week|month|year)|\b(hourly|daily|weekly|monthly|yearly|annual)", re.I
)
_DEMAND = re.compile(r"\b(?:must|needs?|requires?|required|should)\b", re.IGNORECASE)
_CONDITION = re.compile(r"(?: \w+)? (?:if|when|with|without|depending|for)\b", re.IGNORECASE)
_TIME_ZONE = re.compile(r"\b(?:[A-Z]{1,3}T|UTC|[Ee]astern|[Pp]acific|[Cc]entral|local time)\b")
_OR = re.compile(r"(?: [^\W\d]+)?(?:(?P<or>,? or(?: maybe| perhaps| possibly)?)|,) (?:[^\W\d]+ ){0,2}", re.IGNORECASE)


@dataclass(frozen=True)
class Conflict:
    stated: str
    found: str


@dataclass(frozen=True)
class _Found:
    value: Value
    text: str  # All of the text that it is in.

    @property
    def neighbours(self) -> set[str]:
        return _neighbours(self.text, self.value)

    @property
    def surroundings(self) -> str:
        return self.text[max(self.value.start - 60, 0) : self.value.end + 60]


class EvidenceValues:
    """The values of some evidence, found once for all of the statements that are checked against it."""

    def __init__(self, texts: Sequence[str], question: str | None) -> None:
        self._texts, self._question = texts, question or ""

    # These wait for a statement that has a value, which most do not.
    @cached_property
    def _values(self) -> list[list[Value]]:
        return [find_values(text) for text in self._texts]

    @cached_property
    def _asked(self) -> list[Value]:
        return find_values(self._question)

    @cached_property
    def _evidence(self) -> Evidence:
        return Evidence(self._texts)

    @cached_property
    def _is_short(self) -> bool:
        """Such as one short answer, all of which is about the question."""
        return len(self._texts) == 1 and len(terms(self._texts[0]) - terms(self._question)) <= _SHORT_ANSWER_TERMS

    @cached_property
    def _spellings(self) -> set[tuple[str, str]]:
        return {(value.kind, value.text.casefold()) for values in self._values for value in values}

    @cached_property
    def _equal(self) -> dict[Hashable, list[Value]]:
        found = defaultdict(list)
        for value in (value for values in self._values for value in values):
            for key in _keys(value):
                found[key].append(value)
        return found

    def respell(self, statement: str) -> str:
        """The statement with each value that the evidence has written as the evidence writes it."""
        for value in reversed(find_values(statement)):
            if (value.kind, value.text.casefold()) in self._spellings or not _stands_alone(value):
                continue
            key = next(_keys(value))
            same = (one for one in self._equal.get(key, ()) if _stands_alone(one) and next(_keys(one)) == key)
            if (found := next(same, None)) and not _may_be_names(value, found):
                statement = statement[: value.start] + found.text + statement[value.end :]
        return statement

    def conflict(self, statement: str) -> Conflict | None:
        """A value of the statement that differs from the evidence's value for the same thing."""
        if not (stated := find_values(statement)):
            return None
        about = terms(" ".join(_between(statement, stated)))
        near, covered = self._nearby(statement if len(about) > 1 else f"{self._question} {statement}", about)
        around = " ".join([statement, *(one.surroundings for one in near)])
        for value in stated:
            if equal := [one for key in _keys(value) for one in self._equal.get(key, ())[:_MAX_OPERANDS]]:
                # "Not more than 4" and "under 18 may not enter" say the same as the opposite limit does.
                opposite = all(_is_opposite_bound(value, one) for one in equal) and not _INVERTS.search(around)
                # "At least 12" and "fewer than 12 is rejected" are two sides of one rule, unless both are demands.
                if covered and opposite and (value.strict == equal[0].strict or len(_DEMAND.findall(around)) > 1):
                    return Conflict(_with_bound(value), _with_bound(equal[0]))
                continue
            rivals = [one for one in near if one.value.kind == value.kind]
            # The same number with another unit is seldom chance, so it needs fewer words in common.
            slips = [one for one in rivals if value.unit and one.value.written == value.written]
            rival = self._rival(value, statement, stated, slips or rivals) if covered or slips else None
            if rival and not self._may_follow(value, stated, near, around):
                return Conflict(value.text, rival.text)
        return None

    def guesses(self, statement: str) -> str | None:
        """The guesses, if the evidence has a value of the statement only beside a rival: "room 214 or room 241"."""
        if not (stated := find_values(statement)):
            return None
        own = {key for value in stated for key in _keys(value)}
        asked = {key for value in self._asked for key in _keys(value)}
        for text, values in zip(self._texts, self._values, strict=True):
            for group in alternatives(text, values):
                ours = [one for one in group if own.intersection(_keys(one)) - asked]
                others = [one for one in group if not any(_is_close(one, value) for value in stated)]
                if ours and others and all(len(self._equal[next(_keys(one))]) == 1 for one in ours):
                    return text[group[0].start : group[-1].end]
        return None

    def _nearby(self, query: str, about: frozenset[str]) -> tuple[list[_Found], bool]:
        """The values in the sentences closest to a statement, and whether those sentences speak of the same thing."""
        if self._is_short:
            return [_Found(value, self._texts[0]) for value in self._values[0]], True
        if not (closest := self._evidence.closest(query, _CLOSEST_TOKENS)):
            return [], False
        found = []
        for passage in map(self._evidence.passage, self._evidence.spans(closest)):
            values = self._values[passage.context]
            first, last = (bisect_left(values, edge, key=attrgetter("start")) for edge in (passage.start, passage.end))
            found += [_Found(one, self._texts[passage.context]) for one in values[first:last]]
        wanted = about if len(about) > 1 else about | terms(self._question)
        best = terms(self._evidence.passage(self._evidence.best_match(query, closest)[0]).text)
        return found, bool(wanted) and len(wanted & best) >= _SAME_THING * len(wanted)

    def _may_follow(self, value: Value, stated: list[Value], near: list[_Found], around: str) -> bool:
        """Whether it is from the question, a rounding, within a bound or a range, or a sum."""
        others = [one.value for one in near]
        if any(_is_close(value, one) or _is_same_number(value, one) for one in [*others, *self._asked]):
            return True
        if value.kind == IDENTIFIER:
            return False
        if value.bound in ("lower", "upper") or any(
            one.bound in ("lower", "upper") for one in others if one.kind == value.kind
        ):
            return not any(one.written == value.written and one.unit != value.unit for one in others if one.unit)
        ends = [[one for one in side if one.bound == "range"] for side in (stated, others)]
        shares_an_end = value.bound == "range" and any(is_equal(*pair) for pair in product(*ends))
        if not shares_an_end and (
            _is_in_range(value, others) or any(_is_in_range(one, stated) for one in others if one.kind == value.kind)
        ):
            return True
        periods = {(found[1] or found[2]).lower()[:2] for found in _PERIOD.finditer(around)}
        if len(periods) > 1 and all(one.written != value.written for one in others):  # $120 a year is $10 a month.
            return True
        if value.kind == TIME:
            hours = {one // 60 % 12 for one in value.readings}  # As in "9 to 5 pm".
            follows = any(one.kind == "[time]" or (one.kind == NUMBER and one.written in hours) for one in others)
            return follows or bool(_TIME_ZONE.search(around))
        if value.kind == DATE:
            return any(one.kind == "[time]" for one in [*others, *self._asked])  # "Two years after 1990."
        if _DOWNWARD.search(around) and any(one.written == -value.written for one in others):
            return True
        return _is_derived(value, [*others, *self._asked]) or any(_is_sum(one, stated) for one in others)

    def _rival(self, value: Value, statement: str, stated: list[Value], rivals: list[_Found]) -> Value | None:
        """The evidence's value for the same thing. It cannot be one that the statement also has."""
        own = {key for one in stated for key in _keys(one)}
        rivals = [one for one in rivals if not own.intersection(_keys(one.value))]
        if value.kind == IDENTIFIER:
            rivals = [one for one in rivals if _look_alike(value, one.value)]
        elif value.kind == NUMBER:
            counts, is_only = _neighbours(statement, value), self._is_short and len(rivals) == 1
            rivals = [one for one in rivals if one.neighbours & counts or (is_only and not (one.neighbours and counts))]
        else:
            rivals = [one for one in rivals if _is_comparable(value, one.value)]
        return rivals[0].value if rivals else None


def is_equal(first: Value, second: Value) -> bool:
    return not set(_keys(first)).isdisjoint(_keys(second))


def _keys(value: Value) -> Iterator[Hashable]:
    """One for each reading, the likeliest first. Equal values share one."""
    if value.kind == IDENTIFIER:
        yield IDENTIFIER, _plain(value.text)
    yield from ((DATE, date) for date in value.dates)
    if value.kind != DATE:
        currency = value.unit * (value.kind == MONEY)
        yield from ((value.kind, currency, value.per, f"{one:.12g}") for one in value.readings)


def _plain(identifier: str) -> str:
    return re.sub(r"^v(?=\d)|-", "", identifier.casefold())


def _stands_alone(value: Value) -> bool:
    """Whether its text can be put in the place of another's. A date such as 03/04/2027 or "4:30" may mean another."""
    is_ambiguous = len(value.dates) > 1 or (value.kind == TIME and len(value.readings) > 1)
    return not is_ambiguous and not value.shares_unit and value.bound != "range"


def _may_be_names(first: Value, second: Value) -> bool:
    """Versions 3.1 and 3.10 are one number and different things, and so are the postcodes 2134 and 02134."""
    plain = first.kind == NUMBER and all(re.fullmatch(r"[\d.,]+", one.text) for one in (first, second))
    return plain and re.sub(r"\D", "", first.text) != re.sub(r"\D", "", second.text)


def _is_close(first: Value, second: Value) -> bool:
    """Equal, or one is a fair rounding of the other or says less than it."""
    if first.kind != second.kind:
        return False
    if first.kind == IDENTIFIER:
        short, long = sorted((_plain(first.text), _plain(second.text)), key=len)
        return long == short or long.startswith(f"{short}.")
    if first.kind == DATE:
        return any(
            all(one == other or not (one and other) for one, other in zip(*dates, strict=True))
            for dates in product(first.dates, second.dates)
        )
    if first.kind == TIME:
        reach = 15 * ("about" in (first.bound, second.bound))
        return any(abs(one - other) <= reach for one, other in product(first.readings, second.readings))
    if _per_differs(first, second) or (first.kind == MONEY and first.unit != second.unit):
        return False
    share = _LOOSE if "about" in (first.bound, second.bound) else _CONVERTED * (first.unit != second.unit)
    if first.kind == "[temperature]":
        share = 0.002 * bool(share)
    for one, other in product(first.readings, second.readings):
        # 2,300 may stand for 2,340, but 100 does not stand for 140.
        steps = (min(value.step / 2, abs(amount) * _LOOSE) for value, amount in ((first, one), (second, other)))
        if abs(one - other) <= max(*steps, share * max(abs(one), abs(other))) * (1 + 1e-9):
            return True
    return False


def _per_differs(first: Value, second: Value) -> bool:
    """A dose per kilogram is no plain dose. "A day" may be said in other words, so a missing one proves nothing."""
    return first.per != second.per and (bool(first.per and second.per) or "gram" in first.per + second.per)


def _is_comparable(first: Value, second: Value) -> bool:
    """Another currency or another rate may be a conversion, unless the number has stayed the same."""
    converted = first.per != second.per or (first.kind == MONEY and first.unit != second.unit)
    return not converted or first.written == second.written


def _is_same_number(first: Value, second: Value) -> bool:
    """One has the number with no unit, as a table's cell does, or with a unit that is not known here."""
    if first.kind == second.kind:
        return False
    amounts = [
        {abs(one.written), *one.readings, *(part for date in one.dates for part in date)} for one in (first, second)
    ]
    return bool(amounts[0] & amounts[1] - {0})


def _is_opposite_bound(first: Value, second: Value) -> bool:
    return {first.bound, second.bound} == {"lower", "upper"}


def _with_bound(value: Value) -> str:
    return f"{value.text} as {'a lower' if value.bound == 'lower' else 'an upper'} limit"


def _is_in_range(value: Value, others: Sequence[Value]) -> bool:
    if value.kind == DATE:  # A range of dates leaves out the month or the year of one end.
        return any(one.bound == "range" for one in others if one.kind in (DATE, NUMBER))
    ends = [one.readings[0] for one in others if one.bound == "range" and one.kind == value.kind]
    return bool(ends) and min(ends) <= value.readings[0] <= max(ends)


def _is_derived(value: Value, operands: Sequence[Value]) -> bool:
    amounts = [one for one in operands if one.readings and one.kind not in (DATE, TIME)][:_MAX_OPERANDS]
    years = [one.dates[0][0] for one in operands if one.dates][:_MAX_OPERANDS]
    results = [abs(one - other) * value.readings[0] / (value.written or 1) for one, other in combinations(years, 2)]
    results += [1 - one.readings[0] for one in amounts if one.kind == value.kind == RATIO]
    for first, second in combinations(amounts, 2):
        one, other = first.readings[0], second.readings[0]
        if first.kind == second.kind == value.kind:
            results += [one + other, abs(one - other)]
        for one, other in ((first.readings[0], second.written), (second.readings[0], first.written)):
            results += [one * other, one / (other or 1)]
        if RATIO in (first.kind, second.kind, value.kind) and one and other:
            one, other = first.readings[0], second.readings[0]
            results += [one * other, *(a * (1 + sign * b) for a, b in ((one, other), (other, one)) for sign in (1, -1))]
            results += [ratio for a, b in ((one, other), (other, one)) if b for ratio in (a / b, abs(a / b - 1))]
    tolerance = min(value.step / 2, abs(value.readings[0]) * 0.02)
    return _is_sum(value, amounts) or any(math.isclose(one, value.readings[0], abs_tol=tolerance) for one in results)


def _is_sum(total: Value, parts: Sequence[Value]) -> bool:
    """As in "1 hour 30 minutes"."""
    amounts = [one.readings[0] for one in parts if one.kind == total.kind and one.readings]
    return len(amounts) > 1 and bool(total.readings) and math.isclose(sum(amounts), total.readings[0], rel_tol=0.01)


def _look_alike(first: Value, second: Value) -> bool:
    one, other = _plain(first.text)[:60], _plain(second.text)[:60]
    return abs(len(one) - len(other)) <= 1 and SequenceMatcher(None, one, other).ratio() >= 0.6


def _neighbours(text: str, value: Value) -> set[str]:
    """The word right before a bare number and the one right after, which say what it counts."""
    before, after = words(text[max(value.start - 30, 0) : value.start]), words(text[value.end : value.end + 30])
    return {f"{term} _" for term in terms(" ".join(before[-1:]))} | {f"_ {term}" for term in terms(" ".join(after[:1]))}


def _between(text: str, values: Sequence[Value]) -> Iterator[str]:
    edges = [0, *(edge for value in values for edge in (value.start, value.end)), len(text)]
    return (text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))


def alternatives(text: str, values: Sequence[Value]) -> Iterator[list[Value]]:
    """Lists of like values that end with "or". "12, or 15 with interns" gives a condition, and is none."""
    group: list[Value] = []
    for first, second in pairwise(values):
        joined = (first.kind, first.unit) == (second.kind, second.unit) and _OR.fullmatch(
            text, first.end, min(second.start, first.end + 60)
        )
        group = [*(group or [first]), second][-_MAX_OPERANDS:] if joined and joined.end() == second.start else []
        if group and joined and joined["or"] and not (joined[0][0] == "," and _CONDITION.match(text, second.end)):
            yield group
