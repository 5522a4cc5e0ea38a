"""The search over a link's whole symmetry group, finite and continuous parts together."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

import numpy as np

from derive.runners.alignment.continuous import best_rotation, exponential, lie_algebra
from derive.runners.alignment.finite import FiniteGroup

if TYPE_CHECKING:
    from derive.store import Kernel

Matrices = tuple[tuple[tuple[float, ...], ...], ...]

STARTS = 16
"""With rotations the search is local, so it is repeated from this many elements of the group."""


def best_symmetry(kernel: Kernel, overlap: np.ndarray) -> np.ndarray:
    """The symmetry S of the kernel's link that maximises trace(S @ overlap)."""
    finite, algebra, starts = _prepared(kernel.P, kernel.SYMMETRIES, kernel.ROTATIONS)
    if algebra is None:
        return finite.best(overlap)
    candidates = [_climb(finite, algebra, start, overlap) for start in starts]
    return max(candidates, key=lambda symmetry: np.trace(symmetry @ overlap))


def _climb(
    finite: FiniteGroup, algebra: np.ndarray, symmetry: np.ndarray, overlap: np.ndarray
) -> np.ndarray:
    """Alternate the best rotation and the best finite element, until neither gains."""
    while True:
        symmetry = best_rotation(algebra, symmetry @ overlap) @ symmetry
        moved = finite.best(symmetry @ overlap) @ symmetry
        if np.trace(moved @ overlap) <= np.trace(symmetry @ overlap) + 1e-9:
            return symmetry
        symmetry = moved


@functools.lru_cache(maxsize=8)
def _prepared(
    p: int, symmetries: Matrices, rotations: Matrices
) -> tuple[FiniteGroup, np.ndarray | None, list[np.ndarray]]:
    """The finite group, the Lie algebra if there is one, and fixed scattered starting points."""
    generators = [np.array(symmetry, dtype=float) for symmetry in symmetries]
    finite = FiniteGroup(generators, p)
    if not rotations:
        return finite, None, []
    algebra = lie_algebra(np.array(rotations, dtype=float), generators)
    rng = np.random.default_rng(0)
    starts = [np.eye(p)]
    while len(starts) < STARTS:
        start = exponential(np.tensordot(3 * rng.standard_normal(len(algebra)), algebra, axes=1))
        for generator in generators:
            start = generator @ start if rng.random() < 0.5 else start
        starts.append(start @ starts[-1])
    return finite, algebra, starts
