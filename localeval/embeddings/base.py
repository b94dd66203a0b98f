"""Where Ragas programs import these from."""

from localeval.embeddings import LangchainEmbeddingsWrapper, embedding_factory

__all__ = ["LangchainEmbeddingsWrapper", "embedding_factory"]
