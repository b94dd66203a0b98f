"""Other libraries' embedding models as embedders."""

from localeval.judges.wrappers.frameworks import LangchainEmbeddingsWrapper, LlamaIndexEmbeddingsWrapper

__all__ = ["LangchainEmbeddingsWrapper", "LlamaIndexEmbeddingsWrapper"]
