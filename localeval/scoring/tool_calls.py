"""The metrics of an agent's tool calls against the expected ones. They need no model."""

import json
from collections.abc import Iterable, Mapping
from operator import attrgetter
from statistics import fmean
from typing import Any

from localeval.core.conversation import ToolCall, calls_in
from localeval.core.row import Row
from localeval.core.score import Score
from localeval.core.serialization import to_json
from localeval.scoring.definition import metric
from localeval.scoring.steps import UNIT, f_score

_NEEDS = ("messages", "reference_tool_calls")
_NO_CALLS = "No call was expected, and none was made."


@metric(version=1, needs=_NEEDS, bounds=UNIT)
def tool_call_f1(row: Row) -> Score:
    """The F1 of the distinct calls that were made and that were expected. A call matches with all of its arguments."""
    made, expected = (dict.fromkeys(map(_shown, calls)) for calls in _sides(row))
    if not made and not expected:
        return Score(1, precision=1.0, recall=1.0, missing=[], unexpected=[], explanation=_NO_CALLS)
    missing, unexpected = [one for one in expected if one not in made], [one for one in made if one not in expected]
    precision, recall = ((len(made) - len(unexpected)) / max(len(side), 1) for side in (made, expected))
    faults = {"Missing": missing, "Not expected": unexpected}
    explanation = " ".join(f"{kind}: {_listed(calls)}." for kind, calls in faults.items() if calls)
    return Score(
        f_score(precision, recall, 1),
        precision=precision,
        recall=recall,
        missing=missing,
        unexpected=unexpected,
        explanation=explanation or "The expected calls were made, and no others.",
    )


@metric(version=1, needs=_NEEDS, bounds=UNIT)
def tool_call_accuracy(row: Row, *, ordered: bool = True) -> Score:
    """0 unless just the expected tools were called, and then the mean share of expected arguments that match."""
    made, expected = (calls if ordered else sorted(calls, key=attrgetter("name")) for calls in _sides(row))
    if [call.name for call in made] != [call.name for call in expected]:
        names = (_listed(call.name for call in calls) or "none" for calls in (made, expected))
        return Score(0, explanation="The tools that were called: {}. Expected: {}.".format(*names))
    pairs = [*zip(made if ordered else _best_matched(made, expected), expected, strict=True)]
    shares = [_share(_arguments(call), _arguments(wanted)) for call, wanted in pairs]
    faults = [
        f"{_shown(call)} for {_shown(wanted)}" for (call, wanted), one in zip(pairs, shares, strict=True) if one < 1
    ]
    explanation = f"Other arguments: {_listed(faults)}." if faults else "Every call has its expected arguments."
    return Score(fmean(shares), explanation=explanation) if shares else Score(1, explanation=_NO_CALLS)


def _sides(row: Row) -> tuple[list[ToolCall], list[ToolCall]]:
    return calls_in(row.messages or ()), list(row.reference_tool_calls or ())


def _arguments(call: ToolCall) -> dict[str, str]:
    """Each argument in one spelling, whatever its order of keys or its way to write a number."""
    plain = _plain(json.loads(to_json(call.args)))
    return {name: json.dumps(plain[name], sort_keys=True, ensure_ascii=False) for name in sorted(plain)}


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):  # Null stands for absent, since Parquet gives each call the keys of all the others.
        return {key: _plain(item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [*map(_plain, value)]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _share(given: dict[str, str], right: dict[str, str]) -> float:
    return sum(given.get(name) == value for name, value in right.items()) / len(right) if right else float(not given)


def _best_matched(made: list[ToolCall], expected: list[ToolCall]) -> list[ToolCall]:
    """The calls in the order in which most of their arguments match."""
    if len({call.name for call in made}) == len(made):
        return made
    from scipy.optimize import linear_sum_assignment

    given, right = ([(call.name, _arguments(call)) for call in side] for side in (made, expected))
    shares = [[_share(one, wanted) if name == tool else -len(made) for name, one in given] for tool, wanted in right]
    return [made[index] for index in linear_sum_assignment(shares, maximize=True)[1]]


def _shown(call: ToolCall) -> str:
    return f"{call.name}({', '.join(f'{name}={value}' for name, value in _arguments(call).items())})"


def _listed(texts: Iterable[str]) -> str:
    listing = ", ".join(texts)
    return listing if len(listing) <= 1000 else f"{listing[:1000]}..."
