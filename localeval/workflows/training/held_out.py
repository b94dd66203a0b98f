"""Compares a new judge with others on the rows that it has not seen."""

from collections.abc import Sequence
from typing import Any

from localeval.engine.judge import Judge
from localeval.engine.metric import Metric
from localeval.workflows.agreement.agree import AgreeOptions, agree
from localeval.workflows.score.inputs import InputOptions
from localeval.workflows.score.runners import ModelOptions
from localeval.workflows.training.lessons import Lesson

_FIELDS = ("id", "user_input", "response", "references", "retrieved_contexts", "unanswerable", "history")


def compare_judges(
    lessons: Sequence[Lesson], metric: Metric, new: str, others: Sequence[str], teacher: Judge | None
) -> dict[str, Any]:
    """As `agree` gives it, with the new judge first. It is `better` if it really beats all but its teacher."""
    rows = [{name: getattr(lesson.row, name) for name in _FIELDS} | {"label": lesson.label} for lesson in lessons]
    taught_by = teacher._settings.spec if teacher else None
    trusted = taught_by if all(lesson.label is None for lesson in lessons) else None

    def ranked(judges: Sequence[str]) -> dict[str, Any]:
        options = AgreeOptions(
            InputOptions(),
            ModelOptions(),
            lambda spec: teacher if teacher and spec == taught_by else Judge(spec),
            list(dict.fromkeys(judges)),
            metric=metric,
            label_columns=() if trusted else ["label"],
            trusted=trusted,
            rank_trusted=trusted in judges,
            sheet_rows=0,
        )
        return agree(rows, options)

    result = ranked([new, *others, *filter(None, [taught_by])])
    result["judges"].sort(key=lambda judge: judge["judge"] != new)
    # The teacher is what it aims at, and no rival. All of these scores are in the cache by now.
    rivals = [spec for spec in others if spec != taught_by]
    lead = (ranked([new, *rivals]) if taught_by and rivals else result)["lead"]
    return result | {"better": bool(lead and lead["best"] == new and lead["significant"])}
