"""The types of what users hand in from other libraries. They are structural, so no such library is imported."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Protocol, TypeAlias

PathLike: TypeAlias = str | os.PathLike[str]

Data: TypeAlias = PathLike | Iterable[object] | Mapping[str, Sequence[object]]
"""A path, `run:RUN` or `hf:ORG/NAME`; a DataFrame or a Hugging Face dataset; a dict of columns; or rows."""


class LangchainModel(Protocol):
    def invoke(self, input: Any, /) -> object: ...


class LlamaIndexModel(Protocol):
    def chat(self, messages: Any, /) -> object: ...


class LangchainEmbeddings(Protocol):
    def embed_documents(self, texts: list[str], /) -> Sequence[Sequence[float]]: ...


class LlamaIndexEmbeddings(Protocol):
    def get_text_embedding_batch(self, texts: list[str], /) -> Sequence[Sequence[float]]: ...
