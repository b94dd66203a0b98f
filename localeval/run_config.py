"""Where Ragas programs import this from."""

from localeval.api.tables import RunConfig

__all__ = ["RunConfig"]
