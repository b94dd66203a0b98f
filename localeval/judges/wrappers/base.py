"""Models that another library runs. They are known only by what they say of themselves, and may ignore a grammar."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

from localeval.core.backend import request_context
from localeval.core.errors import LocalevalError, RequestFailed, RunIncomplete, TooLong, describe
from localeval.core.requests import Embed, Request, check_max_evidence
from localeval.core.signature import Signature
from localeval.inference.scheduling import Batcher, PrioritySemaphore, gather, run_in_thread
from localeval.inference.special_tokens import SpecialTokens
from localeval.judges.chat.completion import (
    CONTEXT_OVERFLOW,
    DEFAULT_WINDOW,
    Call,
    Capabilities,
    Completion,
    response_format,
)
from localeval.judges.chat.judge import ChatJudge
from localeval.judges.embedder import unit_vector
from localeval.judges.templates import Templates
from localeval.text.evidence import divide
from localeval.text.words import estimate_tokens

_CONCURRENCY = 16
_FAILURES_IN_A_ROW = 50
_EMBEDDED_TOKENS = 256
_UNREACHABLE = re.compile(r"Connect|Authentication|PermissionDenied|NotFound")
_THINKING = re.compile(r"<think>.*?</think>", re.DOTALL)


class _Wrapped:
    def __init__(self, model: Any) -> None:
        self._model = model
        self._token = os.urandom(4).hex()

    @property
    def _name(self) -> str | None:
        return self._attribute("model_name", "model", "model_id", "repo_id", "deployment_name")

    @property
    def _identity(self) -> str:
        # With no name, nothing tells it from another model, so its answers are cached for this object alone.
        identity = f"{type(self._model).__name__}:{self._name or f'unnamed-{self._token}'}"
        address = urlsplit(self._attribute("openai_api_base", "api_base", "base_url", "endpoint_url") or "")
        return identity + (f"@{address.netloc.rpartition('@')[2]}{address.path}" if address.netloc else "")

    async def close(self) -> None:
        """The model is its owner's to close."""

    def _attribute(self, *names: str) -> str | None:
        values = (getattr(self._model, name, None) for name in names)
        return next((value for value in values if isinstance(value, str) and value not in ("", "unknown")), None)

    def _translated(self, error: Exception) -> LocalevalError:
        """An error fails its row, unless it shows that every row would fail."""
        if isinstance(error, LocalevalError):
            return error
        message = f"{self._identity} raised {describe(error)[:300]}"
        if CONTEXT_OVERFLOW.search(message):
            return TooLong(message)
        return RunIncomplete(message) if _UNREACHABLE.search(type(error).__name__) else RequestFailed(message)


class WrappedChat(_Wrapped, ABC):
    concurrency = _CONCURRENCY

    def __init__(self, model: Any, max_evidence: int | None, prompt_version: int | None) -> None:
        super().__init__(model)
        check_max_evidence(max_evidence)
        self._max_evidence = max_evidence
        self._templates = Templates("chat", None, prompt_version)
        self._failures = 0
        self._semaphore = PrioritySemaphore(_CONCURRENCY)
        self._speaks_openai = any("OpenAI" in base.__name__ for base in type(model).__mro__)
        self._takes_schema = self._speaks_openai

    @abstractmethod
    def _chat(self, messages: Sequence[tuple[str, str]], options: dict[str, Any]) -> tuple[str, str | None, int, int]:
        """The reply, why it ended, and the prompt and generated tokens."""

    @cached_property
    def _judge(self) -> ChatJudge:
        return ChatJudge(self, self._templates)

    def fingerprint(self) -> Signature:
        temperature = 0 if self._speaks_openai else getattr(self._model, "temperature", "unknown")
        return {"judge": f"wrapped:{self._identity}", "checkpoint": "unverified", "temperature": str(temperature)}

    async def capabilities(self) -> Capabilities:
        return Capabilities(
            self._name or type(self._model).__name__, DEFAULT_WINDOW, SpecialTokens(), bare_labels=False
        )

    async def complete(self, call: Call) -> Completion:
        usage = request_context.get().usage
        async with self._semaphore:
            usage.model_calls += 1
            try:
                reply = await run_in_thread(self._send, call, threads=4 * _CONCURRENCY)
            except Exception as error:
                failure = self._translated(error)
                self._failures += not isinstance(failure, TooLong)
                raise (RunIncomplete(str(failure)) if self._failures >= _FAILURES_IN_A_ROW else failure) from error
        self._failures = 0
        text, ending, prompt_tokens, generated_tokens = reply
        usage.prompt_tokens += prompt_tokens
        usage.generated_tokens += generated_tokens
        return Completion(_json_within(text), finished=str(ending).lower() not in ("length", "max_tokens"))

    def _send(self, call: Call) -> tuple[str, str | None, int, int]:
        if not self._speaks_openai:
            return self._chat(call.messages, {})
        options = {"temperature": 0, "max_tokens": call.max_tokens, "frequency_penalty": call.frequency_penalty}
        if not (self._takes_schema and call.schema):
            return self._chat(call.messages, options)
        body = (getattr(self._model, "extra_body", None) or {}) | {"response_format": response_format(call.schema)}
        try:
            return self._chat(call.messages, options | {"extra_body": body})
        except Exception as error:
            if getattr(error, "status_code", None) not in (400, 422) or CONTEXT_OVERFLOW.search(str(error)):
                raise
        reply = self._chat(call.messages, options)
        self._takes_schema = False
        return reply


class WrappedEmbedder(_Wrapped, ABC):
    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self._batcher: Batcher[str, Any] = Batcher(self._embed_batch, lambda _: 1, 32)

    @abstractmethod
    def _embed(self, texts: list[str]) -> Sequence[Sequence[float]]: ...

    def fingerprint(self, templates: Iterable[str] = ()) -> Signature:
        size = getattr(self._model, "dimensions", None)
        return {"embedder": f"wrapped:{self._identity},unverified" + (f",{size}" if size else "")}

    async def answer(self, request: Request) -> Any:
        assert isinstance(request, Embed)
        chunks = divide(request.text, _EMBEDDED_TOKENS)
        vectors = await gather(map(self._batcher.submit, chunks))
        return unit_vector(
            sum(unit_vector(one) * estimate_tokens(chunk) for one, chunk in zip(vectors, chunks, strict=True))
        )

    def _embed_batch(self, texts: list[str]) -> Sequence[Sequence[float]]:
        try:
            vectors = self._embed(texts)
        except Exception as error:
            raise self._translated(error) from error
        if len(vectors) != len(texts):
            raise RequestFailed(f"{self._identity} gave {len(vectors)} vectors for {len(texts)} texts")
        return vectors


def _json_within(text: str) -> str:
    """The JSON object in a reply that may have prose or a code fence around it."""
    text = _THINKING.sub("", text)
    start, end = text.find("{"), text.rfind("}")
    return text[start : end + 1] if 0 <= start < end else text
