"""Ragas's metrics from a prompt, a criterion or a function of the user's own."""

import asyncio
import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import update_wrapper
from typing import Any

from localeval.core.errors import InputError
from localeval.core.score import Score
from localeval.engine.judge import JudgeLike
from localeval.engine.metric import Metric
from localeval.scoring.own_prompt import prompt_metric, prompt_pieces
from localeval.scoring.rubric import Rubric, rubric_metric
from localeval.utils.config import read_toml, validated
from localeval.utils.paths import shipped

_OPPOSITES = "pass fail, yes no, true false, correct incorrect, accurate inaccurate, good bad, relevant irrelevant"
_ALL_FIELDS = ["user_input", "response", "reference", "retrieved_contexts"]
_STEPS = 10


@dataclass(frozen=True)
class MetricResult:
    """What a `DiscreteMetric`, a `NumericMetric` or a decorated function gives for one row.

    Args:
        value: The label or the number.
        reason: Why.

    Example:
        >>> from localeval.metrics import MetricResult
        >>> float(MetricResult(value=1, reason="It is equal."))
        1.0
    """

    value: Any
    reason: str | None = field(default=None, compare=False)

    def __float__(self) -> float:
        return float(self.value)

    def __eq__(self, other: object) -> bool:
        return bool(self.value == getattr(other, "value", other))

    def __str__(self) -> str:
        return str(self.value)


def label_scores(labels: Sequence[object]) -> dict[str, float | None]:
    """Numbers stand for themselves, and two known opposites for 1 and 0. No order is guessed for any others."""
    names = [str(label) for label in labels]
    if all(re.fullmatch(r"-?\d+(\.\d+)?", name) for name in names):
        return {name: float(name) for name in names}
    pairs = (pair.split() for pair in _OPPOSITES.split(","))
    good = next((pair[0] for pair in pairs if {*map(str.lower, names)} <= {*pair}), None)
    return {name: float(name.lower() == good) if good else None for name in names}


class _Prompted(Metric):
    def __init__(self, name: str, prompt: str, values: Sequence[object], llm: JudgeLike | None) -> None:
        self._definition = prompt_metric(name, prompt, label_scores(values))
        self._values = {str(value): value for value in values}
        self.prompt = prompt
        super().__init__(llm)

    def score(self, *, llm: JudgeLike | None = None, cache: bool = True, **fields: object) -> MetricResult:  # type: ignore[override]
        own = self(llm=llm) if llm is not None else self
        return self._result(own._score({}, cache, self._slots(fields)))

    async def ascore(self, *, llm: JudgeLike | None = None, cache: bool = True, **fields: object) -> MetricResult:  # type: ignore[override]
        own = self(llm=llm) if llm is not None else self
        return self._result(await own._ascore({}, cache, self._slots(fields)))

    def batch_score(self, inputs: Sequence[Mapping[str, Any]], **shared: Any) -> list[MetricResult]:
        return [self.score(**shared, **fields) for fields in inputs]

    async def abatch_score(self, inputs: Sequence[Mapping[str, Any]], **shared: Any) -> list[MetricResult]:
        return await asyncio.gather(*(self.ascore(**shared, **fields) for fields in inputs))

    def _slots(self, fields: Mapping[str, object]) -> dict[str, object]:
        """Each is a list, since an empty text would count as missing."""
        slots = [slot for _, slot in prompt_pieces(self.name, self.prompt) if slot]
        if missing := [slot for slot in slots if fields.get(slot) is None]:
            raise InputError(f"The prompt of {self.name} has the slot {{{missing[0]}}}. Give it as {missing[0]}=.")
        return {slot: one if isinstance(one := fields[slot], list | tuple) else [one] for slot in slots}

    def _result(self, score: Score) -> MetricResult:
        return MetricResult(self._values[score.details["value"]], score.details["explanation"])


class DiscreteMetric(_Prompted):
    """Has the judge answer your own prompt with one of your labels.

    `score(llm=None, **slots)` and `ascore` give a `MetricResult`. In `evaluate`, the slots name columns. There the
    labels count as numbers if they are numbers or opposites such as pass and fail, and are otherwise only listed.

    Args:
        name: The name of its score.
        prompt: Text with slots such as `{response}`.
        allowed_values: From 2 to 20 labels.
        llm: Its own judge.

    Raises:
        InputError: The prompt has no slot, or the labels are too few or too many.

    Example:
        >>> from localeval.metrics import DiscreteMetric
        >>> polite = DiscreteMetric(name="polite", prompt="Is this polite? {response}", allowed_values=["yes", "no"])
    """

    def __init__(
        self,
        name: str,
        prompt: str,
        allowed_values: Sequence[object] = ("pass", "fail"),
        llm: JudgeLike | None = None,
    ) -> None:
        super().__init__(name, prompt, allowed_values, llm)
        self.allowed_values = list(allowed_values)


