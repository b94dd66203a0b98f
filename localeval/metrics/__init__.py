"""The built-in metrics: a ready-made instance of each, and the classes that Ragas programs use."""

import warnings
from dataclasses import replace as _replace

from localeval.api.prompted import (
    AspectCritic,
    DiscreteMetric,
    MetricResult,
    NumericMetric,
    RubricsScore,
    discrete_metric,
    numeric_metric,
)
from localeval.engine.judge import EmbedderLike, JudgeLike
from localeval.engine.metric import Metric
from localeval.engine.metric import from_definition as _ready_made
from localeval.scoring.builtin import BUILT_IN as _BUILT_IN
from localeval.scoring.goal_accuracy import ignoring_reference as _ignoring_reference

__all__ = [
    "AgentGoalAccuracy",
    "AgentGoalAccuracyWithReference",
    "AgentGoalAccuracyWithoutReference",
    "AnswerCorrectness",
    "AnswerRelevancy",
    "AnswerSimilarity",
    "AspectCritic",
    "ContextPrecision",
    "ContextPrecisionWithReference",
    "ContextPrecisionWithoutReference",
    "ContextRecall",
    "ContextUtilization",
    "DiscreteMetric",
    "FactualCorrectness",
    "Faithfulness",
    "LLMContextPrecisionWithReference",
    "LLMContextPrecisionWithoutReference",
    "LLMContextRecall",
    "MetricResult",
    "NoiseSensitivity",
    "NumericMetric",
    "ResponseRelevancy",
    "RubricsScore",
    "SemanticSimilarity",
    "ToolCallAccuracy",
    "ToolCallF1",
    "answer_correctness",
    "answer_relevancy",
    "answer_similarity",
    "choice_match",
    "citation_precision",
    "citation_recall",
    "context_precision",
    "context_recall",
    "context_utilization",
    "correctness",
    "discrete_metric",
    "exact_match",
    "factual_correctness",
    "faithfulness",
    "goal_accuracy",
    "groundedness",
    "mrr",
    "ndcg",
    "noise_sensitivity",
    "numeric_match",
    "numeric_metric",
    "precision_at_k",
    "recall_at_k",
    "relevance",
    "retrieval_relevance",
    "semantic_similarity",
    "token_f1",
    "token_recall",
    "tool_call_accuracy",
    "tool_call_f1",
]  # fmt: skip


class AnswerCorrectness(Metric):
    """The F-score of the response's statements against the reference's, blended with the cosine of the two texts.

    Args:
        weights: Those of the F-score and the cosine. The default is `[0.75, 0.25]`.
        beta: How many times as much recall counts as precision. The default is 1.
        soft: With True, a statement counts by the probability that it is supported.

    Raises:
        InputError: A parameter is unknown, or its value is not valid.

    Example:
        >>> from localeval.metrics import AnswerCorrectness
        >>> AnswerCorrectness(weights=[1, 0])
        answer_correctness(weights=[1, 0])
    """

    _definition = _BUILT_IN["answer_correctness"]


class SemanticSimilarity(Metric):
    """The cosine of the response's and the reference's embeddings.

    Args:
        threshold: With one, the score is 1 from that cosine up, and otherwise 0.

    Raises:
        InputError: A parameter is unknown, or its value is not valid.

    Example:
        >>> from localeval.metrics import SemanticSimilarity
        >>> SemanticSimilarity(threshold=0.8)
        semantic_similarity(threshold=0.8)
    """

    _definition = _BUILT_IN["semantic_similarity"]


class FactualCorrectness(Metric):
    """Precision over the response's statements, recall over the reference's, or their F-score.

    Args:
        llm: Its own judge, as for any `Metric`.
        embeddings: Not used.
        name: The name of its score in a run.
        **parameters: `mode` and `beta`.
        mode: "f1" (the default), "precision" or "recall".
        beta: How many times as much recall counts as precision. The default is 1.
        atomicity: Accepted for Ragas programs. A text is split once for all metrics, so it has no effect.
        coverage: Likewise.

    Raises:
        InputError: A parameter is unknown, or its value is not valid.

    Example:
        >>> from localeval.metrics import FactualCorrectness
        >>> FactualCorrectness(mode="recall")
        factual_correctness(mode='recall')
    """

    _definition = _BUILT_IN["factual_correctness"]

    def __init__(
        self,
        llm: JudgeLike | None = None,
        embeddings: EmbedderLike | None = None,
        *,
        name: str | None = None,
        atomicity: str = "low",
        coverage: str = "low",
        **parameters: object,
    ) -> None:
        if (atomicity, coverage) != ("low", "low"):
            warnings.warn("atomicity and coverage have no effect: a text is split once for all metrics.", stacklevel=2)
        super().__init__(llm, embeddings, name=name, **parameters)


