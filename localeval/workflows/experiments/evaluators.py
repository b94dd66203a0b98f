"""Users' own evaluators: plain functions, whose results become scores."""

import inspect
import numbers
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from localeval.core.errors import InputError, RunIncomplete, describe
from localeval.core.run import MetricInfo
from localeval.core.score import Score
from localeval.core.serialization import digest
from localeval.core.signature import Signature
from localeval.engine.structured_output import Asked, judges_asked
from localeval.scoring.definition import code_digest
from localeval.workflows.experiments.attempts import Attempt
from localeval.workflows.experiments.calling import Caller, bind_by_name, name_of
from localeval.workflows.experiments.values import detached, storable
from localeval.workflows.runs.rows import target_failure

_ROW_ARGUMENTS = ("inputs", "outputs", "reference_outputs", "run", "example", "attachments")
_SUMMARY_ARGUMENTS = ("inputs", "outputs", "reference_outputs", "runs", "examples")


class Evaluator:
    def __init__(self, function: Any, cache: bool, summary: bool = False) -> None:
        self._cache, self._higher_is_better = cache, bool(getattr(function, "higher_is_better", True))
        offered = _SUMMARY_ARGUMENTS if summary else _ROW_ARGUMENTS
        self._call, self._wanted = bind_by_name(function, offered, (offered[3], offered[4]))
        self.name = name_of(function)
        inner = function.func if isinstance(function, partial) else function
        self._code = code_digest(inner if inspect.isroutine(inner) else type(inner))
        if isinstance(function, partial):
            settings = [
                value
                for value in (*function.args, *function.keywords.values())
                if type(value) in (str, int, float, bool)
            ]
            self._code = digest([self._code, settings])[:8]
        self._judges: dict[str, Signature] = {}

    def on_row(self, attempt: Attempt, caller: Caller, keys: set[bytes]) -> dict[str, Score] | Score:
        """Scores by key, or one failure for all of its keys. The cache keys that it used are added to `keys`."""
        if attempt.error:
            return Score.failed(target_failure(attempt.error))
        values = (*_arguments(attempt), dict[str, Any]())
        return self._scores(dict(zip(_ROW_ARGUMENTS, values, strict=True)), caller, keys)

    def on_all(self, attempts: Iterable[Attempt], caller: Caller) -> dict[str, Score]:
        """Only the lists that the function takes are built, so outputs are in memory only if it asks for them."""
        lists: dict[str, list[Any]] = {name: [] for name in self._wanted}
        for one in attempts:
            for name, value in zip(_SUMMARY_ARGUMENTS, _arguments(one), strict=True):
                if name in lists:
                    lists[name].append(value)
        found = self._scores(lists, caller, set())
        return {self.name: found} if isinstance(found, Score) else found

    def info(self, key: str, scores: Sequence[Score]) -> MetricInfo:
        signature = {"metric": f"{key}:function", "code": self._code}
        for _, judge in sorted(self._judges.items()):
            signature |= {
                name: f"{signature[name]}+{value}" if name in signature else value for name, value in judge.items()
            }
        if all(score.value is None for score in scores) and any("value" in score.details for score in scores):
            signature["returns"] = "category"
        in_unit_range = all(0 <= score.value <= 1 for score in scores if score.value is not None)
        return MetricInfo(key, signature, self._higher_is_better, (0.0, 1.0) if in_unit_range else None)

    def _scores(self, values: Mapping[str, Any], caller: Caller, keys: set[bytes]) -> dict[str, Score] | Score:
        asked = Asked(self._cache)
        token = judges_asked.set(asked)
        try:
            return _read_result(caller.call(self._call, values), self.name)
        except Exception as error:
            if isinstance(error, RunIncomplete) or (asked.unanswered and isinstance(error, InputError)):
                raise  # The judge has stopped or could not start, so every row would fail.
            return Score.failed(describe(error))
        finally:
            judges_asked.reset(token)
            for judge, used in asked.keys:
                keys |= used
                if used:
                    self._judges[digest(judge.fingerprint())] = judge.fingerprint()


def _arguments(attempt: Attempt) -> tuple[Any, ...]:
    """Copies, since an evaluator may change what it is given."""
    example = replace(attempt.example, inputs=detached(attempt.inputs), outputs=detached(attempt.example.outputs))
    run = replace(attempt, example=example, outputs=detached(attempt.outputs))
    return run.inputs, run.outputs, example.outputs or {}, run, example


def by_key(name: str, results: Sequence[dict[str, Score] | Score]) -> dict[str, list[Score]]:
    """One evaluator's results for all rows, as a score for every key in every row."""
    keys = dict.fromkeys(key for result in results if isinstance(result, dict) for key in result) or [name]
    absent = Score.skipped("the evaluator gave no such key for this row")
    return {key: [one if isinstance(one, Score) else one.get(key, absent) for one in results] for key in keys}


def feedback(key: str, value: float | None, details: Mapping[str, Any]) -> dict[str, Any]:
    comment = None if "value" in details and value is None else details.get("reason")
    return {"key": key, "score": value, "value": details.get("value"), "comment": details.get("explanation") or comment}


def _read_result(result: Any, name: str) -> dict[str, Score]:
    if isinstance(result, Mapping) and "results" in result:
        result = result["results"]
    found: dict[str, Score] = {}
    for item in result if isinstance(result, list | tuple) and result else [result]:
        if hasattr(item, "key") and hasattr(item, "score"):
            item = {field: getattr(item, field, None) for field in ("key", "score", "value", "comment")}
        key = str(item.get("key") or name) if isinstance(item, Mapping) else name
        if key in found:
            raise ValueError(f"the evaluator gave two results for {key}; give each its own key")
        found[key] = _as_score(item)
    return found


def _as_score(item: Any) -> Score:
    if isinstance(item, Score):
        return item
    fields = item if isinstance(item, Mapping) else {"value" if isinstance(item, str) else "score": item}
    score, value = _unboxed(fields.get("score")), _unboxed(fields.get("value"))
    details = {"explanation": fields.get("comment"), "value": value, "metadata": fields.get("metadata")}
    details = {name: storable(one) for name, one in details.items() if one not in (None, "")}
    number = value if score is None else score
    if isinstance(number, numbers.Real):
        return Score(float(number), **details)
    if score is None and details:
        return Score.skipped("a category, and not a number" if "value" in details else "no score was given", **details)
    raise TypeError(f"the evaluator returned {item!r:.80}; return a number, a bool, a text or a dict with a score")


def _unboxed(value: Any) -> Any:
    """Python does not count a NumPy boolean as a number."""
    return value.item() if hasattr(value, "item") else value
