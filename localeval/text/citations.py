"""Finds citation marks and lists of sources. What may be a claim is neither."""

import re
from collections.abc import Iterator

from localeval.text.words import UNSPACED, terms

_SOURCE = (
    r"sources?|references?|citations?|quellen?|fuentes?|fontes?|fonti|références?|referencias|referências|riferimenti"
    r"|bron(?:nen)?|källor|źródł[oa]|источники?|来源|资料来源|参考(?:资料|文献|来源|資料)?|出典|출처"
)
_HEADING = re.compile(
    rf"[^\w\[]{{0,8}}_{{0,2}}(?:(?:cited|relevant|verwendete) )?"
    rf"(?:{_SOURCE}|bibliography|works cited|footnotes|learn more|further reading|(?:source )?documents(?= [uc]))"
    r"(?:\(s\))?(?: (?:used|consulted|cited|documents?|consultadas|utilisées|(?:and|&) references))?"
    r"[*_ ]{0,4}(?:$|[:：][*_ ]{0,4})",
    re.IGNORECASE,
)
_FILE = r"(?<![\w.-])[\w.-]{1,100}\.(?:pdf|docx?|md|txt|html?|xlsx?|pptx?|csv|json|com|org|net|gov|edu)\b"
_PLACE = (
    r"(?:\b(?:pages?|pp?\.|chapter|section|article|clause|passage|context|chunk|doc(?:ument)?|seite|s\.|kapitel"
    r"|abschnitt|p[áa]gina|p[áa]g\.|cap[íi]tulo|sección|chapitre|стр\.)|§)[ _#-]?\d[\d.–-]{0,12}|第\d+[页章条]"
)
_LINK = r"\[[^\[\]\n]{1,200}\]\([^\s()]{1,500}\)"
_ADDRESS = re.compile(rf"{_LINK}|https?://\S+|{_FILE}|{_PLACE}|^\W{{0,4}}\[\^?\w{{1,12}}\]", re.IGNORECASE)
_KIND_OF_SOURCE = re.compile(
    r"\b(?:handbook|manual|guide(?:lines?)?|policy|report|survey|faq|wiki(?:pedia)?|documentation|docs|website|leaflet"
    r"|datasheet|knowledge base|help cent(?:er|re)|terms|edition|\w{0,30}(?:handbuch|richtlinie|bericht)|guía|manuel"
    r"|informe|rapport|règlement|section|chapter|page|accessed|retrieved|updated|version|authority|agency|ministry"
    r"|institute|organi[sz]ation|journal)\b|《|\((?:19|20)\d\d\)$",
    re.IGNORECASE,
)
_AUTHOR_AND_YEAR = re.compile(r"[\W\d]{0,8}[A-Z][\w'-]+(?:, [A-Z]\.| et al\.)[^()]{0,80}\((?:19|20)\d\d\)\.")
_STATES_SOMETHING = re.compile(
    r"\b(?:is|are|was|were|says?|states?|has|have|gets?|must|may|can|will|ist|sind|es|son|est|sont)\b|\b(?:[Yy]ou|[Ww]e)\b"
    r"|[$€£%。]|\d ?(?:[mk]?g|ml|km|days?|hours?|weeks?|months?|years?|euros?|dollars?)\b"
)
_DESCRIPTION = re.compile(r"(?:[:;(]|\s[-–—]\s|\. )(.*)")
_FOOTNOTE = re.compile(r"\[\^\w{1,20}\^?\]: ?|\[\d{1,3}\]:? ")
_RULE = re.compile(r"[-=_*]{3,}")
_LONGEST_ENTRY = 600

_NUMBER = r"[1-9]\d?"
_NAMED = (
    r"(?:(?:doc(?:ument)?|source|passage|ref|context|chunk|cite|citation|id|web|quelle|fuente|dokument|documento)s?"
    r"[ _:#-]{0,2}\d{1,4}|[SD]\d\d?(?!\] \w)|\^\w{1,20}\^?)"
)
_ONE = rf"(?:{_NAMED}|{_NUMBER})"
_SEVERAL = rf"{_ONE}(?:(?:[,;–-] ?| and ){_ONE}){{0,9}}"
_TARGET = r"\((?:https?://|#)[^\s()]{1,500}\)"
_MARK = re.compile(
    rf"(?:(?<=\d\]),)? ?(?:(?P<bare>\[{_NUMBER}(?:[,;–-] ?{_NUMBER}){{0,9}}\](?!\())|\[\[{_ONE}\]\](?:{_TARGET}|(?!\())"
    rf"|\[{_SEVERAL}\](?:{_TARGET}|(?!\())|\((?=doc|source|context|chunk|quelle|fuente){_SEVERAL}\)"
    rf"|\(see \[{_SEVERAL}\]\)|\[{_ONE}, ?(?:{_PLACE})\]"
    rf"|\(\[(?:{_SOURCE}|{_FILE})\]{_TARGET}\)|\[(?:{_SOURCE})\]{_TARGET}"
    rf"|[(\[（](?:(?:{_SOURCE}) ?[:：] ?(?P<entry>(?:{_LINK}|[^()\[\]（）\n]){{1,120}}+)"
    rf"|{_FILE}(?:,? (?:{_PLACE})|(?=\])))[)\]）](?!\()"
    rf"|(?<=[.!?] )[*_]?(?:{_SOURCE}): (?:{_FILE}|{_LINK})(?:,? (?:{_PLACE}))?[.*_]{{0,2}}(?![^\n])"
    rf"|【(?:[^】\n]{{0,40}}†[^】\n]{{0,80}}|{_SEVERAL})】|<sup>\[{_SEVERAL}\]</sup>"
    rf"|(?<=[^\W\d]{{3}}[.,])(?:<sup>{_SEVERAL}</sup>|[¹²³⁴-⁹]+(?!\w)|\[0\])|\[cite_start\]"
    r"|:contentReference\[oaicite:\d+\]\{index=\d+\}|\ue200?(?:file)?cite(?:\ue202?turn\d+[a-z]+\d+)+\ue201?)",
    re.IGNORECASE,
)
_TAKES_A_VALUE = re.compile(
    r"(?:[=:(\[]|\b(?:is|are|was|be|gives?|prints?|outputs?|yields?|of|to|in|and|or"
    r"|(?<!\ba )(?<!\bthe )(?<!\byour )(?<!\btax )returns?|list|array|shape|range|interval|vector|values?|CI))[\s*]*$"
)


