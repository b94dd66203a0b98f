"""Other libraries' chat models as judges."""

from localeval.judges.wrappers.frameworks import LangchainLLMWrapper, LlamaIndexLLMWrapper

__all__ = ["LangchainLLMWrapper", "LlamaIndexLLMWrapper"]
