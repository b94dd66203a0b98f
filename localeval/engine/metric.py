"""A metric as users hold it: a definition with its parameters, name and models."""

import asyncio
import copy
import json
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import closing
from functools import partial
from typing import Any, ClassVar, Self, TypeAlias, overload

from pydantic import BaseModel

from localeval.core.errors import InputError, RequestFailed, check_keywords
from localeval.core.requests import Steps
from localeval.core.row import FIELDS, LENIENT, Row, extra_columns
from localeval.core.run import MetricInfo
from localeval.core.score import Score
from localeval.core.serialization import digest, to_json
from localeval.data.fields import is_known_column, map_columns, other_columns, read_row
from localeval.data.layouts.conversations import Conversations
from localeval.data.layouts.layout import with_columns
from localeval.data.readers.sources import as_values
from localeval.data.records import Record
from localeval.engine import background
from localeval.engine.cache import Cache, cache_path
from localeval.engine.judge import EmbedderLike, JudgeLike, Models, embedder_backend
from localeval.engine.runner import Job, Runner
from localeval.engine.scorer import RowJob, Scorer, missing_field, row_tasks
from localeval.scoring.definition import Definition, Model
from localeval.scoring.definition import metric as define_metric

Sample: TypeAlias = BaseModel | Mapping[str, object]

# Ragas's samples have these too, and its programs pass whole samples as keywords.
_RAGAS_FIELDS = {
    "reference_contexts", "multi_responses", "rubrics", "reference_topics", "persona_name", "query_style",
    "query_length", "callbacks",
}  # fmt: skip


