"""What the runner needs of a judge or an embedder."""

from collections.abc import Iterable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

from localeval.core.requests import Request
from localeval.core.signature import Signature


@dataclass
class Usage:
    """The work that one run caused."""

    requests: int = 0
    cached: int = 0
    prompt_tokens: int = 0
    generated_tokens: int = 0
    model_calls: int = 0  # Prompts and texts that were given to a model. One request may take many, or none.


@dataclass(frozen=True)
class RequestContext:
    """Goes with a request through a back end. Low numbers go first, so that rows finish roughly in order."""

    priority: int
    usage: Usage


request_context: ContextVar[RequestContext] = ContextVar("request_context")


class Backend(Protocol):
    def fingerprint(self, templates: Iterable[str] = ()) -> Signature:
        """All that can change an answer, including the named prompt templates. Loads no model."""

    async def answer(self, request: Request) -> Any:
        """Raises `RequestFailed` for this request alone, and any other error to end the run."""

    async def close(self) -> None:
        """Frees the model or server. The next request starts it again."""


@runtime_checkable
class Refreshable(Protocol):
    """Something that can change under a process that lives long, as a notebook's does."""

    def refresh(self) -> None:
        """Looks again, before a run."""
