"""Splits text into statements by rules."""

import re
from collections.abc import Iterator

from localeval.text.claims import claim_in, is_refusal
from localeval.text.markdown import read_lines
from localeval.text.sentences import sentences
from localeval.text.words import words

_CLAUSE_BREAK = re.compile(
    r"; (?:and |but |however, )?|, (?:and|but|while|whereas) (?=(?:he|she|it|they|you|we|there) )|；", re.IGNORECASE
)
_ANNOUNCEMENT = re.compile(r"\b(?:here (?:is|are)|here's|the following|as follows|these steps|below)\b", re.IGNORECASE)
_SHORT_WORDS = 6
_LONGEST_LEAD_IN = 14
_SHORTEST_CLAUSE = 4


def split_by_rules(text: str) -> list[str]:
    """Sentences, independent clauses, list items and table rows, without those that claim nothing.

    Only a blank text and a pure refusal have no statements.
    """
    if is_refusal(text):
        return []
    return list(dict.fromkeys(_statements(text))) or sentences(text)


def is_fragment(statement: str) -> bool:
    """Whether a statement is so short, like "Paris" or "yes", that it needs its question."""
    return len(words(statement)) <= _SHORT_WORDS


def _statements(text: str) -> Iterator[str]:
    lines = read_lines(text)
    lead_in = ""
    for position, line in enumerate(lines):
        following = lines[position + 1].kind if position + 1 < len(lines) else None
        parts = sentences(line.text)
        if line.kind == "verbatim":
            yield from parts
            continue
        if line.kind == "heading" and following:
            lead_in = ""
            continue
        claims = [claim for part in parts if not part.endswith(("?", "？")) and (claim := claim_in(part))]
        if following and claims and claims[-1].endswith((":", "：")):
            last = claims.pop()
            lead_in = ""
            if following == "item" and len(words(last)) <= _LONGEST_LEAD_IN and not _ANNOUNCEMENT.search(last):
                lead_in = last
            elif not is_fragment(last) and not _ANNOUNCEMENT.search(last):
                claims.append(last[:-1])
        elif line.kind != "item":
            lead_in = ""
        elif lead_in and claims:
            claims[0] = f"{lead_in} {claims[0]}"
        for claim in claims:
            yield from _clauses(claim)


def _clauses(sentence: str) -> list[str]:
    clauses = [clause.strip() for clause in _CLAUSE_BREAK.split(sentence)]
    whole = all(len(words(clause)) >= _SHORTEST_CLAUSE and clause.count("(") == clause.count(")") for clause in clauses)
    return clauses if whole else [sentence]
