"""Finds what each sentence of a response cites, and the contexts that its marks point at."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from localeval.text.answer import SetAside, find_answer, without
from localeval.text.citations import takes_a_value
from localeval.text.markup import markup_in
from localeval.text.sentences import sentence_spans

_MARK = "citation mark"
_BRACKETS = re.compile(r" ?[\[【]{1,2}([^\[\]【】\n]{1,200})[\]】]{1,2}(?:\((?:https?://|#)[^\s()]{1,500}\))?")
_LIKE_AN_ID = re.compile(r"\d{1,3}|[^\W\d][\w.:#/-]{0,60}\d[\w.:#/-]{0,60}|(?=\d+[a-f])[\da-f-]{8,64}")
_NUMBERED = re.compile(
    r"(?:doc(?:ument)?|source|passage|ref|context|chunk|cite|citation|quelle|fuente|[sd])?s?[ _:#-]{0,2}(\d{1,4})",
    re.IGNORECASE,
)
_RANGE = re.compile(r"(\d{1,3}) ?[–-] ?(\d{1,3})")
_PLACE = re.compile(r"(?:pages?|pp?\.|section|§) ?\d.*", re.IGNORECASE)
_OWN_LABEL = re.compile(r"\s*\[([^\[\]\n]{1,100})\]")
_SUPERSCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹", "0123456789")
_WHOLE_SENTENCE = 2000  # Tokens. A sentence that was halved would leave its first half with no mark.


@dataclass(frozen=True)
class Cited:
    text: str
    marks: dict[str, int | None]  # The index of the context that each points at, if any.


def cited_sentences(
    response: str, set_aside: Sequence[SetAside], contexts: Sequence[str], ids: Sequence[str] | None
) -> list[Cited]:
    """A mark belongs to the sentence that it stands in or follows on its line, or else to the next one."""
    named = {name.casefold(): index for index, name in reversed([*enumerate((ids or ())[: len(contexts)])])}
    labelled = [_OWN_LABEL.match(text) for text in contexts]
    own = {found[1].casefold(): index for index, found in enumerate(labelled) if found} if all(labelled) else {}
    marks = list(_marks(response, set_aside, own | named))
    hidden = [*set_aside, *(part for part, _ in marks)]
    text = without(response, hidden, "\0")
    blanked = text.replace("\0", " ")
    spans = [span for span in sentence_spans(blanked, True, _WHOLE_SENTENCE) if re.search(r"\w", text[slice(*span)])]
    starts = [start for start, _ in spans]
    labels: list[list[str]] = [[] for _ in spans]
    for part, found in marks if spans else ():
        index = bisect_right(starts, part.start) - 1
        opens_a_line = index < 0 or "\n" in response[spans[index][1] : part.start]
        if opens_a_line and index + 1 < len(spans) and "\n" not in response[part.end : starts[index + 1]]:
            index += 1
        labels[max(index, 0)] += found
    target = _targets({label for found in labels for label in found}, len(contexts), named, own)
    return [
        Cited(text[start:end].replace("\0", ""), {label: target[label] for label in found})
        for (start, end), found in zip(spans, labels, strict=True)
    ]


def _marks(response: str, set_aside: Sequence[SetAside], known: dict[str, int]) -> Iterator[tuple[SetAside, list[str]]]:
    """Those that `find_answer` knows, and also any that names a context or stands where only a mark would."""
    plain = [part for part in find_answer(response).set_aside if part.reason == _MARK]
    others = [part for part in set_aside if part.reason != _MARK]
    code = [SetAside(*part) for part in markup_in(response).literal]
    rest = without(without(response, code, "`"), [*plain, *others], " ")
    visible = without(response, others, " ")
    for part in plain:
        mark = visible[part.start : part.end]
        inner = [found[1] for found in _BRACKETS.finditer(mark)] or [re.sub(r"</?sup>|[()]", "", mark)]
        if labels := [label for text in inner for label in _labels(text.translate(_SUPERSCRIPTS), known)]:
            yield part, labels
    ends = {part.end for part in plain}
    for found in _BRACKETS.finditer(rest):
        labels, before = _labels(found[1], known), rest[max(found.start() - 12, 0) : found.start()]
        is_named = any(label.casefold() in known and not re.fullmatch(r"\d{1,3}", label) for label in labels)
        is_next = found.start() in ends  # What follows a mark is one too, whatever it names.
        is_apart = found[0][0] == " " or not before[-1:].isalnum() or rest[found.end() : found.end() + 1] in ("", ".")
        fits = is_apart and all(map(_LIKE_AN_ID.fullmatch, labels)) and not takes_a_value(before)
        if labels and (is_named or fits or (is_next and " " not in found[1].strip())):
            ends.add(found.end())
            yield SetAside(found.start(), found.end(), _MARK), labels


def _labels(inner: str, known: dict[str, int]) -> list[str]:
    if inner.strip().casefold() in known:
        return [inner.strip()]
    labels: list[str] = []
    for part in re.split(r"[,;]| and ", inner.partition("†")[0]):
        label = re.sub(r"(?i)^(?:sources?|cite|ref): *", "", part.strip(" ^"))
        if (span := _RANGE.fullmatch(label)) and label not in known and int(span[1]) < int(span[2]):
            labels += map(str, range(int(span[1]), int(span[2]) + 1))
        elif label and label != "cite_start" and not _PLACE.fullmatch(label):
            labels.append(label)
    return labels


def _targets(labels: set[str], count: int, named: dict[str, int], own: dict[str, int]) -> dict[str, int | None]:
    """Bare numbers count from 1, unless the contexts carry labels, or the numbers make sense only as ids."""
    numbers = [label for label in labels if label.isdecimal()]
    are_ids = any(number in named and not 1 <= int(number) <= count for number in numbers)

    def target(label: str) -> int | None:
        key, numbered = label.casefold(), _NUMBERED.fullmatch(label)
        if key in own or (own and label.isdecimal() and all(map(str.isdecimal, own))):
            return own.get(key)
        if label.isdecimal() and not are_ids:
            return int(label) - 1 if 1 <= int(label) <= count else None
        # Where the ids look like "doc-7", "doc-2" is one that was not retrieved, and not the second context.
        if key in named or not numbered or any(map(_NUMBERED.fullmatch, named | own)):
            return named.get(key)
        return int(numbered[1]) - 1 if 1 <= int(numbered[1]) <= count else None

    return {label: target(label) for label in labels}
