"""The requests that write a question, and those that check it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from localeval.core.requests import Ask, Steps, Template, Verify
from localeval.core.row import Row
from localeval.core.serialization import digest
from localeval.scoring.checks import checking_values
from localeval.scoring.steps import ask_about, side_by_side
from localeval.text.askable import has_detail, others_listed
from localeval.text.prose import factual_spans, plain
from localeval.text.questions import (
    gives_away,
    in_language_of,
    is_one_question,
    is_open_ended,
    is_specific,
    stands_alone,
    subject_of,
)
from localeval.text.statements import says_nothing
from localeval.text.values.find import find_values
from localeval.text.words import terms
from localeval.workflows.generation.collection import Collection
from localeval.workflows.generation.topics import Focus, Topic

CAUSES = {
    "not_a_question": "it is not one question with an answer",
    "other_language": "it is not in its document's language",
    "not_standalone": "it makes no sense without its passage",
    "off_topic": "it strays from the sentence that it was to ask about",
    "gives_answer_away": "it gives its answer away",
    "no_detail": "its answer is not the detail",
    "unsupported": "its passage does not support the answer",
    "not_answered": "the answer does not answer it",
    "single_hop": "one of its two passages is enough",
    "answerable": "the documents answer it",
    "near_copy": "it is a near copy of another",
    "judge_failed": "the judge gave no valid reply",
}
NO_ANSWER = "The documents do not say."

_REPLY_TOKENS = 160
_CLOSEST = 4
_HALVES = re.compile(r", (?:and|but|while|whereas) (?=\S+ \S+ \S)|; (?=\S)")


class _Question(BaseModel):
    question: str


class _Answered(_Question):
    answer: str


@dataclass(frozen=True)
class Draft:
    topic: Topic
    question: str
    answer: str | None  # None if it is meant to have none.

    def row(self) -> dict[str, Any]:
        foci = self.topic.foci if self.answer else ()
        return {
            "id": f"{self.topic.kind}-{digest(self.question)[:10]}",
            "user_input": self.question,
            "reference": self.answer or NO_ANSWER,
            "kind": self.topic.kind,
            "reference_contexts": [one.chunk.text for one in foci],
            "reference_context_ids": [one.chunk.id for one in foci],
            "sources": [{"file": one.chunk.file, "quote": self._quote(one)} for one in foci],
        }

    def _quote(self, focus: Focus) -> str:
        """The sentence that was asked about, unless another holds more of the answer."""
        said, asked, text = terms(self.answer or ""), terms(self.question), focus.surroundings
        quotes = [focus.sentence, *(text[start:end] for start, end in factual_spans(text))]
        if len(self.topic.foci) > 1:
            return focus.sentence
        return max(quotes, key=lambda one: (len(said & terms(one)), one == focus.sentence, len(asked & terms(one))))


def write(topic: Topic, style: str | None) -> Steps[Draft]:
    sources = [one.shown for one in topic.foci]
    values = {"kind": topic.kind, "sources": sources, "style": style, "answer": topic.answer, "link": topic.link}
    schema = _Question if topic.kind == "unanswerable" else _Answered
    [reply] = yield [Ask(Template("write_question", values), schema, _REPLY_TOKENS)]
    answer = plain(" ".join(reply.answer.split())) if schema is _Answered else None
    question = plain(" ".join(reply.question.split()))
    return Draft(topic, question[:1].upper() + question[1:] if topic.answer else question, answer)


def check(draft: Draft, collection: Collection) -> Steps[str | None]:
    """The first cause to reject it for, if there is one. The cheap checks come first."""
    question, answer, foci = draft.question, draft.answer, draft.topic.foci
    if cause := _by_rule(draft):
        return cause
    if answer is None:
        chunks = dict.fromkeys([foci[0].chunk, *collection.closest(question, _CLOSEST)])
        for chunk in chunks:
            asked = Template("answers_question", {"question": question})
            if (yield from ask_about(f"{plain(chunk.title)}\n{plain(chunk.text)}".strip(), asked)).label == "yes":
                return "answerable"
        return None
    if not (yield from _supports(foci, draft)):
        return "unsupported"
    if (yield from ask_about(answer, Template("relevance", {"question": question}))).label == "no":
        return "not_answered"
    alone = yield from side_by_side(_supports([one], draft) for one in foci if len(foci) > 1)
    return "single_hop" if any(alone) else None


def _by_rule(draft: Draft) -> str | None:
    question, answer, foci = draft.question, draft.answer, draft.topic.foci
    first = foci[0].shown
    if not is_one_question(question) or is_open_ended(question) or (answer is not None and says_nothing(answer)):
        return "not_a_question"
    if not in_language_of(question, first["passage"]):
        return "other_language"
    if not stands_alone(question, first["subject"]):
        return "not_standalone"
    if first["title"] != first["subject"] and first["title"] in question:
        return "not_standalone"
    if answer is None:  # With no answer to check, nothing else ties it to the documents.
        return "off_topic" if len(subject_of(question) & terms(f"{first['title']} {first['passage']}")) < 2 else None
    if len(foci) > 1 and not all(terms(f"{question} {answer}") & one for one in _own_terms(foci)):
        return "single_hop"
    if gives_away(question, answer):
        return "gives_answer_away"
    new = terms(answer) - terms(question)
    if len(foci) == 1 and len(new & terms(first["before"])) > len(new & terms(first["sentence"])):
        return "off_topic"  # The two sentences were mixed up, and a lenient checker finds every word in the passage.
    if (others := terms(others_listed(answer, first["sentence"]))) and not others & terms(question):
        return "not_answered"  # A system that named another of them, or all, would be failed.
    if meant := draft.topic.answer:  # The question was then answered afresh, from its passage.
        if 2 * len(terms(meant) & terms(answer)) <= len(terms(meant) | terms(answer)) - 2 or not terms(meant) & terms(
            answer
        ):
            return "not_answered"
        if len(subject_of(question) - terms(f"{first['title']} {first['sentence']}")) > 1:
            return "unsupported"
        if not is_specific(question, first["subject"], first["sentence"].replace(meant, "")):
            return "not_standalone"
    if draft.topic.kind == "detail" and not has_detail(answer) and not find_values(answer):
        is_condition = not find_values(first["sentence"]) and terms(answer) & terms(first["sentence"])
        return None if is_condition else "no_detail"
    return None


def _own_terms(foci: Sequence[Focus]) -> list[frozenset[str]]:
    """What each of two sentences says that the other does not."""
    first, second = (terms(one.shown["sentence"]) for one in foci)
    return [first - second, second - first]


def _supports(foci: Sequence[Focus], draft: Draft) -> Steps[bool]:
    question, answer = draft.question, draft.answer or ""
    # Given both halves of an answer at once, a small judge says yes to a passage that has one.
    parts = _HALVES.split(answer, maxsplit=1) if draft.topic.link else [answer]
    evidence = ["{title}\n{passage}".format(**one.shown).strip() for one in foci]
    new = terms(answer) - terms(question)
    if 2 * len(new & terms(" ".join(evidence))) < len(new):  # A judge may know the answer from elsewhere.
        return False

    def ask() -> Steps[bool]:
        [verdicts] = yield [Verify(parts, evidence, question, locate=True)]  # As against contexts.
        return all(verdict.supported for verdict in verdicts)

    return (yield from checking_values(ask(), Row(), question))
