"""Runs the writing and the checking of a test set, and saves it."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from localeval.core.backend import Backend
from localeval.core.errors import InputError, did_you_mean
from localeval.data.documents import Documents
from localeval.data.writers.output import check_output, write_table
from localeval.engine.cache import Cache, cache_path
from localeval.engine.judge import Judge, JudgeLike, Models, as_judge
from localeval.engine.runner import Job, Runner, Task
from localeval.judges.catalogue import stages
from localeval.report.progress import RowProgress, row_progress
from localeval.store.datasets import Datasets
from localeval.utils.paths import home_path
from localeval.workflows.experiments.examples import add_examples, as_examples, create_dataset
from localeval.workflows.generation.collection import Collection
from localeval.workflows.generation.drafts import CAUSES, Draft, check, write
from localeval.workflows.generation.selection import SHARES, Selection
from localeval.workflows.generation.topics import Topic, Topics

logger = logging.getLogger(__name__)

MAX_COUNT = 100_000

_VERIFIER_KINDS = ("fact", "detail")
_LONGEST_STYLE = 500


@dataclass(frozen=True)
class GenerateOptions:
    count: int
    kinds: Sequence[str] = ()
    judge: JudgeLike | None = None
    checker: JudgeLike | None = None
    seed: int = 0
    style: str | None = None
    out: Path | None = None
    name: str | None = None
    column_map: Mapping[str, str] = field(default_factory=dict)
    encoding: str | None = None
    cache: bool = True
    show_progress: bool = True

    def __post_init__(self) -> None:
        if type(self.count) is not int or not 1 <= self.count <= MAX_COUNT:
            raise InputError(f"--count {self.count} is not valid. Give a whole number from 1 to {MAX_COUNT:,}.")
        for kind in set(self.kinds) - set(SHARES):
            raise InputError(f"There is no kind {kind}.{did_you_mean(kind, SHARES)} The kinds: {', '.join(SHARES)}.")
        if len(self.style or "") > _LONGEST_STYLE:
            raise InputError(f"--style is over {_LONGEST_STYLE} characters. Say in a sentence or two who asks.")
        if self.name is not None and not self.name.strip():
            raise InputError("--name is blank. Give the dataset a name, or leave it out.")


def generate(given: Any, options: GenerateOptions) -> tuple[list[dict[str, Any]], dict[str, Any]]:
    """The rows and their summary."""
    with row_progress(options.show_progress) as progress:
        if options.out:
            check_output(options.out, ())
        writer = as_judge(options.judge)
        is_small = isinstance(writer, Judge) and stages(writer._settings)[-1].kind == "verifier"
        kinds = _kinds(options, is_small)
        documents = Documents(options.column_map, options.encoding)
        with closing(Collection(documents.chunks(given), options.seed)) as collection:
            if not collection.size:
                first = "".join(" {file}: {reason}.".format(**one) for one in documents.unreadable[:1])
                raise InputError(f"No document could be read.{first} Give text, Markdown, HTML, PDF or DOCX files.")
            if options.out:
                check_output(options.out, documents.paths)
            logger.info("Documents read: %d. Passages in them: %d.", len(collection.files), collection.size)
            selection = Selection(Topics(collection, options.seed, with_answers=is_small), kinds)
            judges = Models(writer).judge, Models(options.checker or writer).judge
            usage = _run(selection, collection, judges, options, progress)
        rows = [draft.row() for draft in selection.kept]
        covered = {focus.chunk.file for draft in selection.kept for focus in draft.topic.foci}
        summary = {
            "rows": len(rows),
            "wanted": options.count,
            "kinds": dict.fromkeys(kinds, 0) | Counter(row["kind"] for row in rows),
            "rejected": dict(selection.rejected.most_common()),
            "shortfall": _shortfall(selection) if len(rows) < options.count else None,
            "documents": len(collection.files),
            "documents_covered": len(covered),
            "passages": collection.size,
            "unreadable": documents.unreadable,
            "judge": judges[0].fingerprint()["judge"],
            "checker": judges[1].fingerprint()["judge"],
            "seed": options.seed,
            "usage": usage,
        }
        return rows, summary | _save(rows, options)


def _kinds(options: GenerateOptions, is_small: bool) -> list[str]:
    wanted = [kind for kind in SHARES if kind in (options.kinds or SHARES)]
    if not is_small:
        return wanted
    problem = "This judge writes only questions of the kinds fact and detail"
    fix = "Give --judge a chat model"
    if not (possible := [kind for kind in wanted if kind in _VERIFIER_KINDS]):
        raise InputError(f"{problem}. {fix} for {' and '.join(wanted)}.")
    if possible != wanted:
        logger.warning("%s. %s for the others.", problem, fix)
    if options.style:
        logger.warning("This judge is too small to follow --style, and does not see it. %s for that.", fix)
    return possible


def _run(
    selection: Selection,
    collection: Collection,
    judges: tuple[Backend, Backend],
    options: GenerateOptions,
    progress: RowProgress,
) -> dict[str, int]:
    def tasks_for(item: Topic | Draft) -> dict[str, Task[Any]]:
        if isinstance(item, Topic):
            return {"generate": Task(write(item, options.style), judges[0])}
        return {"generate": Task(check(item, collection), judges[1])}

    progress.start(options.count, "Writing")
    with closing(Runner(Cache(cache_path() if options.cache else None), tasks_for)) as runner:
        for batch in selection.batches(options.count):
            outcomes: dict[int, Draft | str] = {}
            recorded = 0
            for finished in runner.run(Job(topic, place) for place, topic in enumerate(batch)):
                for job in finished:
                    if job.errors:
                        logger.warning("A question was dropped: %s.", job.errors["generate"])
                        outcomes[job.tag] = "judge_failed"
                    elif isinstance(job.item, Topic):
                        runner.start(Job(job.results["generate"], job.tag))
                    else:
                        outcomes[job.tag] = job.results["generate"] or job.item
                before = len(selection.kept)
                while recorded in outcomes:
                    selection.record(batch[recorded], outcomes[recorded])
                    recorded += 1
                progress.advance(len(selection.kept) - before)
        return asdict(runner.usage)


def _shortfall(selection: Selection) -> str:
    ends = "; ".join(f"for {kind}, {reason}" for kind, reason in selection.ended.items())
    commonest = [f" The commonest fault: {CAUSES[cause]}." for cause, _ in selection.rejected.most_common(1)]
    return f"No more could be made: {ends}.{''.join(commonest)}"


def _save(rows: list[dict[str, Any]], options: GenerateOptions) -> dict[str, Any]:
    """An empty set replaces nothing."""
    saved: dict[str, Any] = {"out": None, "dataset": None}
    if rows and options.out:
        write_table(rows, options.out)
        saved["out"] = str(options.out)
    if rows and options.name:
        dataset = create_dataset(options.name)
        with Datasets(home_path()) as store:  # What people have edited or rejected stays so.
            known = store.ids_ever(dataset)
        dataset = add_examples(dataset.id, as_examples(_as_example(row) for row in rows if row["id"] not in known))
        saved["dataset"] = {"name": dataset.name, "version": dataset.version, "examples": dataset.example_count}
    return saved


def _as_example(row: Mapping[str, Any]) -> dict[str, Any]:
    return {
        "id": row["id"],
        "inputs": {"question": row["user_input"]},
        "outputs": {"answer": row["reference"], "reference_context_ids": row["reference_context_ids"]},
        "metadata": {key: row[key] for key in ("kind", "sources", "reference_contexts")},
    }