class NumericMetric(_Prompted):
    """Has the judge answer your own prompt with a number. It is used as a `DiscreteMetric` is.

    Args:
        name: The name of its score.
        prompt: Text with slots such as `{response}`.
        allowed_values: The lowest and the highest number. The judge picks a whole number if both are ints from 2 to 19
            apart, and otherwise one of eleven even steps.
        llm: Its own judge.

    Raises:
        InputError: The prompt has no slot, or the range is empty.

    Example:
        >>> from localeval.metrics import NumericMetric
        >>> clarity = NumericMetric(name="clarity", prompt="Rate how clear this is: {response}", allowed_values=(1, 5))
    """

    def __init__(
        self,
        name: str,
        prompt: str,
        allowed_values: tuple[float, float] | range = (0.0, 1.0),
        llm: JudgeLike | None = None,
    ) -> None:
        low, high = min(allowed_values, default=0), max(allowed_values, default=0)
        values: Sequence[float] = [round(low + (high - low) * step / _STEPS, 4) + 0.0 for step in range(_STEPS + 1)]
        if isinstance(low, int) and isinstance(high, int) and 2 <= high - low < 20:
            values = range(low, high + 1)
        super().__init__(name, prompt, values, llm)
        self.allowed_values = allowed_values


class AspectCritic(Metric):
    """1 if the judge finds that the response, or the whole conversation, meets your criterion.

    Args:
        name: The name of its score.
        definition: The criterion. The judge sees whichever of the standard fields a row has.
        llm: Its own judge.
        strictness: Accepted for Ragas programs. A greedy judge gives one answer, however often it is asked.

    Example:
        >>> from localeval.metrics import AspectCritic
        >>> AspectCritic(name="polite", definition="Is the response polite?")
        polite()
    """

    def __init__(self, name: str, definition: str, llm: JudgeLike | None = None, strictness: int = 1) -> None:
        levels = [{"name": "yes", "score": 1}, {"name": "no", "score": 0}]
        rubric = validated(Rubric, {"criteria": definition, "fields": _ALL_FIELDS, "levels": levels}, name)
        self._definition = rubric_metric(rubric, name, as_given=True)
        super().__init__(llm)


class RubricsScore(Metric):
    """The number of the level whose description fits the response, or the whole conversation, best.

    Args:
        name: The name of its score.
        rubrics: Each level's description, under keys such as `score1_description`. The default is a scale of 1 to 5.
        llm: Its own judge.

    Raises:
        InputError: A key holds no number.

    Example:
        >>> from localeval.metrics import RubricsScore
        >>> RubricsScore(rubrics={"score1_description": "It is rude.", "score2_description": "It is polite."})
        domain_specific_rubrics()
    """

    def __init__(
        self,
        name: str = "domain_specific_rubrics",
        rubrics: Mapping[str, str] | None = None,
        llm: JudgeLike | None = None,
    ) -> None:
        usual = read_toml(shipped("prompts") / "rubrics" / "scored.v1.toml", latest_format=1)
        levels = []
        for key, description in (rubrics or usual["levels"]).items():
            if not (number := re.search(r"\d+", str(key))):
                raise InputError(f"{name}: the key {key} has no score. Write it as score1_description.")
            levels.append({"name": number[0], "score": int(number[0]), "description": description})
        rubric = validated(Rubric, {"criteria": usual["criteria"], "fields": _ALL_FIELDS, "levels": levels}, name)
        self._definition = rubric_metric(rubric, name, as_given=True)
        super().__init__(llm)


class _FunctionMetric:
    def __init__(self, function: Callable[..., Any], name: str | None, allows: Callable[[Any], bool]) -> None:
        update_wrapper(self, function)
        self._function, self._allows, self.name = function, allows, name or function.__name__

    def __call__(self, *arguments: object, **fields: object) -> Any:
        return self._function(*arguments, **fields)

    def score(self, **fields: object) -> MetricResult:
        if inspect.iscoroutinefunction(self._function):
            raise InputError(f"{self.name} is async. Await its ascore.")
        return self._checked(self._function(**fields))

    async def ascore(self, **fields: object) -> MetricResult:
        found = self._function(**fields)
        return self._checked(await found if inspect.isawaitable(found) else found)

    def _checked(self, found: object) -> MetricResult:
        result = found if isinstance(found, MetricResult) else MetricResult(found)
        if not self._allows(result.value):
            raise InputError(f"{self.name} gave {result.value!r:.80}, which is not among its allowed_values.")
        return result


def discrete_metric(
    *, name: str | None = None, allowed_values: Sequence[object] = ("pass", "fail")
) -> Callable[[Callable[..., object]], _FunctionMetric]:
    """Gives a function that returns a label the methods `score` and `ascore`, for use within an `experiment`.

    Args:
        name: The default is the function's name.
        allowed_values: The labels that it may return.

    Returns:
        A decorator.

    Example:
        >>> from localeval.metrics import discrete_metric
        >>> @discrete_metric()
        ... def same(said, expected):
        ...     return "pass" if said == expected else "fail"
        >>> same.score(said="a", expected="a").value
        'pass'
    """
    return lambda function: _FunctionMetric(function, name, lambda value: value in allowed_values)


def numeric_metric(
    *, name: str | None = None, allowed_values: tuple[float, float] | range = (0.0, 1.0)
) -> Callable[[Callable[..., object]], _FunctionMetric]:
    """As `discrete_metric`, for a function that returns a number.

    Args:
        name: The default is the function's name.
        allowed_values: The lowest and the highest number that it may return.

    Returns:
        A decorator.

    Example:
        >>> from localeval.metrics import numeric_metric
        >>> @numeric_metric(allowed_values=(0, 100))
        ... def length(said):
        ...     return len(said)
        >>> length.score(said="Lima").value
        4
    """

    def allows(value: Any) -> bool:
        return isinstance(value, int | float) and min(allowed_values) <= value <= max(allowed_values)

    return lambda function: _FunctionMetric(function, name, allows)
