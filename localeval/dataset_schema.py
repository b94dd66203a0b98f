"""Where Ragas programs import these from."""

from localeval.api.dataset import EvaluationDataset, SingleTurnSample
from localeval.api.messages import MultiTurnSample
from localeval.api.results import EvaluationResult

__all__ = ["EvaluationDataset", "EvaluationResult", "MultiTurnSample", "SingleTurnSample"]