def sources_in(text: str, masked: str) -> Iterator[tuple[int, int, str]]:
    """Only lines that point to a source, since "Sources:" may also head an answer, or stand before a claim."""
    start = end = None
    has_answer = in_list = False
    for line in re.finditer(r"\S[^\n]*", text):
        may_start = has_answer and masked[line.start()] != "`"
        heading = _HEADING.match(line[0].rstrip()) if may_start else None
        footnote = _FOOTNOTE.match(line[0]) if may_start else None
        entry = line[0][heading.end() if heading else 0 :].rstrip()
        is_sentence = entry.endswith((".", "!")) and not _AUTHOR_AND_YEAR.match(entry)
        is_apart = end is not None and not heading and entry[0].isalpha() and text.count("\n", end, line.start()) > 1
        is_listed = heading or not (entry[0].isalpha() and (is_sentence or is_apart))
        # With no heading, "[1] Open the valve" may be a step.
        is_note = footnote and _names_a_source(entry[footnote.end() :])
        is_source = is_note or ((heading or in_list) and is_listed and _names_a_source(entry))
        if is_source and only_points(entry):
            start, end, in_list = line.start() if start is None else start, line.end(), in_list or bool(heading)
        elif (heading and not entry) or (may_start and _RULE.fullmatch(entry)):
            start, in_list = line.start() if start is None else start, in_list or bool(heading)
        else:
            if start is not None and end:
                yield start, end, "list of sources"
            if footnote and "^" in footnote[0]:
                yield line.start(), line.start() + footnote.end(), "citation mark"
            start, end, has_answer = None, None, True
            in_list = in_list and not entry[:1].isalpha() and not entry.startswith(("#", "**"))
    if start is not None and end:
        yield start, end, "list of sources"


def citation_marks_in(text: str, masked: str) -> Iterator[tuple[int, int, str]]:
    previous_end = -1
    for mark in _MARK.finditer(masked):
        before, after = text[max(mark.start() - 12, 0) : mark.start()], text[mark.end() : mark.end() + 1]
        is_attached = mark[0][0] != " " and before[-1:].isascii() and before[-1:].isalnum()
        is_index = is_attached and mark["bare"] and after not in ("", ".", ",", "[", "\n")
        is_index = is_index or (mark["bare"] and is_attached and re.search(r"\b[a-z]$", before))
        is_value = not before.rpartition("\n")[2].strip() or is_index or takes_a_value(before)
        if mark["entry"] and not only_points(mark["entry"]):
            continue
        if mark.start() == previous_end or not is_value or mark[0].lstrip().startswith(("[^", "【", "[cite")):
            is_next = mark[0][0] == " " and after.isalnum()  # The space still parts two words.
            yield mark.start() + is_next, mark.end(), "citation mark"
            previous_end = mark.end()


def takes_a_value(before: str) -> bool:
    """Whether brackets after these words would hold a value, as in "the result is [1, 2]"."""
    return bool(_TAKES_A_VALUE.search(before))


def only_points(entry: str) -> bool:
    """Whether an entry is at most a title and a place, and says nothing of what the source holds."""
    if len(entry) > _LONGEST_ENTRY:
        return False
    if _AUTHOR_AND_YEAR.match(entry):
        return True
    rest = _KIND_OF_SOURCE.sub("", _ADDRESS.sub("", entry)).lstrip("-*•+.:)0123456789 ")
    description = _DESCRIPTION.search(f" {_ADDRESS.sub('x', entry).lstrip('-*•+.)0123456789x ')}")
    is_wordy = _plain_words(rest) > (3 if _KIND_OF_SOURCE.search(_ADDRESS.sub("", entry)) else 1)
    is_wordy = is_wordy or bool(description and _plain_words(_KIND_OF_SOURCE.sub("", description[1])) > 1)
    return not is_wordy and not _STATES_SOMETHING.search(rest)


def _names_a_source(entry: str) -> bool:
    short = entry[:_LONGEST_ENTRY]
    return bool(_ADDRESS.search(short) or _KIND_OF_SOURCE.search(short) or _AUTHOR_AND_YEAR.match(short))


def _plain_words(text: str) -> int:
    """The words that are neither part of a title in capitals nor function words."""
    lower = [word for word in re.findall(r"[^\W\d_]{3,}", text) if word.islower() and terms(word)]
    return len(lower) + len(re.findall(f"[{UNSPACED}]", text)) // 6
