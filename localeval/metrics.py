"""The built-in metrics: a ready-made instance of each, and the classes that Ragas programs use."""

import warnings
from typing import Any

from localeval.engine.metric import Metric
from localeval.engine.metric import from_definition as _ready_made
from localeval.scoring.builtin import BUILT_IN as _BUILT_IN

__all__ = [
    "AnswerCorrectness", "AnswerRelevancy", "AnswerSimilarity", "ContextPrecision", "ContextPrecisionWithReference",
    "ContextPrecisionWithoutReference", "ContextRecall", "ContextUtilization", "FactualCorrectness", "Faithfulness",
    "LLMContextPrecisionWithReference", "LLMContextPrecisionWithoutReference", "LLMContextRecall", "NoiseSensitivity",
    "ResponseRelevancy", "SemanticSimilarity", "answer_correctness", "answer_relevancy", "answer_similarity",
    "context_precision", "context_recall", "context_utilization", "correctness", "exact_match", "factual_correctness",
    "faithfulness", "groundedness", "noise_sensitivity", "relevance", "retrieval_relevance", "semantic_similarity",
    "token_f1", "token_recall",
]  # fmt: skip


class AnswerCorrectness(Metric):
    """Takes `weights=[0.75, 0.25]`, for the statements and the cosine, `beta=1.0` and `soft=False`."""

    _definition = _BUILT_IN["answer_correctness"]


class SemanticSimilarity(Metric):
    """Takes `threshold=None`. With one, the score is 1 or 0."""

    _definition = _BUILT_IN["semantic_similarity"]


class FactualCorrectness(Metric):
    """Takes `mode="f1"` (or "precision", "recall") and `beta=1.0`."""

    _definition = _BUILT_IN["factual_correctness"]

    def __init__(self, *models: Any, atomicity: str = "low", coverage: str = "low", **settings: Any) -> None:
        if (atomicity, coverage) != ("low", "low"):
            warnings.warn("atomicity and coverage have no effect: a text is split once for all metrics.", stacklevel=2)
        super().__init__(*models, **settings)


class Faithfulness(Metric):
    """Takes `soft=False`. With True, a statement counts by its probability."""

    _definition = _BUILT_IN["faithfulness"]


class AnswerRelevancy(Metric):
    """Takes `strictness=3`, the number of questions."""

    _definition = _BUILT_IN["answer_relevancy"]


class ContextPrecision(Metric):
    _definition = _BUILT_IN["context_precision"]


class ContextUtilization(Metric):
    _definition = _BUILT_IN["context_utilization"]


class ContextRecall(Metric):
    _definition = _BUILT_IN["context_recall"]


class NoiseSensitivity(Metric):
    """Takes `mode="relevant"` (or "irrelevant"). Lower is better."""

    _definition = _BUILT_IN["noise_sensitivity"]


class AnswerSimilarity(SemanticSimilarity):
    _default_name = "answer_similarity"


class LLMContextPrecisionWithReference(ContextPrecision):
    _default_name = "llm_context_precision_with_reference"


class LLMContextPrecisionWithoutReference(ContextUtilization):
    _default_name = "llm_context_precision_without_reference"


class ContextPrecisionWithReference(ContextPrecision):
    _default_name = "context_precision_with_reference"


class ContextPrecisionWithoutReference(ContextUtilization):
    _default_name = "context_precision_without_reference"


LLMContextRecall = ContextRecall
ResponseRelevancy = AnswerRelevancy

answer_correctness = AnswerCorrectness()
semantic_similarity = SemanticSimilarity()
factual_correctness = FactualCorrectness()
faithfulness = Faithfulness()
answer_relevancy = AnswerRelevancy()
context_precision = ContextPrecision()
context_utilization = ContextUtilization()
context_recall = ContextRecall()
noise_sensitivity = NoiseSensitivity()
answer_similarity = AnswerSimilarity()
correctness = _ready_made(_BUILT_IN["correctness"])
relevance = _ready_made(_BUILT_IN["relevance"])
groundedness = _ready_made(_BUILT_IN["groundedness"])
retrieval_relevance = _ready_made(_BUILT_IN["retrieval_relevance"])
exact_match = _ready_made(_BUILT_IN["exact_match"])
token_f1 = _ready_made(_BUILT_IN["token_f1"])
token_recall = _ready_made(_BUILT_IN["token_recall"])
