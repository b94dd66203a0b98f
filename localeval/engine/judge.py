"""The public handle on a judge, and the choice of back ends for a run."""

import logging
import os
from collections.abc import Mapping
from functools import cached_property
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self, TypeAlias

from localeval.core.backend import Backend
from localeval.core.errors import InputError
from localeval.core.protocols import (
    LangchainEmbeddings,
    LangchainModel,
    LlamaIndexEmbeddings,
    LlamaIndexModel,
    PathLike,
)
from localeval.inference.event_loop import run_on_loop
from localeval.judges.catalogue import embedder_settings, judge_settings
from localeval.judges.registry import backend_for
from localeval.judges.wrappers.base import WrappedChat, WrappedEmbedder
from localeval.judges.wrappers.frameworks import wrap_chat, wrap_embedder

if TYPE_CHECKING:
    from localeval.engine.structured_output import StructuredJudge

logger = logging.getLogger(__name__)


class Judge:
    """A judge, named as for `--judge`. Nothing loads until a request needs it, and then once per process."""

    def __init__(
        self,
        model: str | os.PathLike[str] | None = None,
        *,
        judge_model: str | None = None,
        engine_options: Mapping[str, Any] | None = None,
        prompts: str | os.PathLike[str] | None = None,
        concurrency: int | None = None,
        trust_remote_code: bool = False,
        fast: bool = False,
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
            concurrency=concurrency,
            fast=fast or None,
            trust_remote_code=trust_remote_code or None,
        )

    def with_structured_output(
        self, schema: type, *, method: str | None = None, strict: bool | None = None, include_raw: bool = False
    ) -> "StructuredJudge":
        """Answers in a Pydantic class or a TypedDict. Every reply is held to it, whatever `method` and `strict` say."""
        from localeval.engine.structured_output import StructuredJudge

        if include_raw:
            raise InputError("A reply is always valid, so there is no raw one to inspect. Leave out include_raw.")
        return StructuredJudge(self._settings, schema)

    def close(self) -> None:
        """Stops the judge's server or frees its model now, and not when the process ends."""
        run_on_loop(backend_for(self._settings).close())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Judge({self._settings.spec!r})"


JudgeLike: TypeAlias = PathLike | Judge | WrappedChat | LangchainModel | LlamaIndexModel
EmbedderLike: TypeAlias = PathLike | WrappedEmbedder | LangchainEmbeddings | LlamaIndexEmbeddings


def as_judge(llm: Any) -> Any:
    """A `Judge` for a spec, and anything else as it is. Says which was chosen, if the choice was ours."""
    judge = Judge(llm) if llm is None or isinstance(llm, str | os.PathLike) else llm
    if isinstance(judge, Judge) and judge._choice:
        logger.info("%s", judge._choice)
    return judge


def judge_backend(llm: Any) -> Backend:
    judge = as_judge(llm)
    return backend_for(judge._settings) if isinstance(judge, Judge) else wrap_chat(judge)._judge


def embedder_backend(embeddings: Any) -> Backend:
    if embeddings is None or isinstance(embeddings, str | os.PathLike):
        return backend_for(embedder_settings(None if embeddings is None else os.fspath(embeddings)))
    return wrap_embedder(embeddings)


class Models:
    """A run's default judge and embedder, each looked up only if a metric uses it."""

    def __init__(self, llm: Any = None, embeddings: Any = None) -> None:
        self._llm, self._embeddings = llm, embeddings

    @cached_property
    def judge(self) -> Backend:
        return judge_backend(self._llm)

    @cached_property
    def embedder(self) -> Backend:
        return embedder_backend(self._embeddings)
