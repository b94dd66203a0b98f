"""What a sentence can be asked about, and how likely a question about it is to be sound."""

import re

from localeval.text.prose import plain
from localeval.text.values.find import find_values
from localeval.text.values.value import IDENTIFIER, NUMBER, ODDS, ORDINAL, Value
from localeval.text.words import seems_foreign, terms, words

_DETAIL = re.compile(
    r"\d|\b(?:only|unless|except|at (?:least|most)|no (?:more|less|later) than|within|must|two|three|four|five|six"
    r"|seven|eight|nine|ten|twelve|twice|half)\b",
    re.IGNORECASE,
)
_LEANS_BACK = re.compile(
    r"^(?:\S+, )?(?:that|those|such|his|her|their|both|another|other)\b"
    r"|^(?:however|but|and|or|so|thus|therefore|hence|also|instead|then|later|similarly|likewise|otherwise|again"
    r"|of course|for (?:example|instance)|as a (?:result|consequence)|in (?:fact|addition|contrast|particular))\b"
    r"|^the (?:first|second|third|fourth|last) |\b(?:the|earlier) example\b|\bin that case\b"
    r"|^[(\[]|^(?:\S+\s+){0,5}(?:it|he|she|they)\b"
    r"|\b(?:this|these|here|we|let[’']s|the (?:latter|former|above|following|previous|same|other)"
    r"|that (?:year|day|time)|as follows|(?:shown|described) (?:above|below)|more (?:detail\w*|information))\b",
    re.IGNORECASE,
)
_VAGUE = re.compile(
    r"\b(?:many|much|some|often|sometimes|generally|typically|various|several|might|perhaps|significant\w*)\b",
    re.IGNORECASE,
)
_CONCRETE = re.compile(r"[\d`]|\w,? [A-Z]")
_NAME = re.compile(r"(?<![\w'’-])[A-Z][\w'’-]+(?: (?:(?:of|and|de|the) ){0,2}[A-Z][\w'’-]+){0,5}")
_NOUN_PHRASE = re.compile(r"(?:^|\b(?:the|an?|in|of|for|with|on|at|by|from) )(?=([\w.-]*\w [\w.-]*\w))", re.IGNORECASE)
_LAST_PHRASE = re.compile(
    r".* (?:in|on|at|by|from|with|into|called|named|as|is|are) ((?:[\w'’-]+ ){0,3}[\w'’-]+)(?:[.;]|, )"
)
_PHRASE = re.compile(
    r"(?= (?:in|on|at|for|within|with|of|has|have) ((?:[\w'’-]+ ){0,3}?[\w'’-]+)(?:[.;,]| (?:to|if|when|and) ))"
)
_SUBJECT = re.compile(r"^((?:[\w'’-]+ ){1,3}[\w'’-]+) (?:may|can|must|is|are)\b")
_SHORT = 100
_PLAIN = 130
_LONG = 220


def has_detail(sentence: str) -> bool:
    """A number or a date in any language, or an English limit or condition."""
    return bool(_DETAIL.search(plain(sentence)))


def doubts(sentence: str) -> int:
    """How many signs there are that a question about it would be vague, or make no sense alone."""
    said = plain(sentence).lstrip("*+-• ")
    is_abstract = not (_CONCRETE.search(sentence) or has_detail(said)) and _is_english(said)
    is_a_fragment = said[-1:].isalnum() and _is_english(said)
    return sum(
        map(bool, (_LEANS_BACK.search(said), _VAGUE.search(said), is_abstract, is_a_fragment, len(said) > _LONG))
    )


def doubts_of_answer(sentence: str, title: str, answer: str) -> int:
    """The further signs that a small model, which is told the answer, would ask badly for it."""
    before, _, after = sentence.partition(answer)
    is_bare = not terms(f"{before} {after}") & terms(title.partition("(")[0]) and not names(f"{before}x{after}")
    is_adjective = " " not in answer and re.match(r" \w", after) and terms(after.split()[0])
    is_a_phrase = not has_detail(answer) and (answer not in names(sentence) or is_adjective)
    return sum(map(bool, (len(sentence) > _PLAIN, is_bare, is_a_phrase, others_listed(answer, sentence))))


def names(sentence: str) -> list[str]:
    """Runs of capitalised words. The word that opens a sentence is no name by itself."""
    found, opening = [], re.search(r"\w", sentence)
    for run in _NAME.finditer(sentence):
        first, _, rest = run[0].partition(" ")
        if opening and run.start() > opening.start():
            found.append(run[0])
        elif rest:
            found += [run[0]] if terms(first) and rest[0].isupper() else _NAME.findall(rest)
    return [re.sub(r"['’]s?$", "", one) for one in found]


def others_listed(answer: str, sentence: str) -> str:
    """What is left of a list of names, if the answer is only a part of one."""
    name = r"[A-Z][\w'’-]+(?: [A-Z][\w'’-]+){0,3}"
    for found in re.finditer(rf"(?<!\w){name}(?:, {name}){{0,12}},? and {name}", sentence):
        if terms(answer) and terms(answer) < terms(found[0]):
            return found[0].replace(answer.rstrip("."), "")
    return ""


def topics(sentence: str) -> dict[frozenset[str], str]:
    """The things that it speaks of, by their terms: names and noun phrases in English, and words in other languages."""
    if not _is_english(sentence):
        return {terms(word): word for word in words(sentence) if terms(word) and not seems_foreign(word)}
    return {terms(one): one for one in (*_NOUN_PHRASE.findall(sentence), *names(sentence)) if len(terms(one)) > 1}


def likely_answers(sentence: str, title: str, is_detail: bool) -> list[str]:
    """Values, or else names and phrases, that the title does not give away. The likeliest come first."""
    if is_detail:
        found = [one.text for one in find_values(sentence) if _is_an_amount(one)]
    else:
        found = sorted(names(sentence), key=len, reverse=True)
        found += _LAST_PHRASE.findall(sentence) if len(sentence) <= _SHORT else []
        found += [*_PHRASE.findall(sentence), *_SUBJECT.findall(sentence)] if len(sentence) <= 2 * _SHORT else []
    return [one for one in dict.fromkeys(found) if terms(one) and not terms(one) & terms(title)]


def _is_english(sentence: str) -> bool:
    letters = "".join(filter(str.isalpha, sentence))
    return 2 * sum(map(str.isascii, letters)) > len(letters) and not seems_foreign(sentence)


def _is_an_amount(value: Value) -> bool:
    """A bare small number is seldom worth a question."""
    if value.bound == "range" or value.is_label or value.is_part or value.kind in (IDENTIFIER, ORDINAL, ODDS):
        return False
    return value.kind != NUMBER or value.written >= 10
