"""An OpenAI client, read for its address and key alone. The requests are our own."""

from collections.abc import Sequence
from types import SimpleNamespace
from urllib.parse import urlsplit

from localeval.core.errors import InputError
from localeval.inference.event_loop import run_on_loop
from localeval.judges.chat.http import Address, Connection, keep_key
from localeval.judges.wrappers.base import WrappedEmbedder

_HOSTED = ("api.openai.com", "api.anthropic.com")  # Where clients point if they are told nothing else.


def client_url(client: object, base_url: str | None) -> str | None:
    if client is None and base_url is None:
        return None
    url = str(base_url or getattr(client, "base_url", ""))
    if not url or urlsplit(url).hostname in _HOSTED:
        raise InputError(
            "This client points at a hosted model, which would be sent your data. Leave out the client and the model, "
            'or give your own server, as in OpenAI(base_url="http://127.0.0.1:8000/v1").'
        )
    if isinstance(key := getattr(client, "api_key", None), str):
        keep_key(url, key)
    return Address.parse(url).url


class ServedEmbedder(WrappedEmbedder):
    def __init__(self, url: str, model: str | None) -> None:
        if not model:
            raise InputError(f"Name the embedding model that {url} serves, with model=.")
        super().__init__(SimpleNamespace(model=model, base_url=url))

    def _embed(self, texts: list[str]) -> Sequence[Sequence[float]]:
        async def ask() -> list[list[float]]:
            connection = Connection(Address(self._model.base_url))
            try:
                reply = await connection.request("/embeddings", {"model": self._model.model, "input": texts})
            finally:
                await connection.close()
            return [one["embedding"] for one in sorted(reply["data"], key=lambda one: one["index"])]

        return run_on_loop(ask())
