"""Reads the options of a multiple-choice question, and which of them an answer picks."""

import re
from itertools import pairwise
from string import ascii_uppercase

from localeval.text.sentences import sentences
from localeval.text.words import words

_MARKER = re.compile(r"(?<!\S)(?:\(([A-Ja-j])\)|([A-Ja-j])\)|([A-J])[.:])\s+")
_LETTER = r"(?<![\w'’-])\(?[A-J]\)?(?![\w'’-])"
_LETTERS = rf"{_LETTER}(?:(?:,? (?:or|and)|,|/) ?(?:option )?{_LETTER})*"
_CUE = re.compile(
    r"(?i:(?P<explicit>\b(?:answer(?: is| would be| must be)?|(?:choice|option|letter) is|choose|pick|go with)"
    r"|\bit(?:'s| is) (?:actually|really)|\\boxed(?:\{\\\w+)?)|\b(?:choice|option|letter|it(?:'s| is)))"
    rf"[\s:*_{{]{{1,6}}(?:(?i:either|option|actually) )?\**(?P<named>{_LETTERS})"
    rf"|^\W{{0,4}}?(?P<first>{_LETTERS})(?=\W*$|[.:,*]|(?<=\)) | is | - )"
)
_COMMENT = re.compile(r",? (?:which|because|since|than|whereas|unlike) ")
_RULED_OUT = re.compile(
    r"\b(?:not|wrong|incorrect|false|tempting|ruled? out|eliminated?|excluded?|cannot|neither|at first"
    r"|(?:people|many|some) (?:think|say|believe))\b|n't\b",
    re.IGNORECASE,
)
_IS_ARTICLE = re.compile(r" (?!is\b|or\b|and\b|because\b|since\b|as\b)[a-z]")
_CLAUSE = re.compile(r"; |,? but |, (?=not |so )")


def options_in(question: str | None) -> dict[str, str]:
    """Each option's text by its letter, or nothing unless the question lists at least A and B in order."""
    markers: list[re.Match[str]] = []
    for marker in _MARKER.finditer(question or ""):
        letter = (marker[1] or marker[2] or marker[3]).upper()
        # In "plan A: cheap", the letter is part of a name.
        in_a_name = marker[3] and re.search(r"\w $", marker.string[max(marker.start() - 2, 0) : marker.start()])
        if letter == "A" and len(markers) < 2 and not in_a_name:
            markers = [marker]
        elif markers and letter == ascii_uppercase[len(markers)]:
            markers.append(marker)
    if question is None or len(markers) < 2:
        return {}
    ends = [later.start() for _, later in pairwise(markers)] + [len(question)]
    texts = [question[one.end() : end].partition("\n")[0].strip(" ,;") for one, end in zip(markers, ends, strict=True)]
    return dict(zip(ascii_uppercase, texts, strict=False)) if all(texts) else {}


def letters_picked(answer: str, options: dict[str, str]) -> list[str]:
    """The letters of the last explicit choice, or else of the only one. An option that is ruled out is no choice."""
    if bare := re.fullmatch(r"\W*([A-Ja-j])\W*", answer):
        return [letter for letter in bare[1].upper() if not options or letter in options]
    explicit: list[str] = []
    mentioned: list[list[str]] = []
    for sentence in sentences(answer):
        for clause in _CLAUSE.split(sentence):
            for cue in _CUE.finditer(clause):
                letters = re.findall(r"\b[A-J]\b", cue["named"] or cue["first"])
                is_article = letters in (["A"], ["I"]) and _IS_ARTICLE.match(clause, cue.end())
                said = re.split(r" because | since | as ", clause)[0]
                for text in (options.get(letter, "") for letter in letters):
                    said = said.replace(text, "")  # An option's own "not" rules nothing out.
                if not is_article and not _RULED_OUT.search(said) and (not options or {*letters} <= options.keys()):
                    mentioned.append(list(dict.fromkeys(letters)))
                    explicit = mentioned[-1] if cue["explicit"] else explicit
    opening = _CUE.match(answer.strip())
    leads = opening and opening["first"] and not answer.lstrip().startswith(("-", "* ")) and len(mentioned) < 3
    is_clear = mentioned and (leads or all(one == mentioned[0] for one in mentioned))
    return explicit or (mentioned[0] if is_clear else [])


def letters_named(answer: str, options: dict[str, str]) -> list[str]:
    """The options whose text the answer gives, without those that it rules out or that are part of a longer one."""
    plain = {letter: f" {' '.join(_content_words(text))} " for letter, text in options.items()}
    named: dict[str, None] = {}
    for clause in (clause for sentence in sentences(answer) for clause in _CLAUSE.split(sentence)):
        said = f" {' '.join(_content_words(_COMMENT.split(clause)[0]))} "
        for letter in sorted(plain, key=lambda letter: -len(plain[letter])):
            if plain[letter].strip() and plain[letter] in said:
                said = said.replace(plain[letter], " ")
                if not _RULED_OUT.search(clause) or _RULED_OUT.search(options[letter]):
                    named[letter] = None
    return list(named)


def letter_with_text(answer: str, options: dict[str, str]) -> list[str]:
    """The option whose text is all that the answer says."""
    return [letter for letter, text in options.items() if _content_words(text) == _content_words(answer) != []][:1]


def _content_words(text: str) -> list[str]:
    return [word for word in words(text) if word not in ("a", "an", "the")]
