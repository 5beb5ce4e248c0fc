"""Array types and operations that the maps share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Indices = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]


def lengths(points: Floats) -> Floats:
    result: Floats = np.sqrt(np.einsum("ij,ij->i", points, points))
    return result


def unit(points: Floats) -> Floats:
    """Each row at length 1. A row that is zero but for rounding becomes zero."""
    length = lengths(points)
    result: Floats = points / np.where(length > 1e-6, length, np.inf)[:, None]
    return result


def largest(values: Floats, count: int) -> Indices:
    """Where the `count` largest positive values are, largest first."""
    chosen = np.flatnonzero(values > 0)
    if len(chosen) > count:
        chosen = chosen[np.argpartition(-values[chosen], count)[:count]]
    return chosen[np.argsort(-values[chosen], kind="stable")]
