"""Whether an agent did what it was asked, going by its tools' results and not by its own word."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

from localeval.core.conversation import Message, ToolCall, Turn, calls_in, turns_of
from localeval.core.requests import MAX_EVIDENCE, RULE, Split, Steps, Template, Verdict, Verify
from localeval.core.row import Row
from localeval.core.score import Score
from localeval.scoring.checks import checking_values
from localeval.scoring.definition import metric
from localeval.scoring.graders import explain_verdict, grade
from localeval.scoring.reading import read_answer
from localeval.scoring.steps import UNIT, ask_about, best_of, listed, side_by_side, strength, yes_probability
from localeval.text.filler import KIND_TEMPLATE
from localeval.text.statements import says_nothing

_FAILED = re.compile(
    r"\W{0,3}(?:(?:\w*error|\w*exception|failed|failure|timed? ?out|denied)(?: \d+)?(?:[:!(]|\W*$)|traceback )",
    re.IGNORECASE,
)
_READS = ("get", "list", "search", "find", "look", "lookup", "read", "fetch", "check", "query", "retrieve")
_DONE = re.compile(r"\W*(?:all |it.s |that.s )?(?:done|set|sorted)\W*", re.IGNORECASE)
_EARLIER_RESULTS = 6  # Of those before a turn, so that a long conversation costs no more than its length.
_LONGEST_REQUEST = 600
_LONGEST_FAILURE = 300  # Characters. A longer result is what the tool found.


@metric(
    version=1,
    needs=["messages"],
    uses=["judge"],
    templates=[KIND_TEMPLATE, "call_worked", "asks_action", "claims_action", "goal_reached"],
    bounds=UNIT,
)
def goal_accuracy(row: Row) -> Steps[Score]:
    """1 if the agent reached the reference's outcome, or else the user's goal, and claims no more than it did."""
    messages = yield from side_by_side(map(_with_outcome, row.messages or ()))
    turns = [turn for turn in turns_of(messages) if turn.has_reply]
    if not turns:
        return grade(False, 0.0, "The assistant never answers.", statements=[])
    last = turns_of(messages)[-1]
    if not last.has_reply and (last.question.rstrip().endswith(("?", "？")) or (yield from _asks_action(last))):
        return grade(False, 0.0, "The user's last request has no answer.", statements=[])
    answers = []
    for turn in turns:  # In turn, since `side_by_side` does not hand a failure to its branch.
        answers.append(
            (yield from read_answer(turn.response or "", turn.question, _results(turn.messages), "all")).text
        )
    claims = side_by_side(_claims(turn, answer, messages) for turn, answer in zip(turns, answers, strict=True))
    checked = [pair for found in (yield from checking_values(claims, Row(), None)) for pair in found]
    statements = listed("response", [verdict for verdict, _ in checked])
    if unfounded := [verdict for verdict, is_fault in checked if is_fault]:
        weakest = min(unfounded, key=strength)
        explanation = explain_verdict(weakest, "What the tools returned", _results(messages))
        return grade(False, weakest.probability, explanation, statements=statements)
    if row.references:
        # A small judge reads "no table was booked" as a booking, so after a failure only the agent's words count.
        record = answers if _ends_in_failure(messages) else [*_results(messages), *answers]
        outcomes = best_of(row, (_outcome(reference, record) for reference in row.references))
        score = yield from checking_values(outcomes, Row(), None)
    else:
        score = yield from _as_asked(turns, answers)
    score.details["statements"] = statements + score.details.get("statements", [])
    return score


def ignoring_reference(row: Row) -> Steps[Score]:
    score: Score = yield from goal_accuracy.function(Row(messages=row.messages))
    return score


def _with_outcome(message: Message) -> Steps[Message]:
    """Marks a result as a failure if its form says so, or else its words."""
    if message.role != "tool" or not message.call:
        return message
    if message.is_error or _is_an_error(message.content, _tool(message.call)):
        return replace(message, is_error=True)
    if not 0 < len(said := _as_words(_data(message.content))) <= _LONGEST_FAILURE:
        return message
    choice = yield from ask_about(said, Template("call_worked", {"tool": _tool(message.call)}))
    return replace(message, is_error=choice.label == "no")


def _claims(turn: Turn, answer: str, messages: Sequence[Message]) -> Steps[list[tuple[Verdict, bool]]]:
    """Each statement's verdict, and whether it fails the row. What only informs may come from the model itself."""
    asides = [one.content for one in turn.messages[: turn.answer_start] if one.role == "assistant"]
    texts = [text for text in (answer, " ".join(asides)) if not says_nothing(text)]
    splits = yield [Split(text, turn.question) for text in texts]
    own = splits[0] if answer in texts else ()
    if not (statements := [*dict.fromkeys(chain(*splits))]):
        return []
    earlier = [one for one in messages[: turn.start] if one.role == "tool" or one.contexts][-_EARLIER_RESULTS:]
    so_far = [*earlier, *turn.messages]
    has_succeeded = any(one.role == "tool" and not one.is_error for one in so_far)
    is_stuck, calls = _ends_in_failure(turn.messages), calls_in(turn.messages)
    question = turn.question if calls and not is_stuck else None  # It says what ought to have happened.
    has_acted = question and any(_tool(call).partition(" ")[0] not in _READS for call in calls)
    [verdicts] = yield [Verify(statements, _results(so_far), question, max_evidence=MAX_EVIDENCE)]
    may_claim = calls or (yield from _asks_action(turn))

    def judged(verdict: Verdict) -> Steps[tuple[Verdict, bool]]:
        if _DONE.fullmatch(verdict.statement):
            return verdict, bool(may_claim and not has_acted)
        if verdict.supported and has_succeeded and not is_stuck:
            return verdict, False
        # What is said before a call may be a plan, so it fails only as a claim that something was done.
        has_new_value = calls and not verdict.supported and any(map(str.isdigit, verdict.statement))
        if verdict.statement in own and (verdict.verdict == "contradicted" or has_new_value):
            return verdict, True
        if not may_claim or (yield from ask_about(verdict.statement, Template("claims_action"))).label == "no":
            return verdict, False
        if verdict.supported and not has_succeeded:
            verdict = replace(verdict, verdict="not_stated", probability=0.0, model=RULE, reason="no call succeeded")
        return verdict, not verdict.supported

    return (yield from side_by_side(map(judged, verdicts)))


