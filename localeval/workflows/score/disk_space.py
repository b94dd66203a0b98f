"""Warns before a run that is likely to fill the disk."""

import logging
import shutil
from collections.abc import Iterable
from pathlib import Path

from localeval.core.run import MetricInfo
from localeval.report.formatting import size
from localeval.utils.paths import nearest_existing

logger = logging.getLogger(__name__)


# Rounded up from benchmarks/scale.py.
_ROW_BYTES = 60
_SCORE_BYTES = 130
_JUDGED_BYTES = 1600
_VECTORS_BYTES = 4200


def warn_if_short(
    home: Path, out: Path | None, rows: int, row_size: float, metrics: Iterable[MetricInfo], cache: bool
) -> None:
    stored = row_size + _ROW_BYTES
    cached = 0.0
    for info in metrics:
        judged = (_JUDGED_BYTES / 2 + row_size) * ("judge" in info.signature)
        stored += _SCORE_BYTES + judged
        cached += judged + _VECTORS_BYTES * ("embedder" in info.signature)
    needs = {home: rows * (stored + cached * cache)}
    if out:
        folder = nearest_existing(out.absolute().parent)
        place = home if folder.stat().st_dev == home.stat().st_dev else folder
        needs[place] = needs.get(place, 0) + rows * stored
    for folder, needed in needs.items():
        if needed > (free := shutil.disk_usage(folder).free):
            logger.warning(
                "The disk may fill: %d rows need about %s in %s, and %s is free. Set LOCALEVAL_HOME or --out "
                "to a larger disk, or make room with `localeval runs delete` and `localeval runs prune`.",
                *(rows, size(needed), folder, size(free)),
            )