class Faithfulness(Metric):
    """The share of the response's statements that the contexts support.

    Args:
        soft: With True, a statement counts by the probability that it is supported.

    Raises:
        InputError: A parameter is unknown, or its value is not valid.

    Example:
        >>> from localeval.metrics import Faithfulness
        >>> Faithfulness(soft=True)
        faithfulness(soft=True)
    """

    _definition = _BUILT_IN["faithfulness"]


class AnswerRelevancy(Metric):
    """How like the real question those are that the judge would guess from the response alone.

    Args:
        strictness: The number of questions, from 1 to 10. The default is 3.

    Raises:
        InputError: A parameter is unknown, or its value is not valid.

    Example:
        >>> from localeval.metrics import AnswerRelevancy
        >>> AnswerRelevancy(strictness=1)
        answer_relevancy(strictness=1)
    """

    _definition = _BUILT_IN["answer_relevancy"]


class ContextPrecision(Metric):
    """How high the contexts that help to reach the reference, or else the response, are ranked."""

    _definition = _BUILT_IN["context_precision"]


class ContextUtilization(Metric):
    """How high the contexts that help to reach the response are ranked."""

    _definition = _BUILT_IN["context_utilization"]


class ContextRecall(Metric):
    """The share of the reference's statements that the contexts support."""

    _definition = _BUILT_IN["context_recall"]


class NoiseSensitivity(Metric):
    """The share of the response's statements that are wrong and come from the contexts. Lower is better.

    Args:
        mode: Which contexts count: the "relevant" ones (the default) or the "irrelevant" ones.

    Raises:
        InputError: A parameter is unknown, or its value is not valid.

    Example:
        >>> from localeval.metrics import NoiseSensitivity
        >>> NoiseSensitivity(mode="irrelevant")
        noise_sensitivity(mode='irrelevant')
    """

    _definition = _BUILT_IN["noise_sensitivity"]


class AnswerSimilarity(SemanticSimilarity):
    """`SemanticSimilarity`, under another name that Ragas gives it."""

    _default_name = "answer_similarity"


class LLMContextPrecisionWithReference(ContextPrecision):
    """`ContextPrecision`, under another name that Ragas gives it."""

    _default_name = "llm_context_precision_with_reference"


class LLMContextPrecisionWithoutReference(ContextUtilization):
    """`ContextUtilization`, under another name that Ragas gives it."""

    _default_name = "llm_context_precision_without_reference"


class ContextPrecisionWithReference(ContextPrecision):
    """`ContextPrecision`, under another name that Ragas gives it."""

    _default_name = "context_precision_with_reference"


class ContextPrecisionWithoutReference(ContextUtilization):
    """`ContextUtilization`, under another name that Ragas gives it."""

    _default_name = "context_precision_without_reference"


class ToolCallF1(Metric):
    """The F1 of the distinct tool calls that were made and that were expected."""

    _definition = _BUILT_IN["tool_call_f1"]


class ToolCallAccuracy(Metric):
    """0 unless just the expected tools were called, and then the mean share of expected arguments that match.

    Args:
        strict_order: Ragas's word for `ordered`: whether the calls must come in the expected order.
        name: The name of its score in a run.
        **parameters: `ordered`.

    Example:
        >>> from localeval.metrics import ToolCallAccuracy
        >>> ToolCallAccuracy(strict_order=False)
        tool_call_accuracy(ordered=False)
    """

    _definition = _BUILT_IN["tool_call_accuracy"]

    def __init__(self, strict_order: bool = True, *, name: str | None = None, **parameters: bool) -> None:
        super().__init__(None, None, name=name, **({} if strict_order else {"ordered": False}) | parameters)


class AgentGoalAccuracyWithReference(Metric):
    """`goal_accuracy`, under the name that Ragas gives it."""

    _definition = _BUILT_IN["goal_accuracy"]
    _default_name = "agent_goal_accuracy"


class AgentGoalAccuracyWithoutReference(AgentGoalAccuracyWithReference):
    """`goal_accuracy` against what the user asked for, even where there is a reference."""

    _definition = _replace(_BUILT_IN["goal_accuracy"], name="goal_accuracy_as_asked", function=_ignoring_reference)


AgentGoalAccuracy = AgentGoalAccuracyWithReference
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
numeric_match = _ready_made(_BUILT_IN["numeric_match"])
choice_match = _ready_made(_BUILT_IN["choice_match"])
token_f1 = _ready_made(_BUILT_IN["token_f1"])
token_recall = _ready_made(_BUILT_IN["token_recall"])
tool_call_f1 = ToolCallF1()
tool_call_accuracy = ToolCallAccuracy()
goal_accuracy = _ready_made(_BUILT_IN["goal_accuracy"])
citation_precision = _ready_made(_BUILT_IN["citation_precision"])
citation_recall = _ready_made(_BUILT_IN["citation_recall"])
recall_at_k = _ready_made(_BUILT_IN["recall_at_k"])
precision_at_k = _ready_made(_BUILT_IN["precision_at_k"])
mrr = _ready_made(_BUILT_IN["mrr"])
ndcg = _ready_made(_BUILT_IN["ndcg"])
