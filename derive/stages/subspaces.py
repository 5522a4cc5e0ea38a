"""Subspaces that a learned one makes learnable, held as orthogonal projectors.

A direction is coupled when g_out (trivially) or dg_out (easily) does not vanish along it. Both
vanish sample by sample or not at all, so a few hundred points decide, however rough their mean.
"""

from __future__ import annotations

import numpy as np

from derive.runners.evolution.ansatz import Ansatz, aligned_basis
from derive.runners.evolution.moments import Level, Moments, measure
from derive.runners.evolution.state import State
from derive.store import Kernel

Rows = tuple[tuple[float, ...], ...]

SCOUTING = Level(1e-3, 0, 1 << 10)


def span(matrix: np.ndarray, threshold: float) -> np.ndarray:
    """The projector on the eigenvectors whose eigenvalues are above `threshold`."""
    values, vectors = np.linalg.eigh(matrix)
    kept = vectors[:, values > threshold]
    return kept @ kept.T


def join(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The sum of two subspaces, in which the first stays as it is."""
    rest = np.eye(len(first)) - first
    return first + span(rest @ second @ rest, 1e-6)


def dimension(projector: np.ndarray) -> int:
    """The dimension of a subspace."""
    return round(float(np.trace(projector)))


def rows(projector: np.ndarray) -> Rows:
    """An orthonormal basis, sparse where it can be."""
    basis = aligned_basis(projector).T
    return tuple(map(tuple, np.where(np.abs(basis) < 1e-8, 0.0, basis).round(12).tolist()))


def coupled(
    kernel: Kernel, ansatz: Ansatz, moments: Moments, learned: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The ranges of E[g_out g_out'] and of E[dg_out^2] outside the learned subspace."""
    rest = np.eye(kernel.P) - learned
    threshold = max(1e-14, (3 * kernel.TOLERANCE) ** 2)
    squares = ansatz.matrix(moments.curvature @ ansatz.coordinates(np.eye(kernel.P)))
    trivial = span(rest @ ansatz.matrix(moments.score) @ rest, threshold)
    return trivial, span(rest @ squares @ rest, threshold)


def closure(kernel: Kernel, ansatz: Ansatz, learned: np.ndarray, *, easy: bool) -> np.ndarray:
    """The subspace reached by adding trivially coupled directions, or with `easy` all coupled ones.

    Any overlap that spans the subspace gives the same answer: the Gaussian family is complete.
    """
    while dimension(learned) < kernel.P:
        state = State.from_variance(np.eye(kernel.P) - 0.7 * learned)
        trivial, others = coupled(kernel, ansatz, measure(kernel, ansatz, state, SCOUTING), learned)
        larger = join(join(learned, trivial), others) if easy else join(learned, trivial)
        if dimension(larger) == dimension(learned):
            break
        learned = larger
    return learned
