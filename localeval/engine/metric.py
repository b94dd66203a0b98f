"""A metric as users hold it: a definition with its parameters, name and models."""

import asyncio
import copy
import json
from collections.abc import Callable, Collection, Sequence
from contextlib import closing
from functools import partial
from typing import Any, ClassVar, Self

from localeval.core.errors import InputError, RequestFailed
from localeval.core.row import Row
from localeval.core.run import MetricInfo
from localeval.core.score import Score
from localeval.core.serialization import digest, to_json
from localeval.data.fields import map_columns, read_row
from localeval.data.readers.sources import as_values
from localeval.data.records import Record
from localeval.engine import background
from localeval.engine.cache import Cache, cache_path
from localeval.engine.judge import Models, embedder_backend, judge_backend
from localeval.engine.runner import Job, Runner
from localeval.engine.scorer import RowJob, Scorer, missing_field, row_tasks
from localeval.scoring.definition import Definition, Model
from localeval.scoring.definition import metric as define_metric


class Metric:
    """Call one to get a copy with other settings, as in `answer_correctness(beta=2, name="lenient")`."""

    _default_name: ClassVar[str | None] = None
    _definition: Definition

    def __init__(
        self, /, llm: Any = None, embeddings: Any = None, *, name: str | None = None, **parameters: Any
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
        return self._definition.higher_is_better

    def single_turn_score(self, sample: Any, callbacks: None = None) -> float:
        """One row's score, or NaN if there is nothing to judge. Raises if a field is missing or the judge fails."""
        return float(self._score(sample))

    async def single_turn_ascore(self, sample: Any, callbacks: None = None, timeout: float | None = None) -> float:
        """As `single_turn_score`. Calls that are gathered are batched."""
        return float(await asyncio.wait_for(self._ascore(sample), timeout))

    def score(self, **fields: Any) -> Score:
        """One row's score with its evidence, as in `faithfulness.score(response=..., retrieved_contexts=[...])`."""
        return self._score(fields)

    async def ascore(self, **fields: Any) -> Score:
        return await self._ascore(fields)

    def _models(self) -> Collection[str]:
        return self._definition.models(self._definition.parameters(self._given))

    def _score(self, sample: Any) -> Score:
        row, scorer = self._prepare(sample)
        job: RowJob = Job(row)
        with closing(Runner(Cache(cache_path()), partial(row_tasks, [scorer]))) as runner:
            for _ in runner.run([job]):
                pass
        return self._checked(job.results[scorer.name])

    async def _ascore(self, sample: Any) -> Score:
        row, scorer = await asyncio.to_thread(self._prepare, sample)  # Naming a judge may take a download or a call.
        future = background.submit(Job((scorer.name, scorer.task(row))), cache_path())
        return self._checked(await asyncio.wrap_future(future))

    def _checked(self, score: Score) -> Score:
        if score.status == "failed":
            raise RequestFailed(f"{self.name} failed: {score.reason}")
        return score

    def _prepare(self, sample: Any) -> tuple[Row, Scorer]:
        values = as_values(sample)
        if values is None:
            raise InputError(f"{self.name} takes a SingleTurnSample or a dict, and not a {type(sample).__name__}.")
        needs = self._definition.needs
        row = read_row(Record(values, "sample", 1), map_columns(list(values), {}, needs, "The sample"))
        if isinstance(row, str):
            raise InputError(f"{row}.")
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


def metric(
    function: Callable[..., Any] | None = None,
    /,
    *,
    version: int | str = 1,
    needs: Sequence[str] = (),
    uses: Collection[Model] | None = None,
    name: str | None = None,
    higher_is_better: bool = True,
    bounds: tuple[float, float] | None = None,
) -> Any:
    """Makes a metric of a function about one `Row`. Write `@metric` or, as the built-in ones do, `@metric(version=1)`.

    The function returns a `Score` or a number. It may first yield lists of requests, and is sent their answers.
    `needs` lists fields, where "reference or response" takes either. `uses` lists "judge", "embedder" or both.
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
    parameters = definition.parameters(metric._given)
    signature = {"metric": f"{definition.name}:{definition.version}"}
    if shown := [f"{name}={_brief(value)}" for name, value in sorted(parameters.items()) if value is not None]:
        signature["parameters"] = ",".join(shown)
    if definition.code:
        signature["code"] = definition.code
    judge = embedder = None
    if "judge" in metric._models():
        judge = models.judge if metric.llm is None else judge_backend(metric.llm)
        signature |= {**judge.fingerprint(definition.templates), **({"explain": "on"} if explain else {})}
    if "embedder" in metric._models():
        embedder = models.embedder if metric.embeddings is None else embedder_backend(metric.embeddings)
        signature |= embedder.fingerprint()
    scorer = Scorer(metric.name, partial(definition.function, **parameters), definition.needs, judge, embedder, explain)
    return scorer, MetricInfo(definition.name, signature, definition.higher_is_better, definition.bounds)


def _brief(value: Any) -> str:
    text = json.dumps(json.loads(to_json(value)), separators=(",", ":"))
    return text if len(text) <= 60 else f"#{digest(value)[:12]}"
