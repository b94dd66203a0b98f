"""Decides which kinds to try next, and keeps the drafts that pass, in one order however they were batched."""

from collections import Counter
from collections.abc import Iterator, Sequence

from localeval.text.questions import Asked
from localeval.workflows.generation.drafts import Draft
from localeval.workflows.generation.topics import Topic, Topics

SHARES = {"fact": 4, "detail": 3, "multi_hop": 1.5, "unanswerable": 1.5}

_PATIENCE = 40  # Rejects in a row, after which a kind is given up.
_ROUND = (8, 256)


class Selection:
    def __init__(self, topics: Topics, kinds: Sequence[str]) -> None:
        self.kept: list[Draft] = []
        self.rejected: Counter[str] = Counter()
        self.ended: dict[str, str] = {}  # Why a kind is no longer tried.
        self._topics, self._kinds, self._asked = topics, kinds, Asked()
        self._tried: Counter[str] = Counter()
        self._passed: Counter[str] = Counter()
        self._streak: Counter[str] = Counter()

    def batches(self, count: int) -> Iterator[list[Topic]]:
        """Never more topics than rows are missing. The caller records each batch before it takes the next.

        A round is planned from the rounds before it alone, so a larger count goes the same way and then further.
        """
        while len(self.kept) < count and (planned := self._round()):
            while planned and (missing := count - len(self.kept)):
                yield planned[:missing]
                planned = planned[missing:]

    def record(self, topic: Topic, outcome: Draft | str) -> None:
        """`outcome` is a draft that passed its checks, or the cause for which it did not."""
        if isinstance(outcome, Draft) and not self._asked.add_if_new(outcome.question, outcome.answer):
            outcome = "near_copy"
        self._tried[topic.kind] += 1
        if isinstance(outcome, Draft):
            self.kept.append(outcome)
            self._passed[topic.kind] += 1
            self._streak[topic.kind] = 0
        else:
            self.rejected[outcome] += 1
            self._streak[topic.kind] += 1

    def _round(self) -> list[Topic]:
        for kind in self._kinds:
            if self._streak[kind] >= _PATIENCE:
                self.ended.setdefault(kind, f"{_PATIENCE} in a row were rejected")
        size = min(max(self._tried.total() // 2, _ROUND[0]), _ROUND[1])
        expected = {kind: float(self._passed[kind]) for kind in self._kinds if kind not in self.ended}
        planned: list[Topic] = []
        while expected and len(planned) < size:
            kind = min(expected, key=lambda one: (expected[one] + 0.01) / SHARES[one])
            if topic := self._topics.next(kind):
                planned.append(topic)
                expected[kind] += (self._passed[kind] + 1) / (self._tried[kind] + 1)
            else:
                self.ended[kind] = "nothing more to ask about was found"
            # A kind that seldom passes must not take up a whole round.
            if not topic or (len(expected) > 1 and 3 * sum(one.kind == kind for one in planned) > size * 1.2):
                del expected[kind]
        return planned
