"""Where Ragas programs import these from."""

from localeval.llms import LangchainLLMWrapper, llm_factory

__all__ = ["LangchainLLMWrapper", "llm_factory"]
