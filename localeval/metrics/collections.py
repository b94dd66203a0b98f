"""Where Ragas 0.4's programs import the metrics from. They are those of `localeval.metrics`."""

from localeval.metrics import *  # noqa: F403
from localeval.metrics import __all__ as __all__
