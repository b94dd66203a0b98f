"""Chooses the sentences to ask about. The choice depends on the seed, and never on how many rows are wanted."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from operator import itemgetter

from localeval.data.documents import PASSAGE_CHARACTERS, Chunk
from localeval.text.prose import doubts, factual_spans, has_detail, leans_back, likely_answers, names, plain
from localeval.text.words import terms
from localeval.workflows.generation.collection import Collection, seeded

_LONGEST_PLAIN = 240
_NUMBERING = re.compile(r"^[\d.]+\. ", re.MULTILINE)
_MOST_SHARED = 0.6  # Of a passage's terms. Another that has more says the same, and is no second hop.


@dataclass(frozen=True)
class Focus:
    """One sentence of a passage."""

    chunk: Chunk
    span: tuple[int, int]

    @property
    def sentence(self) -> str:
        return self.chunk.text[slice(*self.span)]

    @property
    def surroundings(self) -> str:
        """All of the passage, unless it is a long one of the user's own."""
        text, (start, end) = self.chunk.text, self.span
        if len(text) <= PASSAGE_CHARACTERS:
            return text
        room = max(PASSAGE_CHARACTERS - (end - start), 0) // 2
        near = [span for span in factual_spans(text) if start - room <= span[0] and span[1] <= end + room]
        return text[near[0][0] : near[-1][1]]

    @property
    def before(self) -> str:
        """What the sentence may lean on. With more than that, a small model asks about something else."""
        start = self.span[0]
        if self.sentence.startswith("|"):
            return self.surroundings.partition(self.sentence)[0]
        earlier = [span for span in factual_spans(self.chunk.text) if span[1] <= start]
        return self.chunk.text[slice(*earlier[-1])] if earlier else ""

    @property
    def shown(self) -> dict[str, str]:
        titles = [plain(one) for one in _NUMBERING.sub("", self.chunk.title).split("\n")]
        return {
            "subject": titles[0],
            "title": ": ".join(titles),
            "passage": plain(self.surroundings),
            "before": plain(self.before),
            "sentence": plain(self.sentence),
        }


@dataclass(frozen=True)
class Topic:
    kind: str
    foci: tuple[Focus, ...]
    answer: str | None = None  # A small model asks well only if it is told what for.


class Topics:
    """Goes round the collection, with one sentence of each passage. A passage with no clear one waits a round."""

    def __init__(self, collection: Collection, seed: int, with_answers: bool) -> None:
        self._collection, self._seed, self._with_answers = collection, seed, with_answers
        self._place = 0
        self._used: set[tuple[str, int, int, str | None]] = set()
        self._spent: set[tuple[str, int]] = set()
        self._passed_over: set[tuple[str, int]] = set()

    def next(self, kind: str) -> Topic | None:
        """None if no passage has anything left for this kind."""
        order = self._collection.order
        for step in range(2 * len(order)):
            number = order[(self._place + step) % len(order)]
            if (kind, number) in self._spent:
                continue
            may_wait = (kind, number) not in self._passed_over and not self._with_answers
            if topic := self._topic(kind, number, may_wait):
                self._place += step + 1
                return topic
            (self._passed_over if may_wait else self._spent).add((kind, number))
        return None

    def _topic(self, kind: str, number: int, only_clear: bool) -> Topic | None:
        chunk, use = self._collection[number], "fact" if kind == "detail" else kind
        choices = [
            ((rank, self._doubts(focus), seeded(self._seed, f"{use} {focus.sentence}")), focus, answer)
            for focus in (Focus(chunk, span) for span in factual_spans(chunk.text))
            if (kind != "detail" or has_detail(focus.sentence)) and not (only_clear and self._doubts(focus))
            for rank, answer in enumerate(self._answers(focus, kind))
            if (use, number, focus.span[0], answer) not in self._used
        ]
        for _, focus, answer in sorted(choices, key=itemgetter(0)):
            self._used.add((use, number, focus.span[0], answer))
            if kind != "multi_hop":
                return Topic(kind, (focus,), answer)
            if second := self._second_hop(focus):
                return Topic(kind, (focus, second))
        return None

    def _doubts(self, focus: Focus) -> int:
        return 0 if self._with_answers else doubts(focus.sentence)  # `_answers` has its own test of a sentence.

    def _answers(self, focus: Focus, kind: str) -> Sequence[str | None]:
        if not self._with_answers:
            return [None]
        sentence = plain(focus.sentence)
        is_plain = sentence.endswith(".") and not leans_back(sentence) and len(sentence) <= _LONGEST_PLAIN
        return likely_answers(sentence, focus.shown["subject"], kind == "detail") if is_plain else []

    def _second_hop(self, first: Focus) -> Focus | None:
        """A clear sentence of a close passage that speaks of the same thing: it shares a name, or else the document."""
        own, said = terms(first.chunk.text), plain(first.sentence)
        for chunk in self._collection.closest(said, 4):
            if len(own & terms(chunk.text)) > _MOST_SHARED * len(own):
                continue
            foci = [Focus(chunk, span) for span in factual_spans(chunk.text)]
            for focus in sorted(foci, key=lambda one: -len(terms(said) & terms(one.sentence))):
                other = plain(focus.sentence)
                is_linked = chunk.file == first.chunk.file or any(" " in one for one in names(said) & names(other))
                if (
                    is_linked
                    and not doubts(focus.sentence)
                    and 0 < len(terms(said) & terms(other)) <= _MOST_SHARED * len(terms(said))
                ):
                    return focus
        return None
