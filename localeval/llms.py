"""Other libraries' chat models as judges."""

from localeval.judges.frameworks import LangchainLLMWrapper, LlamaIndexLLMWrapper

__all__ = ["LangchainLLMWrapper", "LlamaIndexLLMWrapper"]
