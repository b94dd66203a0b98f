"""Faults of a written question that need no model to see."""

import re
import unicodedata
from collections import Counter, defaultdict

from localeval.text.words import UNSPACED, seems_english, seems_foreign, terms, words

_SOURCE = re.compile(
    r"\b(?:the|this|that|these|said) (?:(?:given|above|provided|following|first|second|key) )?"
    r"(?:passage|excerpt|paragraph|snippet)s?\b(?! of)"
    r"|\b(?:in|to|from|on|per|by|does|did) the (?:text|document(?:ation)?|context|sentence|article|section|information)"
    r"s?(?:[,?]| (?:say|state|mention|describe|above))"
    r"|\b(?:given|above|provided|following|key) (?:text|document|context|sentence|information)s?\b"
    r"|\b(?:mentioned|described|discussed|listed|stated|shown|given) (?:above|below|here|earlier)\b|\bmentioned\?"
    r"|\b(?:in|of|from) the example\b(?! of)|\bthe (?:first|second|last) line(?: of the (?:\w+ )?code| do|\?)"
    r"|\b(?:a|the) related\b|\b(?:are|is) (?:some other|another)\b(?!.*\b(?:than|besides|name|word|term)\b)"
    r"|\bthe information\?|\bthe (?:code|script) do\b"
    r"|\bof the following\b|\bthe (?:author|writer|speaker)\b(?! of)|\bpassage [ab12]\b"
    r"|\b(?:im|dem|diese[mnrs]?|laut) (?:text|abschnitt|dokument|absatz)\b"
    r"|\b(?:le|ce|du) (?:texte|passage|document)\b"
    r"|\b(?:el|del|este|no|do|nel|il|questo) (?:texto|pasaje|documento|testo|brano)\b"
    r"|本文|文中|这段|上文|この文|\b(?:тексте|отрывке)\b",
    re.IGNORECASE,
)
_POINTS = re.compile(r"\b(?:he|she|they|him|her|them|his|its|their|this|these|those|here)\b|\bit\?", re.IGNORECASE)
_UNNAMED = re.compile(
    r"\b[Tt]he (?:film|movie|song|single|album|book|novel|series|show|episode|game|band|team|review(?:er)?|study|event"
    r"|city|country|war|battle)\b(?! (?:of|that|which|who|where|with|by|called|named)\b| [\"“'A-Z])"
)
_OPEN_ENDED = re.compile(r"\b(?:is|was) (?:an?|one) (?:notable|unique|key|important|interesting) ", re.IGNORECASE)
_AND_WHETHER = re.compile(r", and (?:is|are|was|were|do|does|did|can|has|have) ")
_ASKING = terms("how when where why whom whose many much long name called year date take need get there")
_FILLER = terms("other some various several different specific certain")
_NEAR = 0.8
_NEAR_WITH_ONE_ANSWER = 0.5


def is_one_question(text: str) -> bool:
    return len(re.findall(r"[?？؟;]", text)) == 1 and text.rstrip()[-1] in "?？؟;" and 3 <= len(words(text)) <= 60


def stands_alone(question: str, title: str) -> bool:
    """It names no passage, points at nothing that it has not named, and says what it is about."""
    if _UNNAMED.search(question) and not terms(question) & terms(title.partition("(")[0]):
        return False
    pointer = _POINTS.search(question)
    if pointer and (
        pointer[0].lower() in ("this", "these", "here") or len(subject_of(question[: pointer.start()])) < 2
    ):
        return False
    return not _SOURCE.search(question) and len(subject_of(question)) >= 2


def is_open_ended(question: str) -> bool:
    """Any of many replies would be right, so one reference would fail most of them."""
    return bool(_OPEN_ENDED.search(question))


def is_specific(question: str, title: str, given: str) -> bool:
    """It keeps most of what its sentence gives, or else some of it and the name of a subject."""
    asked, subject = subject_of(question), terms(title.partition("(")[0])
    share = len(asked & terms(given)) / max(len(terms(given)), 1)
    has_name = not subject or asked & subject or len(re.findall(r" [A-Z]", question)) > 1
    return share >= (0.24 if has_name else 0.5)


def gives_away(question: str, answer: str) -> bool:
    """Yes or no counts too, since a guess gets half of those right."""
    is_a_guess = re.match(r"(?i)\W*(?:yes|no)(?:[.,!]|$)", answer) or _AND_WHETHER.search(question)
    is_held = terms(answer) <= terms(question) | _FILLER if words(answer) else answer in question
    return is_held or bool(is_a_guess)


def in_language_of(question: str, passage: str) -> bool:
    """It tells scripts apart, and English from the other European languages."""
    if (script := _script(passage)) != "LATIN":
        return script in map(_script, question)
    if seems_foreign(passage):
        return not seems_english(question, "")
    return _script(question) == script and not (
        seems_foreign(question) and seems_english(passage.encode("ascii", "ignore").decode(), "")
    )


class Asked:
    """The questions so far. A near copy has most of another's words, or half of them and the same answer."""

    def __init__(self) -> None:
        self._rows: list[tuple[frozenset[str], frozenset[str]]] = []
        self._having: dict[str, list[int]] = defaultdict(list)

    def add_if_new(self, question: str, answer: str | None) -> bool:
        asked, said = subject_of(question), terms(answer or "")
        for number, shared in Counter(number for term in asked for number in self._having[term]).items():
            other, its_answer = self._rows[number]
            is_same_answer = bool(said and its_answer) and (said <= its_answer or its_answer <= said)
            if shared / len(asked | other) >= (_NEAR_WITH_ONE_ANSWER if is_same_answer else _NEAR):
                return False
        for term in asked:
            self._having[term].append(len(self._rows))
        self._rows.append((asked, said))
        return True


def subject_of(question: str) -> frozenset[str]:
    return terms(question) - _ASKING


def _script(text: str) -> str:
    names = (
        "CJK" if re.match(f"[{UNSPACED}]", one) else unicodedata.name(one, "?").split()[0]
        for one in text[:500]
        if one.isalpha()
    )
    return next((name for name, _ in Counter(names).most_common(1)), "")
