"""The built-in metrics, by name."""

from localeval.scoring.answer_correctness import answer_correctness
from localeval.scoring.answer_relevancy import answer_relevancy
from localeval.scoring.citations import citation_precision, citation_recall
from localeval.scoring.exact import choice_match, numeric_match
from localeval.scoring.factual_correctness import factual_correctness
from localeval.scoring.faithfulness import faithfulness
from localeval.scoring.goal_accuracy import goal_accuracy
from localeval.scoring.graders import correctness, groundedness, relevance, retrieval_relevance
from localeval.scoring.ranking import mrr, ndcg, precision_at_k, recall_at_k
from localeval.scoring.retrieval import context_precision, context_recall, context_utilization, noise_sensitivity
from localeval.scoring.semantic_similarity import semantic_similarity
from localeval.scoring.token_overlap import exact_match, token_f1, token_recall
from localeval.scoring.tool_calls import tool_call_accuracy, tool_call_f1

MAIN = (answer_correctness, faithfulness, answer_relevancy, context_precision, context_recall)
"""What runs when no metric is named, as far as the columns allow."""

WITHOUT_A_JUDGE = (recall_at_k, precision_at_k, mrr, ndcg, tool_call_f1, tool_call_accuracy)
"""What runs if the columns allow none of those."""

_OTHERS = (
    semantic_similarity, factual_correctness, context_utilization, noise_sensitivity,
    correctness, relevance, groundedness, retrieval_relevance, exact_match, token_f1, token_recall,
    numeric_match, choice_match, goal_accuracy, citation_precision, citation_recall,
)  # fmt: skip

BUILT_IN = {definition.name: definition for definition in (*MAIN, *_OTHERS, *WITHOUT_A_JUDGE)}
