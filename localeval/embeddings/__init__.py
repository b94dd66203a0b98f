"""Other libraries' embedding models as embedders, and Ragas's ways to make one."""

from localeval.api.factories import OpenAIEmbeddings, embedding_factory
from localeval.judges.wrappers.frameworks import LangchainEmbeddingsWrapper, LlamaIndexEmbeddingsWrapper

__all__ = ["LangchainEmbeddingsWrapper", "LlamaIndexEmbeddingsWrapper", "OpenAIEmbeddings", "embedding_factory"]
