"""Other libraries' chat models as judges, and Ragas's way to make one."""

from localeval.api.factories import llm_factory
from localeval.judges.wrappers.frameworks import LangchainLLMWrapper, LlamaIndexLLMWrapper

__all__ = ["LangchainLLMWrapper", "LlamaIndexLLMWrapper", "llm_factory"]
