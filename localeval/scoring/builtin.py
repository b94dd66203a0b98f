"""The built-in metrics, by name."""

from localeval.scoring.answer_correctness import answer_correctness
from localeval.scoring.semantic_similarity import semantic_similarity

BUILT_IN = {definition.name: definition for definition in (answer_correctness, semantic_similarity)}

MAIN = (answer_correctness,)
"""What runs when no metric is named, as far as the columns allow."""
