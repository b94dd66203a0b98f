"""Lists the catalogue."""

from typing import Any

from localeval.judges.catalogue import catalogue, fits
from localeval.judges.hardware import gpus
from localeval.judges.weights import Weights


def list_models() -> list[dict[str, Any]]:
    return [
        {
            "name": name,
            **entry.model_dump(include={"kind", "model", "description", "licence", "languages", "needs", "measured"}),
            "revision": entry.revision or (folder.name if folder else None),
            "fits": fits(entry.needs, gpus()),
            "on_disk": folder is not None,
        }
        for name, entry in catalogue().items()
        for folder in [Weights(entry).on_disk()]
    ]
