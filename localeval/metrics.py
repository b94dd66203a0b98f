"""The built-in metrics: a class to configure each, and a ready-made instance in lower case."""

from localeval.scoring.builtin import BUILT_IN as _BUILT_IN
from localeval.workflows.metric import Metric


class AnswerCorrectness(Metric):
    """Takes `weights=[0.75, 0.25]`, for the statements and the cosine, and `beta=1.0`."""

    _definition = _BUILT_IN["answer_correctness"]


class SemanticSimilarity(Metric):
    """Takes `threshold=None`. With one, the score is 1 or 0."""

    _definition = _BUILT_IN["semantic_similarity"]


answer_correctness = AnswerCorrectness()
semantic_similarity = SemanticSimilarity()
