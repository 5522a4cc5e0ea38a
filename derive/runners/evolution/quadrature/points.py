"""Fixed, well-spread Gaussian points."""

from __future__ import annotations

from functools import lru_cache

import numpy as np
from scipy.special import ndtri


@lru_cache(maxsize=32)
def sobol_normals(dimension: int, count: int, scramble: int = 0) -> np.ndarray:
    """`count` (a power of two) scrambled Sobol points of N(0, I), the same on every call."""
    if dimension == 0:
        return np.zeros((count, 0))
    # scipy.stats takes a second to import, and most low-dimensional runs never get here.
    from scipy.stats import qmc

    return ndtri(qmc.Sobol(dimension, rng=scramble).random(count) + 2.0**-31)


@lru_cache(maxsize=32)
def probes(dimension: int, count: int) -> np.ndarray:
    """Opposite pairs of points with evenly spaced radii, that reach about 1 along any direction."""
    directions = np.random.default_rng(0).standard_normal((count // 2, dimension))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    points = directions * np.linspace(1, 1 / count, count // 2)[:, None]
    return np.concatenate([points, -points]) / np.abs(points).max(axis=0).mean()
