"""Finds the answer in a response: what is left without reasoning, citations and what it withdraws."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from localeval.text.citations import citation_marks_in, sources_in
from localeval.text.json_answers import beside_the_answer, read_json
from localeval.text.markup import as_plain_text, markup_in
from localeval.text.reasoning import reasoning_in, template_tokens_in
from localeval.text.retractions import withdrawn_in


@dataclass(frozen=True)
class SetAside:
    """`response[start:end]` is not part of the answer."""

    start: int
    end: int
    reason: str


@dataclass(frozen=True)
class Answer:
    text: str
    set_aside: tuple[SetAside, ...] = ()
    unsorted: str | None = None  # Why the judge could not tell its filler from its claims.


def find_answer(response: str, filler: Sequence[SetAside] = ()) -> Answer:
    """Prose and simple lists with nothing to set aside are returned as they are. `filler` is set aside too."""
    markup = markup_in(response)
    found = _parts(reasoning_in(response, without(response, _parts(markup.literal), "`")))
    rest = without(response, found, " ")  # Blanks keep the offsets of the original.
    markup = markup_in(rest) if found else markup
    masked = without(rest, _parts(markup.literal), "`")
    parts = _parts([*markup.hidden, *beside_the_answer(rest)])
    for find in (template_tokens_in, sources_in, citation_marks_in, withdrawn_in):
        found += parts
        rest, masked = without(rest, parts, " "), without(masked, parts, " ")
        parts = _parts(find(rest, masked))
    found = _apart([*found, *parts, *filler])
    text = without(response, found).strip() if found else response
    return Answer(as_plain_text(read_json(text) or text, response), tuple(found))


def _parts(found: Iterable[tuple[int, int, str]]) -> list[SetAside]:
    return [SetAside(*part) for part in found]


def _apart(parts: list[SetAside]) -> list[SetAside]:
    """In order, and without overlaps."""
    found: list[SetAside] = []
    for part in sorted(parts, key=lambda part: (part.start, -part.end)):
        start = max(part.start, found[-1].end if found else 0)
        if start < part.end:
            found.append(SetAside(start, part.end, part.reason))
    return found


def without(text: str, parts: list[SetAside], blank: str = "") -> str:
    kept, position = [], 0
    for part in _apart(parts):
        kept += [text[position : part.start], blank * (part.end - part.start)]
        position = part.end
    return "".join([*kept, text[position:]])
