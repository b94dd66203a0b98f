"""Ranks judges against labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from localeval.core.signature import signature_text
from localeval.stats.arrays import Array
from localeval.workflows.agreement.entries import Entry
from localeval.workflows.agreement.figures import RANKED_BY, Figures, against_labels, as_ratings, lead
from localeval.workflows.agreement.labels import Labels

_MIN_SCORED_FRACTION = 0.1


@dataclass(frozen=True)
class Ranking:
    entries: Sequence[Entry]
    baseline: Entry | None
    labels: Labels | None
    questions: Array
    threshold: float | None

    def on(self, within: Array) -> dict[str, Any]:
        """The judges, best first, on those of these rows that have a label and that all of them scored."""
        if self.labels is None:
            return {"judges": [self._unranked(entry, within, "there are no labels") for entry in self.entries]}
        labelled = within & np.isfinite(self.labels.values)
        counts = [(entry.scored & labelled).sum() for entry in self.entries]
        # One that scored next to nothing would leave the others no rows to be ranked on.
        eligible = [
            entry
            for entry, count in zip(self.entries, counts, strict=True)
            if count > _MIN_SCORED_FRACTION * max(counts)
        ]
        common = np.all([labelled, *(entry.scored for entry in eligible)], 0)
        statistic = RANKED_BY[self.labels.kind]
        found = [(entry, self._figures(entry, common)) for entry in eligible]
        found.sort(key=lambda pair: -np.nan_to_num(pair[1].estimates[statistic].point, nan=-np.inf))
        judges = []
        for rank, (entry, figures) in enumerate(found, 1):
            own = entry.scored & labelled
            alone = {"own_rows": self._figures(entry, own).as_json()} if (own != common).any() else {}
            judges.append({"judge": entry.name, "rank": rank, **figures.as_json(), **alone, **_costs(entry, within)})
        absent = [entry for entry in self.entries if not any(entry is other for other in eligible)]
        judges += [self._unranked(entry, within & False, "it scored too few labelled rows") for entry in absent]
        result = {"judges": judges, "ranked_by": statistic, "common_rows": int(common.sum()), "lead": None}
        if len(found) > 1:
            result["lead"] = lead([entry.name for entry, _ in found], found[0][1], found[1][1], statistic)
        if self.baseline:
            figures = self._figures(self.baseline, common & self.baseline.scored, own_threshold=True)
            result["baseline"] = {"judge": self.baseline.name, **figures.as_json()}
        return result

    def disagreement(self, paired: bool) -> Array:
        """For each row, how far apart the judges and the label are, from 0 to 1."""
        kind = self.labels.kind if self.labels else None
        opinions = []
        for entry in self.entries:
            if self.labels and kind == "rating":
                opinions.append(as_ratings(entry, self.labels))
            else:  # Opposite verdicts count most, and then how sure the judges were.
                confidence = np.clip(entry.graded, -1, 1)
                opinions.append(0.9 * entry.verdicts(self.threshold, paired) + 0.1 * confidence)
        if self.labels:
            opinions.append(self.labels.values if kind == "rating" else np.sign(self.labels.values))
        table = np.column_stack(opinions)
        known = np.isfinite(table)
        if not known.any():
            return np.zeros(len(table))
        low, high = np.where(known, table, np.inf).min(1), np.where(known, table, -np.inf).max(1)
        unit = np.ptp(table[known]) or 1 if kind == "rating" else 1 + paired
        spread = np.where(known.any(1), high - low, 0) / unit
        if self.labels and kind != "rating":  # More judges against the label make a stronger case.
            spread = spread + 0.01 * np.nansum(np.abs(table - table[:, -1:]), 1) / table.shape[1]
        return np.asarray(spread)

    def _figures(self, entry: Entry, rows: Array, own_threshold: bool = False) -> Figures:
        assert self.labels
        return against_labels(entry, self.labels, rows, self.questions, None if own_threshold else self.threshold)

    def _unranked(self, entry: Entry, rows: Array, why: str) -> dict[str, Any]:
        figures = Figures(self.questions[rows & entry.scored]).as_json(otherwise=entry.error or why)
        return {"judge": entry.name, "rank": None, **figures, **_costs(entry, rows)}


def _costs(entry: Entry, within: Array) -> dict[str, Any]:
    scores = entry.values[within & entry.scored]
    usages = [run.summary["usage"] for run in entry.runs if run.summary]
    metrics = [metric for run in entry.runs if run.summary for metric in run.summary["metrics"].values()]
    passed_on = [metric["passed_on"] for metric in metrics if metric.get("passed_on") is not None]
    speeds = [run.rows_per_second for run in entry.runs]
    return {
        "mean": float(scores.mean()) if len(scores) else None,
        "failed": entry.failed,
        "skipped": int((~entry.scored).sum()) - entry.failed,
        "error": entry.error,
        "rows_per_second": 1 / sum(1 / speed for speed in speeds if speed) if speeds and all(speeds) else None,
        "usage": {key: sum(usage[key] for usage in usages) for key in usages[0]} if usages else None,
        "passed_on": sum(passed_on) / len(passed_on) if passed_on else None,
        "runs": [run.id for run in entry.runs],
        "signature": next(
            (signature_text(info.signature) for run in entry.runs for info in run.metrics.values()), None
        ),
        **entry.extras,
    }
