"""The questions that a metric can put to a model, and their answers."""

from __future__ import annotations

from collections.abc import Generator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypeVar

from localeval.core.errors import InputError
from localeval.core.serialization import OMIT_DEFAULT

if TYPE_CHECKING:
    from pydantic import BaseModel

MAX_LABELS = 20
MAX_EVIDENCE = 32_000  # The characters that built-in metrics have a judge read for each statement.
RULE = "rule"  # The `model` of an answer that no model gave.

VerdictLabel: TypeAlias = Literal["supported", "contradicted", "not_stated"]


@dataclass(frozen=True)
class Template:
    """A prompt that each kind of judge words in its own way, from a file in `prompts/`."""

    name: str
    values: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Split:
    """Asks the judge to split a text into self-contained statements.

    The answer is a list of strings, which is empty for a blank text or a pure refusal.

    Args:
        text: The text to split.
        question: The question that the text answers, so that a bare "Paris" or "yes" can be understood.
        prepared: Set by built-in metrics, once they have set aside the parts of the text that claim nothing.

    Example:
        >>> from localeval import Split, metric
        >>> @metric(needs=["response"], uses=["judge"])
        ... def statement_count(row):
        ...     [statements] = yield [Split(row.response, row.user_input)]
        ...     return len(statements)
    """

    text: str
    question: str | None = None
    _: KW_ONLY
    prepared: bool = field(default=False, metadata=OMIT_DEFAULT)


class FollowUp(str):
    """A question with its history before it."""

    own: str


@dataclass(frozen=True)
class Verify:
    """Asks the judge whether evidence supports each statement.

    The answer is one `Verdict` for each statement, in order. Evidence that is too long for the judge is read in
    chunks, the most relevant first, until one supports the statement.

    Args:
        statements: The statements to check.
        evidence: Texts of any length.
        question: The question that the statements answer.
        explain: Whether each verdict should have a `reason`.
        locate: Whether each supported verdict should have the `passage` that supports it.
        max_evidence: Stop reading after this many characters for each statement. `None` reads everything. The judge's
            own `max_evidence` option replaces a number given here. Set it only where "not supported" is the worse
            outcome, because support may lie in the unread text.

    Raises:
        InputError: If `max_evidence` is not a positive whole number.

    Example:
        >>> from localeval import Verify, metric
        >>> @metric(needs=["response"], uses=["judge"])
        ... def mentions_refunds(row):
        ...     [[verdict]] = yield [Verify(["Refunds are possible."], [row.response])]
        ...     return verdict.supported
    """

    statements: Sequence[str]
    evidence: Sequence[str]
    question: str | None = None
    _: KW_ONLY
    explain: bool = False
    locate: bool = False
    max_evidence: int | None = field(default=None, metadata=OMIT_DEFAULT)

    def __post_init__(self) -> None:
        for name in ("statements", "evidence"):
            texts = getattr(self, name)
            object.__setattr__(self, name, (texts,) if isinstance(texts, str) else tuple(texts))
        check_max_evidence(self.max_evidence)


