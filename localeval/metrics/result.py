"""Where Ragas programs import this from."""

from localeval.api.prompted import MetricResult

__all__ = ["MetricResult"]