class Metric:
    """A metric with its settings. Calling one gives a copy with other settings.

    Args:
        llm: Its own judge, which comes before the run's.
        embeddings: Its own embedder, which comes before the run's.
        name: The name of its score in a run.
        **parameters: The metric's own parameters.

    Raises:
        InputError: A parameter is unknown, or its value is not valid.

    Example:
        >>> from localeval.metrics import answer_correctness
        >>> answer_correctness(beta=2, name="lenient")
        lenient(beta=2)
    """

    _default_name: ClassVar[str | None] = None
    _definition: Definition

    def __init__(
        self,
        /,
        llm: JudgeLike | None = None,
        embeddings: EmbedderLike | None = None,
        *,
        name: str | None = None,
        **parameters: object,
    ) -> None:
        self.llm, self.embeddings = llm, embeddings
        self.name = name or self._default_name or self._definition.name
        self._given = parameters
        self._definition.parameters(parameters)

    def __call__(self, /, **settings: Any) -> Self:
        other = copy.copy(self)
        Metric.__init__(
            other, **{"llm": self.llm, "embeddings": self.embeddings, "name": self.name, **self._given, **settings}
        )
        return other

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("_") and name in self._definition.declared:
            return self._definition.parameters(self._given)[name]
        raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")

    def __setattr__(self, name: str, value: Any) -> None:
        if not name.startswith("_") and name in self._definition.declared:
            self._definition.parameters(self._given | {name: value})
            name, value = "_given", self._given | {name: value}
        super().__setattr__(name, value)

    def __repr__(self) -> str:
        return f"{self.name}({', '.join(f'{name}={value!r}' for name, value in self._given.items())})"

    @property
    def higher_is_better(self) -> bool:
        """Whether a higher score is a better one."""
        return self._definition.higher_is_better

    def single_turn_score(self, sample: Sample, callbacks: object = None, *, cache: bool = True) -> float:
        """Scores one sample, as Ragas's metrics do.

        Args:
            sample: A `SingleTurnSample`, a `MultiTurnSample` or a dict.
            callbacks: Accepted for Ragas programs, and not used.
            cache: With False, no answer is read from the cache or kept in it.

        Returns:
            The score, or NaN if there is nothing to judge.

        Raises:
            InputError: A field that the metric needs is missing.
            RequestFailed: The judge gave no valid answer, or the metric raised an error.

        Example:
            >>> from localeval.metrics import token_recall
            >>> token_recall.single_turn_score({"response": "red", "reference": "red box"})
            0.5
        """
        return float(self._score(sample, cache))

    async def single_turn_ascore(
        self, sample: Sample, callbacks: object = None, timeout: float | None = None, *, cache: bool = True
    ) -> float:
        """Scores one sample without blocking the event loop. Calls that are gathered are batched.

        Args:
            sample: A `SingleTurnSample`, a `MultiTurnSample` or a dict.
            callbacks: Accepted for Ragas programs, and not used.
            timeout: The most seconds to wait.
            cache: With False, no answer is read from the cache or kept in it.

        Returns:
            The score, or NaN if there is nothing to judge.

        Raises:
            InputError: A field that the metric needs is missing.
            RequestFailed: The judge gave no valid answer, or the metric raised an error.
            TimeoutError: The time ran out.

        Example:
            >>> import asyncio
            >>> from localeval.metrics import token_recall
            >>> asyncio.run(token_recall.single_turn_ascore({"response": "red", "reference": "red box"}))
            0.5
        """
        return float(await asyncio.wait_for(self._ascore(sample, cache), timeout))

    multi_turn_score, multi_turn_ascore = single_turn_score, single_turn_ascore

    def score(self, *, cache: bool = True, extra: Mapping[str, object] | None = None, **fields: object) -> Score:
        """Scores one row, and gives the evidence too. No run is stored.

        Args:
            cache: With False, no answer is read from the cache or kept in it.
            extra: Other columns, for a metric that reads `row.extra`. One that it needs may also be a keyword.
            **fields: The row's fields, such as `user_input`, `response`, `reference` and `retrieved_contexts`.

        Returns:
            A `Score`, which is skipped if there is nothing to judge.

        Raises:
            InputError: A field that the metric needs is missing, or a keyword is unknown.
            RequestFailed: The judge gave no valid answer, or the metric raised an error.

        Example:
            >>> from localeval.metrics import token_recall
            >>> token_recall.score(response="red", reference="red box", cache=False)
            Score(0.5)
        """
        return self._score(self._known(fields), cache, extra)

    async def ascore(self, *, cache: bool = True, extra: Mapping[str, object] | None = None, **fields: object) -> Score:
        """Scores one row without blocking the event loop. Calls that are gathered are batched.

        Args:
            cache: With False, no answer is read from the cache or kept in it.
            extra: Other columns, for a metric that reads `row.extra`.
            **fields: The row's fields, as for `score`.

        Returns:
            A `Score`, which is skipped if there is nothing to judge.

        Raises:
            InputError: A field that the metric needs is missing, or a keyword is unknown.
            RequestFailed: The judge gave no valid answer, or the metric raised an error.

        Example:
            >>> import asyncio
            >>> from localeval.metrics import token_recall
            >>> asyncio.run(token_recall.ascore(response="red", reference="red box"))
            Score(0.5)
        """
        return await self._ascore(self._known(fields), cache, extra)

    def _known(self, fields: dict[str, object]) -> dict[str, object]:
        taken = [*FIELDS, *sorted(extra_columns(self._definition.needs)), "extra", "cache"]
        others = [name for name in fields if not (is_known_column(name, ()) or name in _RAGAS_FIELDS)]
        check_keywords(f"{self.name}.score", others, taken)
        return fields

    def _models(self) -> Collection[str]:
        return self._definition.models(self._definition.parameters(self._given))

    def _score(self, sample: Sample, cache: bool, extra: Mapping[str, object] | None = None) -> Score:
        row, scorer = self._prepare(sample, extra)
        job: RowJob = Job(row)
        with closing(Runner(Cache(cache_path() if cache else None), partial(row_tasks, [scorer]))) as runner:
            for _ in runner.run([job]):
                pass
        return self._checked(job.results[scorer.name])

    async def _ascore(self, sample: Sample, cache: bool, extra: Mapping[str, object] | None = None) -> Score:
        row, scorer = await asyncio.to_thread(self._prepare, sample, extra)  # Naming a judge may take a download.
        future = background.submit(Job((scorer.name, scorer.task(row))), cache_path() if cache else None)
        return self._checked(await asyncio.wrap_future(future))

    def _checked(self, score: Score) -> Score:
        if score.status == "failed":
            raise RequestFailed(f"{self.name} failed: {score.reason}")
        return score

    def _prepare(self, sample: Sample, extra: Mapping[str, object] | None) -> tuple[Row, Scorer]:
        values = as_values(sample)
        if values is None:
            raise InputError(f"{self.name} takes a SingleTurnSample or a dict, and not a {type(sample).__name__}.")
        needs = self._definition.needs
        record = Record(values, "sample", 1)
        if conversations := Conversations.of([record], {}):
            record = with_columns(record, conversations.columns)
        mapping = map_columns(list(record.values), {}, needs, "The sample")
        row = read_row(record, mapping, LENIENT.difference(needs))
        if isinstance(row, str):
            raise InputError(f"{row}.")
        row.extra = {**other_columns(record, mapping, extra_columns(needs)), **(extra or {})}
        if unfit := missing_field(row, needs):
            raise InputError(f"{self.name} needs {', '.join(needs)}, and {unfit.reason}.")
        return row, bind(self, Models(), explain=False)[0]


