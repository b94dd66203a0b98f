"""One row, as metrics see it. Each standard field is declared here, and nowhere else."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from localeval.core.conversation import Message, ToolCall

EXTRA = "extra."  # How a metric's needs name a column that is no standard field.


@dataclass(frozen=True)
class Column:
    """How a field is found in a table.

    `aliases` are groups of column names, the likeliest first. Two columns from one group are ambiguous. A field that
    is not `always` read is looked for only when a metric needs it, so that adding one cannot break anyone's file.
    A `lenient` one is always looked for, but yields: its column stays in `Row.extra`, and it is None where that holds
    something else, unless a metric needs it.
    """

    aliases: tuple[str, ...]
    always: bool
    from_system: bool  # A file of predictions may supply it.
    lenient: bool = False


def column(*aliases: str, default: Any = None, always: bool = False, from_system: bool = False) -> Any:
    return field(default=default, metadata={"column": Column(aliases, always, from_system)})


def lenient_column(*aliases: str, from_system: bool = False) -> Any:
    return field(default=None, kw_only=True, metadata={"column": Column(aliases, False, from_system, lenient=True)})


@dataclass(slots=True)
class Row:
    """One row, as a metric receives it. A field is None if the row does not give it.

    Attributes:
        user_input: The question.
        response: The system's answer.
        reference: The first of `references`.
        references: Every right answer, whichever of the two fields was given.
        retrieved_contexts: The passages in rank order. It is empty if nothing was retrieved.
        id: The row's name.
        unanswerable: The dataset says that the question has no answer, so an empty response is right.
        messages: The conversation, with its tool calls and their results.
        history: What the user and the assistant said before the question.
        reference_tool_calls: The calls that should have been made.
        retrieved_context_ids: The ids of the passages, in rank order.
        reference_context_ids: The grade of each passage that people judged, by id. A list of ids gives each a 1.
        conversation: The name of the conversation that the row is a turn of.
        extra: The row's other columns, by name and as they were read.

    Example:
        >>> from localeval import Row
        >>> Row(response="Lima", references=("Lima", "Ciudad de los Reyes")).reference
        'Lima'
    """

    user_input: str | None = column("question query", "input prompt questions queries", always=True)
    response: str | None = column(
        "prediction generated_answer predicted_answer model_answer actual_output model_output model_response",
        "prediction_text generated_text pred output completion generation predictions responses",
        always=True,
        from_system=True,
    )
    reference: str | None = column(
        "ground_truth expected expected_answer expected_output expected_response reference_answer gold_answer "
        "correct_answer ground_truth_answer",
        "gold target",
        "gt_answer true_answer",
        "truth gt",
        always=True,
    )
    references: tuple[str, ...] = column(
        "ground_truths reference_answers gold_answers golden_answers correct_answers answers.text",
        "answers",
        "gt_answers true_answers",
        default=(),
        always=True,
    )
    retrieved_contexts: tuple[str, ...] | None = column(
        "contexts retrieved_documents retrieved_context retrieval_context retrieved_docs source_documents",
        "documents passages chunks docs",
        "context",
        always=True,
        from_system=True,
    )
    id: str | None = column("question_id qid example_id row_id", "uid", always=True)
    unanswerable: bool = False
    messages: tuple[Message, ...] | None = lenient_column("conversations turns", from_system=True)
    history: tuple[Message, ...] | None = lenient_column("chat_history conversation_history")
    reference_tool_calls: tuple[ToolCall, ...] | None = lenient_column("expected_tool_calls expected_tools")
    retrieved_context_ids: tuple[str, ...] | None = lenient_column(
        "retrieved_ids retrieved_doc_ids retrieved_document_ids context_ids", from_system=True
    )
    reference_context_ids: Mapping[str, float] | None = lenient_column(
        "relevant_ids relevant_doc_ids relevant_document_ids reference_ids qrels"
    )
    conversation: str | None = lenient_column("conversation_id")
    extra: Mapping[str, Any] = field(default_factory=dict, kw_only=True)

    def __post_init__(self) -> None:
        given = [text for text in self.references or () if text.strip()]
        if not given and self.reference and self.reference.strip():
            given = [self.reference]
        self.unanswerable = self.unanswerable and not given
        if self.unanswerable:
            given = ["This question cannot be answered."]
        self.references = tuple(dict.fromkeys(given))
        self.reference = given[0] if given else None
        if self.user_input is not None and not self.user_input.strip():
            self.user_input = None


FIELDS: dict[str, Column] = {one.name: one.metadata["column"] for one in fields(Row) if one.metadata}
LENIENT = frozenset(name for name, declared in FIELDS.items() if declared.lenient)


def alternatives(need: str) -> list[str]:
    """A metric needs a field, or one of several, as in "reference or response"."""
    return need.split(" or ")


def extra_columns(needs: Collection[str]) -> set[str]:
    return {name.removeprefix(EXTRA) for need in needs for name in alternatives(need) if name.startswith(EXTRA)}


def has_field(row: Row, name: str) -> bool:
    if not name.startswith(EXTRA):
        return getattr(row, name) is not None
    value = row.extra.get(name.removeprefix(EXTRA))  # A table leaves a cell blank, and pandas makes it NaN.
    return bool(value.strip()) if isinstance(value, str) else not is_null(value)


def is_null(value: Any) -> bool:
    return (
        value is None or (isinstance(value, float) and value != value) or type(value).__name__ in ("NAType", "NaTType")
    )
