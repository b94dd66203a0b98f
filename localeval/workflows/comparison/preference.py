"""Has a judge choose between two runs' responses. It is asked in both orders, since judges favour a place."""

import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import asdict
from typing import Any

import numpy as np

from localeval.core.errors import InputError
from localeval.core.requests import Choose, Steps, Template
from localeval.core.row import Row
from localeval.engine.cache import Cache, cache_path
from localeval.engine.judge import JudgeLike, Models
from localeval.engine.runner import Job, Runner, Task
from localeval.report.progress import row_progress
from localeval.scoring.follow_ups import with_history
from localeval.stats.paired import paired_test
from localeval.store.runs import Store
from localeval.text.answer import find_answer
from localeval.text.words import same_text
from localeval.workflows.comparison.pairing import Pairing
from localeval.workflows.runs.rows import stored_fields

logger = logging.getLogger(__name__)

_GAINS = {"base": -1.0, "new": 1.0, "tie": 0.0, "order_decided": 0.0}


def preference(store: Store, pairing: Pairing, judge: JudgeLike | None) -> dict[str, Any]:
    base, new = pairing.base.snapshot.run, pairing.new.snapshot.run
    if not base or not new or not all("response" in run.mapping for run in (base, new)):
        raise InputError("--preference needs two stored runs that have responses. A baseline file holds none.")
    units, before, after = np.intersect1d(pairing.base.units, pairing.new.units, return_indices=True)
    backend = Models(judge).judge
    outcomes: dict[int, str] = {}

    def jobs() -> Iterator[Job[tuple[Row, Row], str]]:
        for index, places in enumerate(zip(before.tolist(), after.tolist(), strict=True)):
            stored = [store.row(run, place) for run, place in zip((base, new), places, strict=True)]
            rows = (stored_fields(base, stored[0]), stored_fields(new, stored[1]))
            yield Job(rows, index, sum(len(one.input) for one in stored))

    runner = Runner[tuple[Row, Row], str](Cache(cache_path()), lambda rows: {"": Task(prefer(*rows), backend)})
    with row_progress(True) as progress, closing(runner):
        progress.start(len(units), "Comparing")
        for finished in runner.run(jobs()):
            for job in finished:
                if job.errors:
                    logger.warning("A pair has no preference: %s.", job.errors[""])
                outcomes[job.tag] = job.results.get("", "failed")
            progress.advance(len(finished))
    counts = Counter(outcomes.values())
    gains = np.array([_GAINS.get(outcomes[index], np.nan) for index in range(len(units))])
    known = np.isfinite(gains)
    return {
        "rows": len(units),
        "wins": {"base": counts["base"], "new": counts["new"]},
        "ties": counts["tie"] + counts["order_decided"],
        "order_decided": counts["order_decided"],
        "failed": counts["failed"],
        "p_value": paired_test(gains[known], pairing.groups()[units][known], 1).p_value if known.any() else None,
        "judge": backend.fingerprint(["preference"])["judge"],
        "usage": asdict(runner.usage),
        "outcomes": [
            {"row": int(after[index]) + 1, "outcome": outcomes[index]} for index in np.argsort(after).tolist()
        ],
    }


def prefer(base: Row, new: Row) -> Steps[str]:
    """A response that is missing or empty loses by rule."""
    texts = [find_answer(row.response or "").text.strip() for row in (base, new)]
    if same_text(*texts):
        return "tie"
    if not all(texts):
        return "base" if texts[0] else "new"
    shared = {"question": with_history(new).user_input, "reference": new.reference}
    choices = yield [
        Choose(Template("preference", shared | {"responses": order}), ("A", "B")) for order in (texts, texts[::-1])
    ]
    return {"AB": "base", "BA": "new"}.get("".join(choice.label for choice in choices), "order_decided")