def _asks_action(turn: Turn) -> Steps[bool]:
    return (yield from ask_about(turn.question, Template("asks_action"))).label == "yes"


def _outcome(reference: str, record: Sequence[str]) -> Steps[Score]:
    [statements] = yield [Split(reference)]
    [verdicts] = yield [Verify(statements or [reference], record, max_evidence=MAX_EVIDENCE)]
    weakest = min(verdicts, key=strength)
    explanation = explain_verdict(weakest, "The conversation", list(record))
    return grade(weakest.supported, weakest.probability, explanation, statements=listed("reference", verdicts))


def _as_asked(turns: Sequence[Turn], answers: Sequence[str]) -> Steps[Score]:
    if _ends_in_failure([message for turn in turns for message in turn.messages]):
        return grade(False, 0.0, "The agent's last tool call failed, or got no result.")
    if all(map(says_nothing, answers)):
        return grade(False, 0.0, "The agent gives no answer, or declines.")
    request = " ".join(turn.question for turn in turns)
    if len(request) > _LONGEST_REQUEST:
        request = f"{request[: _LONGEST_REQUEST // 2]} ... {request[-_LONGEST_REQUEST // 2 :]}"
    choice = yield from ask_about("\n".join(filter(None, answers)), Template("goal_reached", {"request": request}))
    passed = choice.label == "yes"
    finding = f"The agent {'did' if passed else 'did not do'} what the user asked."
    return grade(passed, yes_probability(choice), choice.reason or finding, model=choice.model)


def _ends_in_failure(messages: Sequence[Message]) -> bool:
    """Whether one of the calls that were made last has no result, or one that reports a failure."""
    last = max((place for place, one in enumerate(messages) if one.tool_calls), default=None)
    if last is None:
        return False
    while last and messages[last - 1].tool_calls:  # Calls that are made together may each have a message.
        last -= 1
    results = [one for one in messages[last:] if one.role == "tool"]
    return len(results) < len(calls_in(messages[last:])) or any(one.is_error for one in results)


def _is_an_error(result: str, tool: str) -> bool:
    if not isinstance(data := _data(result), Mapping):
        return bool(_FAILED.match(result))
    verb = tool.partition(" ")[0].removesuffix("e")  # As in `cancel_order`, with `"cancelled": false`.
    is_denied = any(one is False and re.fullmatch(f"ok|success|{verb}.?ed", key) for key, one in data.items())
    return bool(
        is_denied
        or any(str(data.get(key) or "none").lower() != "none" for key in ("error", "errors"))
        or _FAILED.match(str(data.get("status")))
    )


def _results(messages: Sequence[Message]) -> list[str]:
    """A failed call's name and arguments are left out, since they spell out just what did not happen."""
    found: list[str] = []
    for one in messages:
        found += one.contexts or ()
        if one.role == "tool" and one.call:
            said, asked = _as_words(_data(one.content)), _as_words(one.call.args)
            found.append(said if one.is_error else f"{_tool(one.call)}{f' ({asked})' * bool(asked)}: {said}")
    return found


def _tool(call: ToolCall) -> str:
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", call.name).strip().lower()


def _data(text: str) -> Any:
    try:
        return json.loads(text) if text.lstrip().startswith(("{", "[")) else text
    except (ValueError, RecursionError):
        return text


def _as_words(value: Any) -> str:
    """A small model cannot read JSON."""
    if isinstance(value, Mapping):
        return ", ".join(f"{str(key).replace('_', ' ')}: {_as_words(item)}" for key, item in value.items())
    if isinstance(value, list | tuple):
        return "; ".join(map(_as_words, value)) or "[]"
    if isinstance(value, bool):
        return "yes" if value else "no"
    return value if isinstance(value, str) else json.dumps(value, default=str)
