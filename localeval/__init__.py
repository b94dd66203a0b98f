"""Score RAG and question-answering systems with open models on your own hardware."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from localeval.api.client import Client
    from localeval.api.dataset import EvaluationDataset, SingleTurnSample
    from localeval.api.evaluate import aevaluate, evaluate
    from localeval.api.generate import generate
    from localeval.api.messages import MultiTurnSample
    from localeval.api.results import EvaluationResult
    from localeval.api.tables import Dataset, RunConfig, experiment
    from localeval.api.train import train
    from localeval.core.errors import InputError, LocalevalError, RequestFailed, RunIncomplete
    from localeval.core.requests import Ask, Choice, Choose, Embed, Passage, Split, Steps, Verdict, Verify
    from localeval.core.row import Row
    from localeval.core.score import Score
    from localeval.engine.judge import Judge
    from localeval.engine.metric import metric
    from localeval.workflows.experiments.tracing import traceable

__all__ = [
    "Ask",
    "Choice",
    "Choose",
    "Client",
    "Dataset",
    "Embed",
    "EvaluationDataset",
    "EvaluationResult",
    "InputError",
    "Judge",
    "LocalevalError",
    "MultiTurnSample",
    "Passage",
    "RequestFailed",
    "Row",
    "RunConfig",
    "RunIncomplete",
    "Score",
    "SingleTurnSample",
    "Split",
    "Steps",
    "Verdict",
    "Verify",
    "aevaluate",
    "evaluate",
    "experiment",
    "generate",
    "metric",
    "traceable",
    "train",
]  # fmt: skip

# Searched in this order, lightest first, when a name is first used, so that `import localeval` is quick.
_MODULES = (
    "core.errors", "core.requests", "core.row", "core.score", "workflows.experiments.tracing", "engine.judge",
    "engine.metric", "api.results", "api.dataset", "api.evaluate", "api.tables", "api.client", "api.train",
    "api.generate",
)  # fmt: skip


def __getattr__(name: str) -> Any:
    if name in __all__:
        for module in _MODULES:
            if found := getattr(import_module(f"localeval.{module}"), name, None):
                globals()[name] = found
                return found
    if name in ("embeddings", "llms", "messages", "metrics"):
        return import_module(f"localeval.{name}")
    raise AttributeError(f"module 'localeval' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
