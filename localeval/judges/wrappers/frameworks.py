"""Wrappers for LangChain's and LlamaIndex's models. Neither library is imported until one of its models is called."""

import threading
from collections.abc import Sequence
from typing import Any, TypeVar

from localeval.core.errors import InputError
from localeval.judges.wrappers.base import WrappedChat, WrappedEmbedder
from localeval.utils.no_uploads import no_uploads_here

Wrapper = TypeVar("Wrapper", bound=WrappedChat | WrappedEmbedder)

_WRAPPERS_KEPT = 8
_lock = threading.Lock()
_recent: dict[int, Any] = {}


class LangchainLLMWrapper(WrappedChat):
    """A LangChain chat model or LLM as a judge."""

    def __init__(self, langchain_llm: Any, run_config: Any = None) -> None:
        super().__init__(_with_method(langchain_llm, "invoke", "a LangChain model"))

    def _chat(self, messages: Sequence[tuple[str, str]], options: dict[str, Any]) -> tuple[str, str | None, int, int]:
        with no_uploads_here():
            reply = self._model.invoke(list(messages), **options)
        if isinstance(reply, str):
            return reply, None, 0, 0
        metadata, usage = getattr(reply, "response_metadata", {}), getattr(reply, "usage_metadata", None) or {}
        text = reply.content if isinstance(reply.content, str) else str(reply.text)
        ending = metadata.get("finish_reason") or metadata.get("done_reason") or metadata.get("stop_reason")
        return text, ending, usage.get("input_tokens", 0), usage.get("output_tokens", 0)


class LlamaIndexLLMWrapper(WrappedChat):
    """A LlamaIndex LLM as a judge."""

    def __init__(self, llm: Any, run_config: Any = None) -> None:
        super().__init__(_with_method(llm, "chat", "a LlamaIndex LLM"))

    def _chat(self, messages: Sequence[tuple[str, str]], options: dict[str, Any]) -> tuple[str, str | None, int, int]:
        from llama_index.core.llms import ChatMessage

        reply = self._model.chat([ChatMessage(role=role, content=text) for role, text in messages], **options)
        choices, usage = getattr(reply.raw, "choices", None), getattr(reply.raw, "usage", None)
        counts = (getattr(usage, name, 0) or 0 for name in ("prompt_tokens", "completion_tokens"))
        return reply.message.content or "", choices[0].finish_reason if choices else None, next(counts), next(counts)


class LangchainEmbeddingsWrapper(WrappedEmbedder):
    """LangChain embeddings as an embedder."""

    def __init__(self, embeddings: Any, run_config: Any = None) -> None:
        super().__init__(_with_method(embeddings, "embed_documents", "LangChain embeddings"))

    def _embed(self, texts: list[str]) -> Sequence[Sequence[float]]:
        with no_uploads_here():
            return list(self._model.embed_documents(texts))


class LlamaIndexEmbeddingsWrapper(WrappedEmbedder):
    """A LlamaIndex embedding model as an embedder."""

    def __init__(self, embeddings: Any, run_config: Any = None) -> None:
        super().__init__(_with_method(embeddings, "get_text_embedding_batch", "a LlamaIndex embedding model"))

    def _embed(self, texts: list[str]) -> Sequence[Sequence[float]]:
        return list(self._model.get_text_embedding_batch(texts))


def wrap_chat(model: Any) -> WrappedChat:
    if isinstance(model, WrappedChat):
        return model
    if hasattr(model, "invoke"):
        return _wrapper(LangchainLLMWrapper, model)
    if hasattr(model, "chat") and hasattr(model, "complete"):
        return _wrapper(LlamaIndexLLMWrapper, model)
    raise InputError(
        f'llm= takes a judge spec such as "vllm:MODEL", a Judge, or a LangChain or LlamaIndex model, '
        f"and not a {type(model).__name__}."
    )


def wrap_embedder(model: Any) -> WrappedEmbedder:
    if isinstance(model, WrappedEmbedder):
        return model
    if hasattr(model, "embed_documents"):
        return _wrapper(LangchainEmbeddingsWrapper, model)
    if hasattr(model, "get_text_embedding_batch"):
        return _wrapper(LlamaIndexEmbeddingsWrapper, model)
    raise InputError(
        f"embeddings= takes a model's name or folder, or LangChain or LlamaIndex embeddings, "
        f"and not a {type(model).__name__}."
    )


def _wrapper(kind: type[Wrapper], model: Any) -> Wrapper:
    """The same one for the same model, so that separate calls share their batches and their cache."""
    with _lock:
        _recent[id(model)] = wrapper = _recent.pop(id(model), None) or kind(model)  # It keeps the model, and so its id.
        if len(_recent) > _WRAPPERS_KEPT:
            del _recent[next(iter(_recent))]
        return wrapper


def _with_method(model: Any, method: str, expected: str) -> Any:
    if not callable(getattr(model, method, None)):
        raise InputError(f"This wrapper takes {expected}, and a {type(model).__name__} has no {method} method.")
    return model
