"""The questions that a metric can put to a model, and their answers."""

from __future__ import annotations

from collections.abc import Generator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypeVar

if TYPE_CHECKING:
    from pydantic import BaseModel

MAX_LABELS = 20
RULE = "rule"  # The `model` of an answer that no model gave.

VerdictLabel: TypeAlias = Literal["supported", "contradicted", "not_stated"]


@dataclass(frozen=True)
class Template:
    """A prompt that each kind of judge words in its own way, from a file in `prompts/`."""

    name: str
    values: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Split:
    """Split a text into statements. The answer is a list of strings, empty for a blank text or a pure refusal."""

    text: str
    question: str | None = None


@dataclass(frozen=True)
class Verify:
    """Check statements against evidence of any length. The answer is one `Verdict` per statement, in order."""

    statements: Sequence[str]
    evidence: Sequence[str]
    question: str | None = None
    _: KW_ONLY
    explain: bool = False
    locate: bool = False

    def __post_init__(self) -> None:
        for name in ("statements", "evidence"):
            texts = getattr(self, name)
            object.__setattr__(self, name, (texts,) if isinstance(texts, str) else tuple(texts))


@dataclass(frozen=True)
class Choose:
    """Pick one of the labels. The answer is a `Choice`.

    `passage` is a text of any length that the prompt asks about. One that is past the model's window is read in
    overlapping pieces, and the piece that most favours the first label decides.
    """

    prompt: str | Template
    labels: Sequence[str]
    passage: str | None = None
    _: KW_ONLY
    explain: bool = False

    def __post_init__(self) -> None:
        labels = () if isinstance(self.labels, str) else tuple(self.labels)
        named = all(isinstance(label, str) and label.strip() for label in labels)
        if not (named and 2 <= len(labels) <= MAX_LABELS and len(set(labels)) == len(labels)):
            raise ValueError(f"Choose takes a list of 2 to {MAX_LABELS} different labels, not {self.labels!r}.")
        object.__setattr__(self, "labels", labels)


@dataclass(frozen=True)
class Ask:
    """Fill a Pydantic class. The answer is an instance of it."""

    prompt: str | Template
    schema: type[BaseModel]
    max_tokens: int = 512


@dataclass(frozen=True)
class Embed:
    """Embed a text. The answer is a NumPy vector of unit norm."""

    text: str


@dataclass(frozen=True)
class Passage:
    """A place in the evidence: `evidence[context][start:end] == text`."""

    context: int
    start: int
    end: int
    text: str


@dataclass(frozen=True)
class Verdict:
    """What the evidence says of one statement. `probability` is that of "supported", if the judge gives one."""

    statement: str
    verdict: VerdictLabel
    probability: float | None
    model: str
    reason: str | None = None
    passage: Passage | None = None
    _: KW_ONLY
    passed_on: bool = False  # To a cascade's second judge.

    @property
    def supported(self) -> bool:
        return self.verdict == "supported"


@dataclass(frozen=True)
class Choice:
    """The label that the judge picked, and each label's probability if it gives them."""

    label: str
    probabilities: Mapping[str, float] | None
    model: str
    reason: str | None = None
    _: KW_ONLY
    passed_on: bool = False


Request: TypeAlias = Split | Verify | Choose | Ask | Embed

_Result = TypeVar("_Result")
Steps: TypeAlias = Generator[Sequence[Request], list[Any], _Result]
"""A generator that yields lists of requests and is sent their answers."""
