"""Finds a name that a response gives only as one of several guesses."""

import re

from localeval.text.sentences import sentences
from localeval.text.words import terms

_NAME = r"(?:[A-Z][\w'’-]{1,30} ){0,3}[A-Z][\w'’-]{1,30}"
_LEAD = r"(?:(?:maybe|perhaps|possibly|the|in|on|at) ){0,2}"
_ALTERNATIVES = re.compile(rf"\b{_NAME}(?:, {_LEAD}{_NAME}){{0,6}},? or {_LEAD}{_NAME}")
_UNSURE = re.compile(r"\b(?:either|could be|might|may be|maybe|perhaps|possibly|probably|not sure|can't say)\b", re.I)


def guessed_name(statement: str, response: str, question: str | None) -> str | None:
    """The guesses, if the statement has only some of them. With no word of doubt, "X or Y" may name one thing."""
    stated, asked = terms(statement), terms(question or "")
    if " or " not in response:
        return None
    every = sentences(response)
    for sentence in filter(_UNSURE.search, every):
        for found in _ALTERNATIVES.finditer(sentence):
            names = [terms(name) - asked for name in re.findall(_NAME, found[0])]
            shared = frozenset.intersection(*names)
            ours = [name - shared for name in names if (name - shared) & stated]
            if ours and len(ours) < sum(map(bool, names)):
                # A name that the response goes on to settle on is no guess.
                return None if ours[0] & terms(response.partition(sentence)[2]) else found[0]
    return None
