"""Ragas's ways to make a judge and an embedder."""

import asyncio
from collections.abc import Iterable
from typing import Any

from localeval.core.errors import InputError
from localeval.core.requests import Embed, Steps
from localeval.engine import background
from localeval.engine.cache import cache_path
from localeval.engine.judge import EmbedderLike, Judge, embedder_backend
from localeval.engine.runner import Job, Task
from localeval.engine.structured_output import Answer
from localeval.judges.wrappers.clients import ServedEmbedder, client_url

_HOSTED_MODELS = ("gpt-3", "gpt-4", "gpt-5", "o1", "o3", "o4", "claude", "gemini", "text-embedding")


class RagasJudge(Judge):
    """A `Judge` that also has the methods of Ragas's models. `llm_factory` makes it."""

    def generate(self, prompt: str, response_model: type[Answer]) -> Answer:
        return self.with_structured_output(response_model).invoke(prompt)

    async def agenerate(self, prompt: str, response_model: type[Answer]) -> Answer:
        return await self.with_structured_output(response_model).ainvoke(prompt)


class Embeddings:
    """An embedder, with the methods of Ragas's. `embedding_factory` makes it."""

    def __init__(self, embedder: EmbedderLike | None) -> None:
        self._embedder = embedder

    def embed_texts(self, texts: Iterable[str]) -> list[list[float]]:
        def ask() -> Steps[list[Any]]:
            return (yield [Embed(text) for text in texts])

        job: background.TaskJob[list[Any]] = Job(("vectors", Task(ask(), None, embedder_backend(self._embedder))))
        return [vector.tolist() for vector in background.submit(job, cache_path()).result()]

    def embed_text(self, text: str) -> list[float]:
        return self.embed_texts([text])[0]

    async def aembed_texts(self, texts: Iterable[str]) -> list[list[float]]:
        return await asyncio.to_thread(self.embed_texts, texts)

    async def aembed_text(self, text: str) -> list[float]:
        return (await self.aembed_texts([text]))[0]

    embed_documents, embed_query = embed_texts, embed_text


def llm_factory(
    model: str | None = None,
    provider: str = "openai",
    client: object = None,
    *,
    base_url: str | None = None,
    **from_ragas: object,
) -> RagasJudge:
    """Makes a judge, as Ragas's function of this name does.

    Args:
        model: With a client, which of its server's models to use. Otherwise a spec as for `--judge`, or None for the
            best judge for this machine.
        provider: Accepted for Ragas programs, and not used.
        client: An OpenAI client. Its `base_url` is the judge URL, and its key is sent there.
        base_url: The judge URL, in place of a client.
        **from_ragas: Options such as `temperature` and `max_tokens` are accepted and not used: a judge is greedy.

    Returns:
        A `Judge` that also has `generate(prompt, response_model)` and `agenerate`.

    Raises:
        InputError: The model or the client is a hosted one.

    Example:
        >>> from localeval.llms import llm_factory
        >>> llm_factory("qwen3", base_url="http://127.0.0.1:8000/v1")
        Judge('http://127.0.0.1:8000/v1')
    """
    if url := client_url(client, base_url):
        return RagasJudge(url, judge_model=model)
    return RagasJudge(_local(model))


def embedding_factory(
    provider: str = "openai",
    model: str | None = None,
    run_config: object = None,
    client: object = None,
    *,
    base_url: str | None = None,
    **from_ragas: object,
) -> Embeddings:
    """Makes an embedder, as Ragas's function of this name does.

    Args:
        provider: Accepted for Ragas programs. A model's name in its place is taken as the model.
        model: With a client, which of its server's models to use. Otherwise a sentence-transformers model, or None for
            the default one.
        run_config: Accepted for Ragas programs, and not used.
        client: An OpenAI client with a `base_url`.
        base_url: The server's URL, in place of a client.
        **from_ragas: Options such as `interface` are accepted and not used.

    Returns:
        An embedder to pass as `embeddings=`. It has `embed_text`, `embed_texts` and their async forms.

    Raises:
        InputError: The model or the client is a hosted one.

    Example:
        >>> from localeval.embeddings import embedding_factory
        >>> embeddings = embedding_factory("huggingface", "sentence-transformers/all-MiniLM-L6-v2")
    """
    model = model or (provider if "/" in provider or "-" in provider else None)
    url = client_url(client, base_url)
    return Embeddings(ServedEmbedder(url, model) if url else _local(model))


class OpenAIEmbeddings(Embeddings):
    """`embedding_factory`, under the name of Ragas's class.

    Args:
        client: An OpenAI client with a `base_url`, or None for an embedder in this process.
        model: As for `embedding_factory`.

    Example:
        >>> from localeval.embeddings import OpenAIEmbeddings
        >>> embeddings = OpenAIEmbeddings()
    """

    def __init__(self, client: object = None, model: str | None = None) -> None:
        super().__init__(embedding_factory(model=model, client=client)._embedder)


def _local(model: str | None) -> str | None:
    if model and model.lower().startswith(_HOSTED_MODELS):
        raise InputError(
            f"{model} is a hosted model, and no other is used in its name. Leave it out to use the default one on this "
            "machine, or give a client whose base_url is your own server."
        )
    return model
