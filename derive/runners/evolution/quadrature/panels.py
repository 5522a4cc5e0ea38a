"""Many one-dimensional integrals at once, by adaptive Gauss-Legendre panels.

SciPy's adaptive rules share one subdivision among all the components of an integrand. Here each
integral has its own peaks, and a round of all their panels is a single call of the kernel.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.polynomial import legendre

MOST_ROUNDS = 24

Integrand = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""(the integral that each point belongs to, the points) -> values (points, columns)."""


def order_for(tolerance: float) -> int:
    """Nodes in a panel: about as many as one side of a Gaussian peak needs."""
    return 5 + math.ceil(-math.log10(tolerance) - 1e-9)


def integrate(
    integrand: Integrand,
    edges: np.ndarray,
    tolerances: np.ndarray,
    order: int,
    *,
    controlled: slice = slice(None),
    singular: np.ndarray | tuple[()] = (),
    narrowest: Callable[[np.ndarray], np.ndarray] = np.zeros_like,
) -> np.ndarray:
    """The integral over each row of sorted `edges`, as an array (rows, columns).

    A panel is cut until the `controlled` columns meet the row's absolute tolerance. It is cut in
    the middle, or close to an end that is one of the `singular` points. `narrowest` gives
    the width at each place below which rounding would spoil a panel.
    """
    rows, slots = np.nonzero(np.diff(edges, axis=1) > 0)
    lower, upper = edges[rows, slots], edges[rows, slots + 1]
    nodes, weights, tail = _rule(order)
    most_panels = 4 * len(rows) + 64
    finished_rows, finished = [], []
    for round_ in range(MOST_ROUNDS):
        widths = upper - lower
        points = lower[:, None] + widths[:, None] * nodes
        values = integrand(np.repeat(rows, order), points.ravel())
        values = values.reshape(len(rows), order, values.shape[-1])
        side = 1 * np.isin(upper, singular) - np.isin(lower, singular) if len(singular) else 0
        # At a logarithmic end the coefficients fall slowly, and the estimate is too low.
        errors = widths * _error(values[..., controlled], weights, tail) * (1 + 7 * np.abs(side))
        rough = (errors > tolerances[rows]) & (widths > narrowest(lower))
        # Panels that keep multiplying are chasing rounding noise.
        if round_ == MOST_ROUNDS - 1 or rough.sum() > most_panels:
            rough[:] = False
        finished_rows.append(rows[~rough])
        finished.append((widths[:, None] * (weights @ values))[~rough])
        if not rough.any():
            break
        cuts = (lower + widths * (0.5 + 0.38 * side))[rough]
        rows, lower, upper = rows[rough], lower[rough], upper[rough]
        rows, lower, upper = np.tile(rows, 2), np.append(lower, cuts), np.append(cuts, upper)
    totals = np.zeros((len(edges), finished[0].shape[1]))
    np.add.at(totals, np.concatenate(finished_rows), np.concatenate(finished))
    return totals


@cache
def _rule(order: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Nodes and weights on [0, 1], and the rows that give the last two Legendre coefficients."""
    nodes, weights = legendre.leggauss(order)
    degrees = np.arange(order - 2, order)
    tail = legendre.legvander(nodes, order - 1)[:, degrees].T * weights / 2
    return (nodes + 1) / 2, weights / 2, tail * np.sqrt(2 * degrees + 1)[:, None]


def _error(values: np.ndarray, weights: np.ndarray, tail: np.ndarray) -> np.ndarray:
    """The error of a panel of width 1, from its last Legendre coefficients c.

    The rule is exact to twice that degree, so a smooth function's relative error is about c^2
    and a jump's about c. The power 3/2 lies between them.
    """
    last = np.abs(tail @ values).max(axis=1)
    scale = weights @ np.abs(values)
    return (last * np.sqrt(last / (scale + 1e-300))).max(axis=1) / 4
