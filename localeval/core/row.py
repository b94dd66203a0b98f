"""One row, as metrics see it."""

from dataclasses import dataclass

FIELDS = ("user_input", "response", "reference", "references", "retrieved_contexts", "id")


def alternatives(need: str) -> list[str]:
    """A metric needs a field, or one of several, as in "reference or response"."""
    return need.split(" or ")


@dataclass(slots=True)
class Row:
    """The standard fields of one row. None means not given; no contexts means that nothing was retrieved.

    `references` holds every right answer and `reference` is the first of them, whichever of the two was given.
    An `unanswerable` row has a reference that says so, and an empty response is right for it too.
    """

    user_input: str | None = None
    response: str | None = None
    reference: str | None = None
    references: tuple[str, ...] = ()
    retrieved_contexts: tuple[str, ...] | None = None
    id: str | None = None
    unanswerable: bool = False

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
