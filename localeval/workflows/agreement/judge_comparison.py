"""Has each judge score the table, one after another."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from localeval.core.errors import InputError, RunIncomplete
from localeval.engine.judge import Judge
from localeval.engine.metric import Metric
from localeval.judges.registry import close_backends
from localeval.scoring.probes import Probe
from localeval.stats import agreement as stats
from localeval.store.runs import Store
from localeval.utils.paths import home_path
from localeval.workflows.agreement.entries import Entry, broken_entry, judged_entry
from localeval.workflows.agreement.figures import Figures
from localeval.workflows.agreement.probing import run_probes
from localeval.workflows.agreement.table import Table
from localeval.workflows.score.inputs import InputOptions
from localeval.workflows.score.plan import plan_run
from localeval.workflows.score.runners import ModelOptions

logger = logging.getLogger(__name__)


@dataclass
class JudgeComparison:
    table: Table
    metric: Metric
    models: ModelOptions
    make_judge: Callable[[str], Judge | None]
    strict: bool = False
    threshold: float | None = None
    repeat: int = 1
    probes: Sequence[Probe] = ()
    interrupted: bool = False

    def run(self, specs: Sequence[str]) -> list[Entry]:
        while any(column.startswith(self.metric.name) for column in self.table.columns):
            self.metric = self.metric(name=f"judged_{self.metric.name}")
        # What is wrong with the rows is no judge's fault, so it is refused first.
        for column_map in self.table.column_maps:
            plan_run(self.table.source(), [self.metric], column_map, None, InputOptions(strict=self.strict))
        entries: list[Entry] = []
        for spec in specs:
            if len(specs) > 1:
                logger.info("Judge %d of %d: %s", len(entries) + 1, len(specs), spec)
            try:
                entries.append(self._entry(spec, replace(self.models, llm=self.make_judge(spec))))
            except (InputError, RunIncomplete) as error:
                logger.warning("%s is left out: %s", spec, error)
                entries.append(broken_entry(spec, self.table, str(error)))
                self.interrupted |= isinstance(error, RunIncomplete)
            finally:
                close_backends()  # The next judge may need all of the memory.
        return entries

    def _entry(self, name: str, models: ModelOptions) -> Entry:
        uncached = replace(models, cache=False) if self.repeat > 1 else models
        entry = judged_entry(self.table, name, self.metric, uncached, self.strict)
        if self.repeat > 1:
            repeats = [entry]
            for _ in range(self.repeat - 1):
                repeats.append(judged_entry(self.table, name, self.metric, uncached, self.strict))
                with Store(home_path()) as store:
                    for run in repeats[-1].runs:
                        store.delete(run)
            entry.extras |= self._flips(repeats)
        if self.probes:
            entry.extras["probes"] = run_probes(list(self.probes), self.metric, replace(models, ray=None, workers=None))
        return entry

    def _flips(self, repeats: list[Entry]) -> dict[str, Any]:
        rows = np.all([entry.scored for entry in repeats], 0)
        verdicts = np.array([entry.verdicts(self.threshold, bool(self.table.pair))[rows] for entry in repeats])
        figures = Figures(self.table.questions[rows])
        figures.add("flip_rate", stats.mean, (np.ptp(verdicts, axis=0) > 0).astype(float))
        moved = np.ptp([entry.graded[rows] for entry in repeats], axis=0)
        found = figures.as_json(["flip_rate"])
        found |= {"runs": len(repeats), "largest_change": float(moved.max()) if len(moved) else None}
        return {"flip_rate": found["flip_rate"], "repeat": found}
