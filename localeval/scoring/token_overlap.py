"""The metrics that need no model. Text is normalised as SQuAD's official scoring does it."""

import re
import string
from collections import Counter
from collections.abc import Callable, Iterable

from localeval.core.row import Row
from localeval.core.score import Score
from localeval.scoring.definition import metric
from localeval.scoring.steps import UNIT, score_unanswerable
from localeval.text.values.numbers import numbers_in

_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
_ARTICLES = re.compile(r"\b(?:a|an|the)\b")
_NUMBER = re.compile(r"-?[\d.,/]*\d")
_NEEDS = ("response", "reference")


@metric(version=1, needs=_NEEDS, bounds=UNIT)
def exact_match(row: Row) -> Score:
    """1 if the response and a reference have the same words in the same order."""
    score = _best(row, lambda said, expected: said == expected)
    response, reference = row.response or "", score.details.get("reference") or ""
    if score.value and _NUMBER.findall(response) != _NUMBER.findall(reference):
        said, expected = ([number.readings[0] for number in numbers_in(text)] for text in (response, reference))
        if said != expected:
            score.details["caution"] = (
                f"exact_match drops punctuation, so it takes {response[:40]!r} for {reference[:40]!r}. "
                "numeric_match compares numbers by their value."
            )
    return score


@metric(version=1, needs=_NEEDS, bounds=UNIT)
def token_f1(row: Row) -> Score:
    """The F1 of the response's and the reference's words."""
    return _best(row, lambda said, expected: 2 * _shared(said, expected) / (len(said) + len(expected)))


@metric(version=1, needs=_NEEDS, bounds=UNIT)
def token_recall(row: Row) -> Score:
    """The share of the reference's words that the response has."""
    return _best(row, lambda said, expected: _shared(said, expected) / len(expected))


def word_overlap(text: str, others: Iterable[str]) -> float:
    """The share of a text's words that the others hold."""
    said, known = _tokens(text), set(_tokens(" ".join(others)))
    return sum(word in known for word in said) / max(len(said), 1)


def _best(row: Row, compare: Callable[[list[str], list[str]], float]) -> Score:
    if row.unanswerable:
        return score_unanswerable(row)
    said = _tokens(row.response or "")
    best, closest = -1.0, None
    for reference in row.references:
        expected = _tokens(reference)
        # As in SQuAD, two texts with no word left agree. But no answer at all does not match the answer "A".
        value = (
            compare(said, expected) if said and expected else said == expected and bool((row.response or "").strip())
        )
        if value > best:
            best, closest = value, reference
    return Score(best, reference=closest)


def _tokens(text: str) -> list[str]:
    return _ARTICLES.sub(" ", text.lower().translate(_NO_PUNCTUATION)).split()


def _shared(said: list[str], expected: list[str]) -> int:
    if len(distinct := set(expected)) == len(expected):  # The usual case, and much the quicker.
        return len(distinct.intersection(said))
    return (Counter(said) & Counter(expected)).total()
