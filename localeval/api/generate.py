"""Making a test set from Python."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from localeval.engine.judge import JudgeLike
from localeval.utils.protocols import Data, PathLike
from localeval.workflows.generation import generate as workflow

if TYPE_CHECKING:
    import pandas as pd


class GeneratedSet(list[dict[str, Any]]):
    """The rows that `generate` kept, as a list of dicts.

    Attributes:
        summary: What `localeval generate --json` prints.
    """

    summary: dict[str, Any]

    def to_pandas(self) -> "pd.DataFrame":
        """Convert the rows to a pandas frame.

        Returns:
            The frame.

        Example:
            >>> from localeval import generate
            >>> generate("manuals", 10).to_pandas().shape  # doctest: +SKIP
            (10, 7)
        """
        import pandas as pd

        return pd.DataFrame(self)


def generate(
    documents: Data | Iterable[object],
    count: int,
    *,
    kinds: Sequence[str] = (),
    judge: JudgeLike | None = None,
    checker: JudgeLike | None = None,
    seed: int = 0,
    style: str | None = None,
    out: PathLike | None = None,
    name: str | None = None,
    column_map: Mapping[str, str] | None = None,
    encoding: str | None = None,
    cache: bool = True,
    show_progress: bool = True,
) -> GeneratedSet:
    """Writes questions with their answers from documents, and checks each, as `localeval generate` does.

    Args:
        documents: Files, folders, texts, or LangChain's or LlamaIndex's documents. Or a table with a passage to a row.
        count: How many rows to make. If fewer pass their checks, the summary says why.
        kinds: Any of "fact", "detail", "multi_hop" and "unanswerable". The default is all that the judge can write.
        judge: The judge that writes them, as for `llm=` in `evaluate`.
        checker: The judge that checks them. The default is the same one.
        seed: The same seed gives the same set.
        style: Who asks, such as "a customer in a hurry".
        out: A file to write the rows to.
        name: A dataset to add them to.
        column_map: A table's columns for "text", "id", "file" and "title".
        encoding: That of the text files, if it is not found.
        cache: With False, no answer is read from the cache or kept in it.
        show_progress: Whether to show notices and a progress bar.

    Returns:
        The rows, with their `summary`.

    Raises:
        InputError: No document can be read, or an option is not valid.
        RunIncomplete: A judge stopped. Calling it again resumes.

    Example:
        >>> from localeval import generate
        >>> generate(["The ferry to Gull Island takes 45 minutes."], 1)[0]["reference"]  # doctest: +SKIP
        '45 minutes'
    """
    kinds = [kinds] if isinstance(kinds, str) else kinds
    reading = (column_map or {}, encoding, cache, show_progress)
    options = workflow.GenerateOptions(
        count, kinds, judge, checker, seed, style, Path(out) if out else None, name, *reading
    )
    rows, summary = workflow.generate(documents, options)
    made = GeneratedSet(rows)
    made.summary = summary
    return made
