"""Calibration files, and how a run applies them."""

import json
import logging
import os
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict

from localeval.core.calibration import Calibration, Curve
from localeval.core.errors import InputError
from localeval.core.run import MetricInfo
from localeval.core.signature import differences
from localeval.data.writers.output import write_document
from localeval.engine.metric import Metric
from localeval.engine.scorer import Scorer
from localeval.utils.config import read_json, validated

logger = logging.getLogger(__name__)


FORMAT = 1

Bound = tuple[Scorer, MetricInfo]


class _File(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    format: int
    metric: str
    signature: dict[str, str] | None
    curve: Curve


def write_calibration(calibration: Calibration, evidence: dict[str, Any], path: Path) -> None:
    content = {"kind": "calibration", "format": FORMAT, **asdict(calibration), "fitted_on": evidence}
    write_document(json.dumps(content, indent=2) + "\n", path)


def read_calibrations(paths: Any) -> list[Calibration]:
    paths = [paths] if isinstance(paths, str | os.PathLike) else paths or ()
    files = (validated(_File, read_json(Path(path), "calibration", FORMAT), os.fspath(path)) for path in paths)
    return [Calibration(file.metric, file.signature, file.curve) for file in files]


def as_calibrated(metric: Metric, calibrations: Sequence[Calibration]) -> Metric:
    """A metric whose version is not given takes the earlier one, if its calibration was fitted to that."""
    definition = metric._definition
    if not definition.checked or metric.version:
        return metric
    earlier = int(definition.version) - 1
    fitted = {one.signature["metric"] for one in calibrations if one.signature and one.metric == definition.name}
    if fitted != {f"{definition.name}:{earlier}"}:
        return metric
    logger.warning(
        "The calibration was fitted to version %d of %s, so that version is used, without the exact checks. "
        "Run `localeval calibrate` again to use the latest.",
        earlier,
        definition.name,
    )
    return metric(version=earlier)


def calibrated(bound: list[Bound], calibrations: Sequence[Calibration]) -> list[Bound]:
    """Each calibration goes to the metrics that are made just as the scores were that it was fitted to."""
    result = list(bound)
    for calibration in calibrations:
        named = {index: info for index, (_, info) in enumerate(bound) if info.metric == calibration.metric}
        if not named:
            raise InputError(f"The calibration is for {calibration.metric}. Add -m {calibration.metric}.")
        if calibration.signature is None:
            logger.warning("The calibration was fitted to a column of scores, so its judge cannot be checked.")
        indexes = [index for index, info in named.items() if calibration.signature in (None, info.signature)]
        if not indexes:
            changed = differences(calibration.signature or {}, next(iter(named.values())).signature)
            raise InputError(
                f"The calibration was fitted to {calibration.metric} made another way ({'; '.join(changed)}). "
                "Use the same judge and parameters, or run `localeval calibrate` again."
            )
        for index in indexes:
            scorer, info = result[index]
            if scorer.adjust:
                raise InputError(f"Two calibrations are for {scorer.name}. Leave one out.")
            result[index] = (
                replace(scorer, adjust=partial(calibration.apply, higher_is_better=info.higher_is_better)),
                MetricInfo(info.metric, {**info.signature, "calibration": calibration.identity}, True, (0.0, 1.0)),
            )
    return result
