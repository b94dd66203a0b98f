"""The built-in metrics, by name."""

from localeval.scoring.answer_correctness import answer_correctness
from localeval.scoring.answer_relevancy import answer_relevancy
from localeval.scoring.exact import choice_match, numeric_match
from localeval.scoring.factual_correctness import factual_correctness
from localeval.scoring.faithfulness import faithfulness
from localeval.scoring.graders import correctness, groundedness, relevance, retrieval_relevance
from localeval.scoring.retrieval import context_precision, context_recall, context_utilization, noise_sensitivity
from localeval.scoring.semantic_similarity import semantic_similarity
from localeval.scoring.token_overlap import exact_match, token_f1, token_recall

MAIN = (answer_correctness, faithfulness, answer_relevancy, context_precision, context_recall)
"""What runs when no metric is named, as far as the columns allow."""

_OTHERS = (
    semantic_similarity, factual_correctness, context_utilization, noise_sensitivity,
    correctness, relevance, groundedness, retrieval_relevance, exact_match, token_f1, token_recall,
    numeric_match, choice_match,
)  # fmt: skip

BUILT_IN = {definition.name: definition for definition in (*MAIN, *_OTHERS)}
