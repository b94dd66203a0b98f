"""The outcome of a gate, as `localeval gate --json` prints it."""

from typing import Literal, TypedDict


class GateCheck(TypedDict):
    check: str
    metric: str
    status: Literal["pass", "warn", "fail"]
    reason: str
    rows: list[dict[str, object]]  # The worst rows of a failed check.


class GateBaseline(TypedDict):
    name: str
    run: str | None  # A baseline file of format 1 does not record its run.
    finished: str | None


class GateResult(TypedDict):
    run: str
    name: str | None
    created: str  # ISO 8601, in UTC.
    finished: str
    baseline: GateBaseline | None
    passed: bool
    checks: list[GateCheck]
