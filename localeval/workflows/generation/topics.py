"""Chooses the sentences to ask about. The choice depends on the seed, and never on how many rows are wanted."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import itemgetter

from localeval.data.documents import PASSAGE_CHARACTERS, Chunk
from localeval.text.askable import doubts, doubts_of_answer, has_detail, likely_answers, names, topics
from localeval.text.prose import factual_spans, plain
from localeval.text.words import terms
from localeval.workflows.generation.collection import Collection, seeded

_LONGEST_PLAIN = 240
_LAST_ROUND = 2  # A sentence with no doubt is used in round 0, with one in round 1, and with any from then on.
_MOST_UNLINKED = 500  # Passages in a row, so that a large collection is not searched from end to end.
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
    def titles(self) -> list[str]:
        return [plain(one) for one in _NUMBERING.sub("", self.chunk.title).split("\n")]

    @cached_property
    def shown(self) -> dict[str, str]:
        return {
            "subject": self.titles[0],
            "title": ": ".join(self.titles),
            "passage": plain(self.surroundings),
            "before": plain(self.before),
            "sentence": plain(self.sentence),
        }


@dataclass(frozen=True)
class Topic:
    kind: str
    foci: tuple[Focus, ...]
    answer: str | None = None  # A small model asks well only if it is told what for.
    link: str | None = None  # What the two sentences of a multi-hop question have in common.


class Topics:
    """Goes round the collection, with one sentence of each passage. A passage with only doubtful ones waits."""

    def __init__(self, collection: Collection, seed: int, with_answers: bool) -> None:
        self._collection, self._seed, self._with_answers = collection, seed, with_answers
        self._places: Counter[str] = Counter()  # Each kind has its own, since it passes over what another can use.
        self._drawn: set[int] = set()
        self._used: set[tuple[str, Focus, str | None]] = set()
        self._spent: set[tuple[str, int]] = set()

    def next(self, kind: str) -> Topic | None:
        """None if nothing more is found for this kind."""
        order, start = self._collection.order, self._places[kind]
        places = range(start, max(start, _LAST_ROUND * len(order)) + len(order))
        for place in places[:_MOST_UNLINKED] if kind == "multi_hop" else places:
            lap, number = min(place // len(order), _LAST_ROUND), order[place % len(order)]
            if (kind, number) in self._spent or (not lap and number in self._drawn):
                continue
            if topic := self._topic(kind, self._collection[number], lap):
                self._places[kind] = place + 1
                self._drawn.add(number)
                return topic
            if lap == _LAST_ROUND:
                self._spent.add((kind, number))
        return None

    def _topic(self, kind: str, chunk: Chunk, lap: int) -> Topic | None:
        use = "fact" if kind == "detail" else kind
        choices = [
            ((doubt, rank, seeded(self._seed, f"{use} {focus.sentence}")), focus, answer)
            for focus in (Focus(chunk, span) for span in factual_spans(chunk.text))
            if kind != "detail" or has_detail(focus.sentence)
            for rank, (doubt, answer) in enumerate(self._answers(focus, kind))
            if (use, focus, answer) not in self._used and (doubt <= lap or lap == _LAST_ROUND)
        ]
        for _, focus, answer in sorted(choices, key=itemgetter(0)):
            self._used.add((use, focus, answer))
            if kind != "multi_hop":
                return Topic(kind, (focus,), answer)
            if topic := self._with_second_hop(focus):
                self._used.add((use, topic.foci[1], None))
                return topic
        return None

    def _answers(self, focus: Focus, kind: str) -> Sequence[tuple[int, str | None]]:
        """Each with its number of doubts."""
        doubt = doubts(focus.sentence)
        if not self._with_answers:
            return [(doubt, None)]
        sentence, subject = plain(focus.sentence), focus.titles[0]
        if not sentence.endswith(".") or len(sentence) > _LONGEST_PLAIN:
            return []
        found = likely_answers(sentence, subject, kind == "detail")
        return [(doubt + doubts_of_answer(sentence, subject, one), one) for one in found]

    def _with_second_hop(self, first: Focus) -> Topic | None:
        """A clear sentence of another passage speaks of the same thing, which across documents must be a name."""
        own, said = terms(first.chunk.text), plain(first.sentence)
        spoken_of = topics(said)
        for chunk in self._collection.closest(" ".join(spoken_of.values()), 4):
            if len(own & terms(chunk.text)) > _MOST_SHARED * len(own):
                continue
            foci = [Focus(chunk, span) for span in factual_spans(chunk.text)]
            for focus in sorted(foci, key=lambda one: -len(terms(said) & terms(one.sentence))):
                other = plain(focus.sentence)
                is_the_same = len(terms(said) & terms(other)) > _MOST_SHARED * len(terms(said))
                if is_the_same or doubts(focus.sentence) or ("multi_hop", focus, None) in self._used:
                    continue
                # Any two sentences of a document share its subject, and nobody would ask about both at once.
                subject, shared = terms(first.titles[0]) & terms(focus.titles[0]), topics(other)
                for key, link in spoken_of.items():
                    is_near = chunk.file == first.chunk.file or (" " in link and link in names(said))
                    if key in shared and is_near and not key <= subject:
                        return Topic("multi_hop", (first, focus), link=link)
        return None