def from_definition(definition: Definition) -> Metric:
    """A metric with its default settings. One with a required parameter is checked when it gets it."""
    made = Metric.__new__(Metric)
    made._definition, made._given = definition, {}
    made.llm, made.embeddings, made.name = None, None, definition.name
    made.__doc__ = definition.function.__doc__
    return made


MetricFunction: TypeAlias = Callable[..., Score | float | Steps[Score] | Steps[float]]


@overload
def metric(function: MetricFunction, /) -> Metric: ...
@overload
def metric(
    *,
    version: int | str = 1,
    needs: Sequence[str] = (),
    uses: Collection[Model] | None = None,
    name: str | None = None,
    higher_is_better: bool = True,
    bounds: tuple[float, float] | None = None,
) -> Callable[[MetricFunction], Metric]: ...
def metric(
    function: MetricFunction | None = None,
    /,
    *,
    version: int | str = 1,
    needs: Sequence[str] = (),
    uses: Collection[Model] | None = None,
    name: str | None = None,
    higher_is_better: bool = True,
    bounds: tuple[float, float] | None = None,
) -> Metric | Callable[[MetricFunction], Metric]:
    """Makes a metric of a function about one `Row`. Write `@metric`, or `@metric(needs=[...])`.

    Args:
        function: It returns a `Score` or a number. It may first yield lists of requests, and is sent their answers.
            Its keyword arguments are the metric's parameters.
        version: Raise it when something that the function calls changes its scores.
        needs: The fields without which a row never reaches the function. "reference or response" is met by either,
            and "extra.topic" names any other column.
        uses: "judge", "embedder" or both. The default is both for a generator, and neither for a plain function.
        name: The default is the function's name.
        higher_is_better: The metric's direction, for `compare` and `gate`.
        bounds: The lowest and highest possible score, which keep intervals within them.

    Returns:
        The metric, or a decorator that makes it.

    Raises:
        InputError: A need or a model is unknown, or the function is async.

    Example:
        >>> from localeval import metric
        >>> @metric(needs=["response", "extra.topic"])
        ... def on_topic(row):
        ...     return row.extra["topic"] in row.response
        >>> on_topic.score(response="The ferry is late.", topic="ferry")
        Score(1.0)
    """
    if not (uses is None or (isinstance(uses, Collection) and all(one in ("judge", "embedder") for one in uses))):
        raise InputError(f'uses={uses!r} is not valid. Give a list that holds "judge", "embedder", both or neither.')
    define = define_metric(
        version=version, needs=needs, uses=uses, name=name, higher_is_better=higher_is_better, bounds=bounds
    )
    return from_definition(define(function)) if function else lambda function: from_definition(define(function))


def bind(metric: Metric, models: Models, explain: bool) -> tuple[Scorer, MetricInfo]:
    """Puts a metric's models in place, its own before the run's, and works out its signature."""
    definition = metric._definition
    function, version, parameters = definition.resolve(metric._given)
    signature = {"metric": f"{definition.name}:{version}"}
    if shown := [f"{name}={_brief(value)}" for name, value in sorted(parameters.items()) if value is not None]:
        signature["parameters"] = ",".join(shown)
    if definition.code:
        signature["code"] = definition.code
    judge = embedder = max_evidence = None
    if "judge" in metric._models():
        own = models if metric.llm is None else Models(metric.llm)
        judge, max_evidence = own.judge, own.max_evidence
        own.warn_if_untrained(definition.name)
        signature |= {**judge.fingerprint(definition.templates_of(version)), **({"explain": "on"} if explain else {})}
        signature |= {"max_evidence": str(max_evidence)} if max_evidence else {}
    if "embedder" in metric._models():
        embedder = models.embedder if metric.embeddings is None else embedder_backend(metric.embeddings)
        signature |= embedder.fingerprint()
    scorer = Scorer(metric.name, function, definition.needs, judge, embedder, explain, max_evidence)
    return scorer, MetricInfo(definition.name, signature, definition.higher_is_better, definition.bounds)


def _brief(value: Any) -> str:
    text = json.dumps(json.loads(to_json(value)), separators=(",", ":"))
    return text if len(text) <= 60 else f"#{digest(value)[:12]}"
