"""What every embedder does to a vector."""

from typing import Any

from localeval.core.errors import RequestFailed


def unit_vector(values: Any) -> Any:
    import numpy as np

    vector = np.asarray(values, dtype=np.float32)
    length = float(np.linalg.norm(vector))
    if vector.ndim != 1 or not 0 < length < float("inf"):
        raise RequestFailed("The embedder gave no usable vector: it is empty, zero or not finite")
    return vector / length
