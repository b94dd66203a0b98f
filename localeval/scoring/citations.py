"""Whether a response's citation marks point at contexts that support it, by ALCE's definitions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

from localeval.core.requests import MAX_EVIDENCE, RULE, Steps, Verdict, Verify
from localeval.core.row import Row
from localeval.core.score import Score
from localeval.scoring.checks import checking_values
from localeval.scoring.definition import metric
from localeval.scoring.follow_ups import with_history
from localeval.scoring.reading import read_answer
from localeval.scoring.steps import NO_CLAIMS, UNIT, listed, side_by_side, strength
from localeval.text.answer import find_answer
from localeval.text.cited import cited_sentences
from localeval.text.claims import Read
from localeval.text.filler import KIND_TEMPLATE
from localeval.text.statements import says_nothing, split_by_rules

_DECLARED: dict[str, Any] = {
    "version": 1,
    "needs": ("response", "retrieved_contexts"),
    "uses": ["judge"],
    "templates": [KIND_TEMPLATE],
    "bounds": UNIT,
}


@dataclass(frozen=True)
class _Sentence:
    row: Row
    text: str
    marks: dict[str, int | None]

    @property
    def cited(self) -> list[int]:
        return sorted({index for index in self.marks.values() if index is not None})

    @property
    def stray(self) -> list[str]:
        return [label for label, index in self.marks.items() if index is None]

    def verdict(self, cited: Sequence[int]) -> Steps[Verdict]:
        """Whether these contexts together support all of it."""
        contexts = self.row.retrieved_contexts or ()
        clauses = split_by_rules(Read(self.text)) or [self.text]
        asked = Verify(clauses, [contexts[index] for index in cited], self.row.user_input, max_evidence=MAX_EVIDENCE)
        [verdicts] = yield [asked]
        weakest: Verdict = min(verdicts, key=strength)
        return replace(weakest, statement=self.text)

    def by_rule(self) -> Verdict:
        reason = f"[{self.stray[0]}] points at no context" if self.stray else "it cites nothing"
        return Verdict(self.text, "not_stated", 0.0, RULE, reason)


@metric(**_DECLARED)
def citation_recall(row: Row) -> Steps[Score]:
    """The share of the response's sentences that the contexts which they cite support together."""

    def judged(sentence: _Sentence) -> Steps[dict[str, Any]]:
        is_cited = sentence.cited and not sentence.stray
        verdict = (yield from sentence.verdict(sentence.cited)) if is_cited else sentence.by_rule()
        return listed("response", [verdict])[0] | {"marks": sentence.marks}

    if not (sentences := (yield from _sentences(row))):
        return Score.skipped(NO_CLAIMS)
    statements = yield from checking_values(side_by_side(map(judged, sentences)), sentences[0].row, row.user_input)
    return Score(fmean(one["verdict"] == "supported" for one in statements), statements=statements)


@metric(**_DECLARED)
def citation_precision(row: Row) -> Steps[Score]:
    """The share of the citations that support their sentence alone, or that the others need in order to."""

    def judged(sentence: _Sentence) -> Steps[dict[str, Any]]:
        cited = sentence.cited
        verdict = (yield from sentence.verdict(cited)) if cited else sentence.by_rule()
        needed = yield from side_by_side(_is_needed(sentence, index) for index in cited if verdict.supported)
        good = {index for index, is_needed in zip(cited, needed, strict=False) if is_needed}
        wrong = [label for label, index in sentence.marks.items() if index not in good]
        verdict = replace(verdict, reason=f"Wrong citations: {', '.join(wrong)}") if wrong else verdict
        return listed("response", [verdict])[0] | {"marks": sentence.marks, "wrong": wrong}

    if not (sentences := (yield from _sentences(row))):
        return Score.skipped(NO_CLAIMS)
    branches = side_by_side(judged(sentence) for sentence in sentences if sentence.marks)
    statements = yield from checking_values(branches, sentences[0].row, row.user_input)
    count, wrong = (sum(len(one[key]) for one in statements) for key in ("marks", "wrong"))
    if not count:
        return Score(0, citations=0, wrong=0, statements=[], explanation="The response cites nothing.")
    return Score((count - wrong) / count, citations=count, wrong=wrong, statements=statements)


def _is_needed(sentence: _Sentence, index: int) -> Steps[bool]:
    others = [other for other in sentence.cited if other != index]
    if not others or (yield from sentence.verdict([index])).supported:
        return True
    return not (yield from sentence.verdict(others)).supported


def _sentences(row: Row) -> Steps[list[_Sentence]]:
    """Courtesies, headings and lines that only lead into a list need no citation."""
    response, contexts = row.response or "", row.retrieved_contexts or ()
    answer = yield from read_answer(response, row.user_input, contexts, "all")
    if says_nothing(answer.text):
        return []
    asked = with_history(row)
    return [
        _Sentence(asked, text, one.marks)
        for one in cited_sentences(response, answer.set_aside, contexts, row.retrieved_context_ids)
        if one.marks or not (one.text.startswith("#") or one.text.rstrip("*_ ").endswith((":", "：", "?", "？")))
        if (text := " ".join(find_answer(one.text).text.split()))
    ]
