"""Puts before a follow-up question as much of its conversation as a judge needs to know what it is about."""

from copy import copy

from localeval.core.requests import FollowUp
from localeval.core.row import Row
from localeval.text.answer import find_answer
from localeval.text.sentences import sentences
from localeval.text.words import terms

_MOST_CHARACTERS = 400
_OF_A_MESSAGE = 200
_LONGEST_READ = 4000  # Of one message or answer, so that a huge one costs no time.


def readings(question: str) -> list[str]:
    """A question that has been through `with_history`, and then the same alone if that differs."""
    return [*dict.fromkeys([question, getattr(question, "own", question)])]


def with_history(row: Row) -> Row:
    """A judge may take the question's words for evidence, so nothing is recalled that could stand for the answer."""
    if not row.history or not row.user_input:
        return row
    history = list(row.history[-20:])
    if history[-1].role == "user" and history[-1].content.strip() == row.user_input.strip():
        history.pop()  # Some logs end the history with the question itself.
    questions = [one.content[:_LONGEST_READ] for one in history if one.role == "user"]
    asked = terms(" ".join([row.user_input, *(text for one in questions for text in sentences(one) if _asks(text))]))
    answers = [terms(one) - asked for text in (row.response or "", *row.references) for one in sentences(text)]
    recalled: list[str] = []
    room = _MOST_CHARACTERS
    for message in reversed(history):
        if message.role == "assistant" and message is not history[-1]:
            continue
        text = find_answer(message.content[:_LONGEST_READ]).text
        kept = [one for one in sentences(text) if not _gives_away(terms(one), answers)]
        if part := _fitting(kept, min(room, _OF_A_MESSAGE), from_end=message.role == "user"):
            recalled.insert(0, part)
            room -= len(part) + 1
        elif kept and message.role == "user":
            break
    followed = copy(row)  # `replace` would forget that a row is unanswerable.
    followed.user_input = question = FollowUp(" ".join([*recalled, row.user_input]))
    question.own = row.user_input
    return followed


def _asks(sentence: str) -> bool:
    return not sentence.endswith((".", "!", "。"))


def _gives_away(said: frozenset[str], answers: list[frozenset[str]]) -> bool:
    shares = ((said & answer, answer) for answer in answers)
    return any(2 * len(shared) > len(answer) or any(map(str.isdigit, shared)) for shared, answer in shares)


def _fitting(parts: list[str], room: int, from_end: bool) -> str:
    """A user's message tends to end with its point, and an answer to begin with it."""
    text = " ".join(parts)
    if len(text) <= room:
        return text
    if room < _OF_A_MESSAGE // 2:
        return ""
    return text[-room:].split(" ", 1)[-1] if from_end else text[:room].rsplit(" ", 1)[0]
