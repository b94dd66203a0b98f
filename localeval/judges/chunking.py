"""Reads evidence of any length in chunks that fit a model. Every judge uses this."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from typing import TypeAlias, TypeVar

from localeval.core.errors import TooLong
from localeval.core.requests import Choice, Choose, Passage, Verdict, Verify
from localeval.inference.scheduling import gather
from localeval.text.evidence import Chunk, Evidence

Check: TypeAlias = Callable[[str, list[str]], Awaitable[Verdict]]
"""Gives the verdict on a statement from texts that are meant to fit the model."""

Answer = TypeVar("Answer")

_CLEAR_MATCH = 0.6
_CANDIDATES = 2
_MAX_PARALLEL_CHUNKS = 16
_FOCUS_FRACTION = 0.6


async def verify_in_chunks(
    request: Verify, check: Check, tokens: int, focus_tokens: int | None = None
) -> list[Verdict]:
    """One verdict per statement. A statement is unsupported once every chunk within the limit has been read."""
    evidence = Evidence(request.evidence)
    chunks = evidence.chunks(tokens)
    focus_tokens = int(tokens * _FOCUS_FRACTION) if focus_tokens is None else focus_tokens
    # Reading a short excerpt first is cheaper and more accurate, unless the whole text is hardly longer.
    long = len(chunks) > 1 or sum(map(evidence.size, chunks)) > 2 * focus_tokens

    async def verify(statement: str) -> Verdict:
        order: Sequence[Chunk] = chunks
        focus: Chunk = ()
        unread = 0
        if long:
            # The closest sentences come first, and together: the parts of one fact may lie pages apart.
            focus = evidence.closest(statement, focus_tokens) if focus_tokens else ()
            order = list(dict.fromkeys(filter(None, [focus, *evidence.ranked(statement, chunks)])))
        if request.max_evidence:  # The most relevant chunk is always read, so evidence that fits the window is whole.
            order, unread = evidence.within_limit(order, request.max_evidence, at_least=1 + bool(focus))
        read: list[Verdict] = []
        done = 0
        while done < len(order):
            batch = order[done : done + min(max(done, 1), _MAX_PARALLEL_CHUNKS)]
            done += len(batch)
            for found in await gather(_read(evidence, chunk, lambda texts: check(statement, texts)) for chunk in batch):
                for chunk, verdict in found:
                    if verdict.supported and request.locate:
                        return replace(verdict, passage=await _locate(evidence, chunk, statement, check))
                    if verdict.supported:
                        return verdict
                    read.append(verdict)
        # Only the most relevant chunk decides whether it is contradicted, since the others add false alarms.
        probabilities = [verdict.probability for verdict in read if verdict.probability is not None]
        return replace(read[0], probability=max(probabilities, default=None), unread_characters=unread)

    return await gather(map(verify, request.statements))


async def choose_in_chunks(request: Choose, choose: Callable[[str | None], Awaitable[Choice]], tokens: int) -> Choice:
    evidence = Evidence([request.passage or ""])
    chunks = evidence.chunks(max(tokens, 64))
    if not chunks:
        return await choose(request.passage)
    found = await gather(_read(evidence, chunk, lambda texts: choose(texts[0])) for chunk in chunks)
    first = request.labels[0]
    return max(
        (choice for choices in found for _, choice in choices),
        key=lambda choice: (-request.labels.index(choice.label), (choice.probabilities or {}).get(first, 0)),
    )


async def _read(
    evidence: Evidence, chunk: Chunk, ask: Callable[[list[str]], Awaitable[Answer]]
) -> list[tuple[Chunk, Answer]]:
    """Asks about a chunk or, if the model finds it too long, about smaller ones that cover it."""
    try:
        return [(chunk, await ask(evidence.texts(chunk)))]
    except TooLong:
        if len(chunk) == 1:
            raise
    smaller = evidence.chunks(int(evidence.size(chunk) * 0.6), within=chunk)
    return [pair for found in await gather(_read(evidence, part, ask) for part in smaller) for pair in found]


async def _locate(evidence: Evidence, chunk: Chunk, statement: str, check: Check) -> Passage:
    """The passage within a supporting chunk: by shared words where they are clear, else with the judge's help."""
    window, overlap = evidence.best_match(statement, chunk)
    if overlap >= _CLEAR_MATCH:
        return evidence.passage(window)
    spans = evidence.ranked(statement, evidence.spans(chunk))
    if overlap >= _CLEAR_MATCH / 2:  # The words narrow it down, so the judge need not read every context again.
        spans = [evidence.best_match(statement, one)[0] for one in spans[:_CANDIDATES]]
    span = spans[0]
    if len(spans) > 1:
        verdicts = await gather(check(statement, evidence.texts(one)) for one in spans)
        span, _ = max(zip(spans, verdicts, strict=True), key=lambda pair: (pair[1].supported, pair[1].probability or 0))
    window, overlap = evidence.best_match(statement, span)
    return evidence.passage(window if overlap >= _CLEAR_MATCH / 2 else span)
