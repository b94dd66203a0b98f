"""The public handle on a judge, and the choice of back ends for a run."""

import logging
import os
from collections.abc import Mapping
from functools import cached_property
from types import TracebackType
from typing import TYPE_CHECKING, Self, TypeAlias

from localeval.core.backend import Backend
from localeval.core.errors import InputError
from localeval.core.requests import MAX_EVIDENCE
from localeval.inference.event_loop import run_on_loop
from localeval.judges.catalogue import embedder_settings, judge_settings, stages
from localeval.judges.registry import backend_for
from localeval.judges.wrappers.base import WrappedChat, WrappedEmbedder
from localeval.judges.wrappers.frameworks import wrap_chat, wrap_embedder
from localeval.utils.protocols import (
    LangchainEmbeddings,
    LangchainModel,
    LlamaIndexEmbeddings,
    LlamaIndexModel,
    PathLike,
)

if TYPE_CHECKING:
    from localeval.engine.structured_output import Answer, StructuredJudge

logger = logging.getLogger(__name__)


class Judge:
    """A judge and its options, to pass as `llm=`. Nothing loads until a request needs it, and then once per process.

    Used as a context manager, it closes at the end of the block.

    Args:
        model: A spec as for `--judge`: a catalogue name, `vllm:MODEL`, `hf:MODEL`, `verifier:MODEL`,
            `cascade:FIRST,SECOND`, a URL, a TOML file or a folder from `train`. `None` picks the best judge for this
            machine.
        judge_model: Which of a judge URL's models to use.
        engine_options: Options of `vllm serve`, by name.
        prompts: A folder of your own prompt templates.
        prompt_version: 1 for the first release's prompts, and its way to split a text. The default is the latest, 2.
        concurrency: The most requests in flight to a server.
        trust_remote_code: Whether the model may run its own code.
        fast: Whether a chat judge splits texts by rules, and so writes only verdicts.
        max_evidence: The characters of evidence to read for each statement, the most relevant first. Default 32,000.
        temperature: Accepted for compatibility. It must be 0 or `None`.

    Raises:
        InputError: If the spec is unknown, or an option is invalid or does not apply to this kind of judge.

    Example:
        >>> from localeval import Judge
        >>> Judge("http://127.0.0.1:8000/v1", concurrency=8, max_evidence=100_000)
        Judge('http://127.0.0.1:8000/v1')
    """

    def __init__(
        self,
        model: PathLike | None = None,
        *,
        judge_model: str | None = None,
        engine_options: Mapping[str, object] | None = None,
        prompts: PathLike | None = None,
        prompt_version: int | None = None,
        concurrency: int | None = None,
        trust_remote_code: bool = False,
        fast: bool = False,
        max_evidence: int | None = None,
        temperature: float | None = 0,
    ) -> None:
        if temperature:
            raise InputError(
                "A judge is always greedy, so that its verdicts repeat. Set temperature=0 or leave it out."
            )
        self._settings, self._choice = judge_settings(
            None if model is None else os.fspath(model),
            model=judge_model,
            engine=engine_options,
            prompts=None if prompts is None else os.fspath(prompts),
            prompt_version=prompt_version,
            concurrency=concurrency,
            fast=fast or None,
            max_evidence=max_evidence,
            trust_remote_code=trust_remote_code or None,
        )

    def with_structured_output(
        self,
        schema: "type[Answer]",
        *,
        method: str | None = None,
        strict: bool | None = None,
        include_raw: bool = False,
    ) -> "StructuredJudge[Answer]":
        """Makes a judge that answers prompts in a schema, as LangChain's method of this name does.

        Args:
            schema: A Pydantic class or a TypedDict. Every reply is constrained to it and validated.
            method: Accepted for compatibility, and ignored.
            strict: Accepted for compatibility, and ignored.
            include_raw: Accepted for compatibility. It must be false.

        Returns:
            An object whose `invoke`, `ainvoke` and `batch` give instances of the schema.

        Raises:
            InputError: If the schema is of another kind, or `include_raw` is true.

        Example:
            >>> from pydantic import BaseModel
            >>> from localeval import Judge
            >>> class Grade(BaseModel):
            ...     correct: bool
            >>> grader = Judge("embedded").with_structured_output(Grade)
            >>> grader.invoke("Is Paris the capital of France?")  # doctest: +SKIP
            Grade(correct=True)
        """
        from localeval.engine.structured_output import StructuredJudge

        if include_raw:
            raise InputError("A reply is always valid, so there is no raw one to inspect. Leave out include_raw.")
        return StructuredJudge(self._settings, schema)

    def close(self) -> None:
        """Stops the judge's server or frees its model now, and not when the process ends. Using it again restarts it.

        Example:
            >>> from localeval import Judge
            >>> Judge("http://127.0.0.1:8000/v1").close()
        """
        run_on_loop(backend_for(self._settings).close())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Judge({self._settings.spec!r})"


JudgeLike: TypeAlias = PathLike | Judge | WrappedChat | LangchainModel | LlamaIndexModel
EmbedderLike: TypeAlias = PathLike | WrappedEmbedder | LangchainEmbeddings | LlamaIndexEmbeddings


def as_judge(llm: JudgeLike | None) -> Judge | WrappedChat:
    """A `Judge` for a spec, and a wrapper for another library's model. Logs which judge `auto` chose."""
    judge = Judge(llm) if llm is None or isinstance(llm, str | os.PathLike) else llm
    if not isinstance(judge, Judge):
        return wrap_chat(judge)
    if judge._choice:
        logger.info("%s", judge._choice)
    return judge


def embedder_backend(embeddings: EmbedderLike | None) -> Backend:
    embeddings = getattr(embeddings, "_embedder", embeddings)  # What `embedding_factory` gives stands for one.
    if embeddings is None or isinstance(embeddings, str | os.PathLike):
        return backend_for(embedder_settings(None if embeddings is None else os.fspath(embeddings)))
    return wrap_embedder(embeddings)


class Models:
    """A run's default judge and embedder, each looked up only if a metric uses it."""

    def __init__(self, llm: JudgeLike | None = None, embeddings: EmbedderLike | None = None) -> None:
        self._llm, self._embeddings = llm, embeddings

    @cached_property
    def judge(self) -> Backend:
        return backend_for(self._chosen._settings) if isinstance(self._chosen, Judge) else self._chosen._judge

    @cached_property
    def max_evidence(self) -> int | None:
        """The judge's own limit, if it is not the default. A cascade with none takes the larger of its stages'."""
        if isinstance(self._chosen, Judge):
            settings = self._chosen._settings
            limit = settings.max_evidence or max(stage.max_evidence or MAX_EVIDENCE for stage in stages(settings))
        else:
            limit = self._chosen._max_evidence or MAX_EVIDENCE
        return None if limit == MAX_EVIDENCE else limit

    def warn_if_untrained(self, metric: str) -> None:
        # `faithfulness` asks a judge just what `groundedness` does.
        like = "groundedness" if metric == "faithfulness" else metric
        for stage in stages(self._chosen._settings) if isinstance(self._chosen, Judge) else ():
            if stage.trained_for and like not in stage.trained_for:
                logger.warning(
                    "%s was trained for %s, and not for %s. Measure it on that with `localeval agree`.",
                    stage.spec, " and ".join(stage.trained_for), metric,
                )  # fmt: skip

    @cached_property
    def embedder(self) -> Backend:
        return embedder_backend(self._embeddings)

    @cached_property
    def _chosen(self) -> Judge | WrappedChat:
        return as_judge(self._llm)
