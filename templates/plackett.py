"""Expectations of tables over the cells into which cuts divide a correlated Gaussian.

A table has a leading axis of outputs and then one axis for each coordinate, with an entry
for each interval between that coordinate's cuts. Coordinates have mean 0 and variance 1.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from itertools import combinations, product
from typing import Any

import numpy as np
from scipy import special

from .moments import Array

Cuts = Sequence[Sequence[Array]]


@cache
def legendre(count: int) -> tuple[Array, Array]:
    """Gauss-Legendre nodes and weights on (0, 1)."""
    nodes, weights = np.polynomial.legendre.leggauss(count)
    return (nodes + 1) / 2, weights / 2


def interval_masses(cuts: Sequence[Array]) -> list[Array]:
    """The probability of each interval, from tails so that small ones keep their digits."""
    sides = [0.0, *(0.5 + np.copysign(0.5, cut) for cut in cuts), 1.0]
    tails = [0.0, *(np.copysign(special.ndtr(-np.abs(cut)), cut) for cut in cuts), 0.0]
    return [
        np.subtract(sides[i + 1], sides[i]) + tails[i] - tails[i + 1] for i in range(len(cuts) + 1)
    ]


def independent(table: Array, cuts: Cuts) -> Array:
    """The expectation when nothing is correlated."""
    last = np.array(interval_masses(cuts[-1]))
    result = table.reshape(-1, len(last)) @ last.reshape(len(last), -1)
    result = result.reshape(table.shape[:-1] + last.shape[1:])
    for axis in range(len(cuts) - 1, 0, -1):
        masses = interval_masses(cuts[axis - 1])
        slabs = np.moveaxis(result, axis, 0)
        result = slabs[0] * masses[0]
        for slab, mass in zip(slabs[1:], masses[1:], strict=True):
            result += slab * mass
    return result


def jump(table: Array, axis: int, cut: int) -> Array:
    """The change of the table across one cut of one coordinate."""
    return table.take(cut + 1, axis + 1) - table.take(cut, axis + 1)


def condition(cuts: Cuts, correlation: Array, axis: int, value: Array) -> tuple[Cuts, Array]:
    """The cuts and the correlation of the other coordinates, given the value of one."""
    others = [i for i in range(len(cuts)) if i != axis]
    slopes = correlation[others, axis]
    scales = 1 / np.sqrt(np.maximum((1 - slopes) * (1 + slopes), 1e-30))
    moved = [
        [(cut - slope * value) * scale for cut in cuts[i]]
        for i, slope, scale in zip(others, slopes, scales, strict=True)
    ]
    rest = correlation[others][:, others] - slopes[:, None] * slopes
    return moved, rest * scales[:, None] * scales


def spectrum(correlation: Array) -> tuple[float, float]:
    """The least and the greatest eigenvalue over a batch of correlation matrices."""
    if len(correlation) == 2:
        largest = float(np.abs(correlation[0, 1]).max())
        return max(1 - largest, 1e-16), 1 + largest
    matrices = correlation.reshape(*correlation.shape[:2], -1).T
    values = np.linalg.eigvalsh(matrices)
    return max(float(values.min()), 1e-16), float(values.max())


def path_length(least: float, greatest: float, precision: float) -> int:
    """The number of nodes for the path from the identity to a correlation with this spectrum.

    In v = log(greatest / least) along the path, the integrand is bounded for |Im v| < pi / 2.
    """
    width = np.pi / max(np.log(greatest / least), 1e-12)
    return int(np.ceil(-np.log(precision) / (2 * np.arcsinh(width))))


def path(correlation: Array, precision: float) -> tuple[Array, Array]:
    """Nodes and weights in t for I + t (R - I), denser where the matrix is nearly singular."""
    least, greatest = spectrum(correlation)
    nodes, weights = legendre(path_length(least, greatest, precision))
    if greatest - least < 1e-6:
        return nodes, weights
    fall, rise, length = 1 - least, greatest - 1, np.log(greatest / least)
    growth = np.exp(length * nodes)
    below = rise + fall * growth
    return np.expm1(length * nodes) / below, weights * length * growth * (fall + rise) / below**2


def pair_density(h: Array, k: Array, rho: Array) -> Array:
    """The bivariate normal density times 2 pi sqrt(1 - rho^2), with nodes along a first axis."""
    squares = np.array([(h + k) ** 2, (h - k) ** 2])
    rates = np.array([-0.25 / (1 + rho), -0.25 / (1 - rho)])
    if rho.size == len(rho):
        exponent = rates.reshape(2, -1).T @ squares.reshape(2, -1)
        exponent = exponent.reshape(len(rho), *h.shape)
    else:
        exponent = rates[0] * squares[0] + rates[1] * squares[1]
    return np.exp(np.maximum(exponent, -700.0, out=exponent), out=exponent)


def expect(table: Array, cuts: Cuts, correlation: Array, precision: float) -> Array:
    """The expectation of a table, by Plackett's identity.

    The derivative in a correlation is the pair's density at their cuts, times the expectation
    of the table's double jump given them. Integrate it along a line from the identity.
    """
    result = independent(table, cuts)
    pairs = [(i, j) for i, j in combinations(range(len(cuts)), 2) if correlation[i, j].any()]
    if not pairs:
        return result
    nodes, weights = (a.reshape(-1, *[1] * cuts[0][0].ndim) for a in path(correlation, precision))
    along = correlation[:, :, None] * nodes
    along[np.diag_indices(len(cuts))] = 1.0
    for i, j in pairs:
        rho = along[i, j]
        factor = weights * correlation[i, j] / (2 * np.pi * np.sqrt((1 - rho) * (1 + rho)))
        for (a, h), (b, k) in product(enumerate(cuts[i]), enumerate(cuts[j])):
            corner = jump(jump(table, j, b), i, a)
            if not corner.any():
                continue
            density = pair_density(h, k, rho)
            if len(cuts) == 2 or np.ptp(corner.reshape(len(corner), -1), axis=1).max() == 0:
                level = corner.reshape(len(corner), -1)[:, 0]
                result += np.multiply.outer(level, np.einsum("t...,t...->...", factor, density))
                continue
            moved, rest = condition(cuts, along, j, k[None])
            inner = expect(corner, *condition(moved, rest, i, moved[i][a]), precision)
            result += np.einsum("kt...,t...->k...", inner, density * factor)
    return result


def given(table: Array, cuts: Cuts, correlation: Array, precision: float) -> Any:
    """Like `expect`, also when no coordinate is left."""
    return expect(table, cuts, correlation, precision) if cuts else table[:, None]


def derivatives(
    table: Array, cuts: Cuts, correlation: Array, precision: float
) -> tuple[Array, Array, Array]:
    """The expectation with its gradient and Hessian in the mean, which are its face terms."""
    value, count = expect(table, cuts, correlation, precision), len(cuts)
    gradient, hessian = np.zeros((count, *value.shape)), np.zeros((count, count, *value.shape))
    for j in range(count):
        for b, k in enumerate(cuts[j]):
            face, density = jump(table, j, b), np.exp(-0.5 * k * k) * (2 * np.pi) ** -0.5
            moved, rest = condition(cuts, correlation, j, k)
            term = density * given(face, moved, rest, precision)
            gradient[j] += term
            hessian[j, j] += k * term
            for i in range(j):
                rho = correlation[i, j]
                scale = density * (2 * np.pi * (1 - rho) * (1 + rho)) ** -0.5
                for a, h in enumerate(moved[i]):
                    inner = condition(moved, rest, i, h) if count > 2 else ((), rest)
                    edge = given(jump(face, i, a), *inner, precision)
                    hessian[i, j] += scale * np.exp(-0.5 * h * h) * edge
    for i, j in combinations(range(count), 2):
        hessian[j, i] = hessian[i, j]
        term = correlation[i, j] * hessian[i, j]
        hessian[i, i] -= term
        hessian[j, j] -= term
    return value, gradient, hessian