@dataclass(frozen=True)
class Choose:
    """Asks the judge to pick one label. The answer is a `Choice`.

    Args:
        prompt: The question.
        labels: From 2 to 20 different labels.
        passage: A text of any length that the prompt asks about. If it is too long for the judge, all of it is read in
            overlapping chunks, and the chunk that most favours the first label decides.
        explain: Whether the choice should have a `reason`. Only a chat judge gives one.

    Raises:
        ValueError: If there are too few or too many labels, or one is blank or repeated.

    Example:
        >>> from localeval import Choose, metric
        >>> @metric(needs=["response"], uses=["judge"])
        ... def polite(row):
        ...     [choice] = yield [Choose("Is this reply polite?", ["yes", "no"], row.response)]
        ...     return choice.label == "yes"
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
    """Asks the judge to fill in a Pydantic class. The answer is a validated instance of it.

    Args:
        prompt: The whole prompt. It must fit the judge's context window.
        schema: The Pydantic class.
        max_tokens: The length allowed for the reply. A chat judge retries a cut reply with two and three times this.

    Example:
        >>> from pydantic import BaseModel
        >>> from localeval import Ask, metric
        >>> class Tone(BaseModel):
        ...     apologises: bool
        >>> @metric(needs=["response"], uses=["judge"])
        ... def apologises(row):
        ...     [tone] = yield [Ask(f"Describe the tone of this reply: {row.response}", Tone)]
        ...     return tone.apologises
    """

    prompt: str | Template
    schema: type[BaseModel]
    max_tokens: int = 512


@dataclass(frozen=True)
class Embed:
    """Asks the embedder for a text's vector. The answer is a NumPy vector of unit norm.

    Args:
        text: A text of any length that is not blank. A long text's vector is the mean over its chunks.

    Example:
        >>> from localeval import Embed, metric
        >>> @metric(needs=["user_input", "response"], uses=["embedder"])
        ... def on_topic(row):
        ...     question, response = yield [Embed(row.user_input), Embed(row.response)]
        ...     return float(question @ response)
    """

    text: str


@dataclass(frozen=True)
class Passage:
    """A span of the evidence, such that `evidence[context][start:end] == text`.

    Args:
        context: The index of the text within the evidence.
        start: The offset of the first character.
        end: The offset just after the last character.
        text: The characters themselves.

    Example:
        >>> from localeval import Passage
        >>> evidence = ["It rained. The gate is red."]
        >>> passage = Passage(0, 11, 27, "The gate is red.")
        >>> evidence[passage.context][passage.start : passage.end]
        'The gate is red.'
    """

    context: int
    start: int
    end: int
    text: str


@dataclass(frozen=True)
class Verdict:
    """What the evidence says about one statement of a `Verify` request.

    Args:
        statement: The statement, as it was given.
        verdict: "supported", "contradicted" or "not_stated".
        probability: The probability of "supported", or `None` if the judge gives none.
        model: The model that decided, or "rule" if none was needed.
        reason: The explanation, if one was asked for.
        passage: The supporting span, if it was asked for and the statement is supported.
        passed_on: Whether a cascade's second judge decided.
        unread_characters: How much of the evidence `max_evidence` left unread when no support had been found.
        read_as: The statement as the judge saw it, if a built-in metric gave its values the evidence's spelling.
        overruled: The model that found support, if a built-in metric's exact check overruled it.

    Example:
        >>> from localeval import Verdict
        >>> Verdict("The gate is green.", "contradicted", 0.02, "google/flan-t5-large").supported
        False
    """

    statement: str
    verdict: VerdictLabel
    probability: float | None
    model: str
    reason: str | None = None
    passage: Passage | None = None
    _: KW_ONLY
    passed_on: bool = False
    unread_characters: int = field(default=0, metadata=OMIT_DEFAULT)
    read_as: str | None = field(default=None, metadata=OMIT_DEFAULT)
    overruled: str | None = field(default=None, metadata=OMIT_DEFAULT)

    @property
    def supported(self) -> bool:
        """Whether the verdict is "supported"."""
        return self.verdict == "supported"


@dataclass(frozen=True)
class Choice:
    """The answer to a `Choose` request.

    Args:
        label: The label that the judge picked.
        probabilities: Each label's probability, or `None` if the judge gives none.
        model: The model that decided, or "rule" if none was needed.
        reason: The explanation, if one was asked for.
        passed_on: Whether a cascade's second judge decided.

    Example:
        >>> from localeval import Choice
        >>> choice = Choice("yes", {"yes": 0.9, "no": 0.1}, "google/flan-t5-large")
        >>> choice.probabilities[choice.label]
        0.9
    """

    label: str
    probabilities: Mapping[str, float] | None
    model: str
    reason: str | None = None
    _: KW_ONLY
    passed_on: bool = False


def check_max_evidence(value: object) -> None:
    if value is not None and (type(value) is not int or value < 1):
        raise InputError(f"max_evidence is {value!r:.40}. Give a whole number of characters, such as 100000.")


Request: TypeAlias = Split | Verify | Choose | Ask | Embed

_Result = TypeVar("_Result")
Steps: TypeAlias = Generator[Sequence[Request], list[Any], _Result]
"""A generator that yields lists of requests and is sent their answers."""
