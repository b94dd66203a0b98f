"""A run, as the store keeps it and the views show it."""

from dataclasses import dataclass, field
from typing import Any

from localeval.core.score import Status

KEY_BYTES = 20  # Of a key in the cache.
NOT_RUN = "NotRun: the experiment stopped before this call"  # The error in an experiment's row until its call ends.


@dataclass(frozen=True)
class MetricInfo:
    metric: str  # Its own name, whatever the run calls it.
    signature: dict[str, str]
    higher_is_better: bool = True
    bounds: tuple[float, float] | None = None

    @property
    def is_numeric(self) -> bool:
        """An evaluator may give categories instead."""
        return self.signature.get("returns") != "category"


@dataclass
class Run:
    id: str
    name: str | None
    created: str  # ISO 8601, in UTC.
    source: str
    metrics: dict[str, MetricInfo]
    mapping: dict[str, str]  # Each standard field's column.
    columns: list[str] = field(default_factory=list)
    input_paths: list[str] = field(default_factory=list)
    schema: str | None = None  # The input's Arrow schema, in base64, if it declared one.
    rows_per_second: float | None = None  # As if none of their answers were cached, and without loading models.
    experiment: dict[str, Any] | None = None  # Its dataset and version, description and metadata.
    expected_rows: int | None = None  # It may be an estimate.
    summary: dict[str, Any] | None = None  # What `score --json` prints. Only a complete run has one.

    @property
    def series(self) -> str | None:
        """The name that it shares with other runs: an experiment's own ends in its id."""
        return self.name and self.name.removesuffix(f"-{self.id}")

    @property
    def from_experiment(self) -> bool:
        """Whether its rows are an app's calls. It goes by the columns, which outlive export and scoring again."""
        return {"example_id", "call_id", "execution_time"}.issubset(self.columns)

    @property
    def has_repetitions(self) -> bool:
        """Whether rows with one id are tries at the same thing."""
        return self.from_experiment and "repetition" in self.columns


@dataclass(frozen=True, slots=True)
class StoredScore:
    status: Status
    value: float | None
    details: str  # JSON


@dataclass(frozen=True, slots=True)
class StoredRow:
    position: int
    input: str  # JSON
    scores: dict[str, StoredScore]
    diagnosis: str | None
    answers: bytes | None = None  # The keys of the cached answers that it used, so that they can be erased with it.
    flat: bool = False  # Its input came from a table, where a list can only be spelled out as text.


def output_columns(metric: str) -> tuple[str, str, str]:
    return metric, f"{metric}_status", f"{metric}_details"


def listed_statements(details: dict[str, Any]) -> list[dict[str, Any]]:
    """The verdicts in a score's details. A user's metric may have put anything under that name."""
    statements = details.get("statements")
    return [
        one
        for one in (statements if isinstance(statements, list) else ())
        if isinstance(one, dict) and all(isinstance(one.get(key), str) for key in ("side", "text", "verdict"))
    ]
