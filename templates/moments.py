"""Partial results and how they combine.

The Gaussian is written as mean + factor @ e with e standard normal. A part of Z_out is kept as
its logarithm and the moments of e that go with it. Samples lie along the last axis of every
array, and an axis of length 1 is shared by all of them.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Index = NDArray[np.intp]
Mask = NDArray[np.bool_]

LOG_ROOT_TWO_PI = 0.9189385332046728
LOWEST = -1e300
ZERO = np.zeros(1)


class Moments(NamedTuple):
    """A mass and its derivatives in the whitened mean. All but `log` are always finite.

    `first` is E[e] and `second` is Cov[e] - I: the gradient and the Hessian of `log`.
    `distance` is the squared number of standard deviations at which the mass lies, and
    `error` estimates the relative error that refinement has left.
    """

    log: Array
    first: Array
    second: Array
    distance: Array = ZERO
    error: Array = ZERO


def nothing(dimension: int, size: int) -> Moments:
    """No mass at all, as arrays that can be filled in."""
    first, second = np.zeros((dimension, size)), np.zeros((dimension, dimension, size))
    return Moments(np.full(size, -np.inf), first, second, np.zeros(size), np.zeros(size))


def pick(array: Array, index: Index | slice) -> Array:
    """Select samples, leaving a shared array as it is."""
    if array.shape[-1] == 1:
        return array
    return array[..., index] if isinstance(index, slice) else array.take(index, axis=-1)


def fill(target: Moments, index: Index | slice, part: Moments) -> None:
    """Store `part` at some samples of `target`."""
    for whole, values in zip(target, part, strict=True):
        if isinstance(index, slice) or len(index) < 200 or not whole.size:
            whole[..., index] = values
        else:  # NumPy scatters much faster into one row at a time.
            rows = whole.reshape(-1, whole.shape[-1])
            for row, entries in zip(rows, values.reshape(len(rows), -1), strict=True):
                row[index] = entries


def assemble(parts: Sequence[tuple[Index, Moments]], dimension: int, size: int) -> Moments:
    """The masses of a batch, from those of disjoint sets of its samples."""
    result = nothing(dimension, size)
    for index, part in parts:
        fill(result, index, part)
    return result


def outer(left: Array, right: Array) -> Array:
    """The outer product of two vectors, for each sample."""
    return left[:, None] * right[None]


def triangular_inverse(factor: Array) -> Array:
    """The inverse of a lower triangular matrix, for each sample."""
    inverse = np.zeros(factor.shape)
    for i, row in enumerate(factor):
        inverse[i, i] = 1.0
        inverse[i] = (inverse[i] - (row[:i, None] * inverse[:i]).sum(axis=0)) / row[i]
    return inverse


def mix(parts: Sequence[Moments]) -> Moments:
    """Add masses. The covariance is summed about the common mean, so nothing cancels."""
    if len(parts) == 1:
        return parts[0]
    left, right = mix(parts[: len(parts) // 2]), mix(parts[len(parts) // 2 :])
    peak = np.maximum(left.log, right.log)
    odds = np.exp((left.log - right.log).clip(-690.0, 690.0))
    if np.isnan(odds.max()):  # Neither has any mass.
        odds[np.isnan(odds)] = 1.0
    other = 1 / (1 + odds)
    share = odds * other

    def average(one: Array, two: Array) -> Array:
        if one is two:
            return one
        result = share * one
        result += other * two
        return result

    gap = left.first - right.first
    second = outer(gap * (share * other), gap)
    second += average(left.second, right.second)
    log, first = peak - np.log(np.maximum(share, other)), average(left.first, right.first)
    distance, error = average(left.distance, right.distance), average(left.error, right.error)
    return Moments(log, first, second, distance, error)


def mix_rows(part: Moments, rows: int) -> Moments:
    """Add the masses of `rows` alternatives, stored one whole batch after another."""
    logs = part.log.reshape(rows, -1)
    peak = np.maximum(logs.max(axis=0), LOWEST)
    weights = np.exp((logs - peak).clip(-690.0, 0.0))
    total = weights.sum(axis=0)
    weights /= total

    def average(array: Array) -> Array:
        if array.shape[-1] == 1:
            return array
        return np.einsum("...rn,rn->...n", array.reshape(array.shape[:-1] + logs.shape), weights)

    points = np.broadcast_to(part.first, (len(part.first), logs.size))
    points = points.reshape(len(points), *logs.shape)
    first = np.einsum("irn,rn->in", points, weights)
    gaps = points - first[:, None]
    second = np.einsum("irn,jrn->ijn", gaps * weights, gaps) + average(part.second)
    log = np.where(peak == LOWEST, -np.inf, np.log(total) + peak)
    return Moments(log, first, second, average(part.distance), average(part.error))


def mix_groups(part: Moments, owner: Index, size: int) -> Moments:
    """Add masses that belong to `size` samples, any number to each."""
    peak = np.full(size, LOWEST)
    np.maximum.at(peak, owner, part.log)
    weights = np.exp((part.log - peak[owner]).clip(-690.0, 0.0))
    total = np.bincount(owner, weights, size)
    weights /= total[owner]

    def average(array: Array) -> Array:
        rows = (array * weights).reshape(int(np.prod(array.shape[:-1])), len(owner))
        sums = np.array([np.bincount(owner, row, size) for row in rows], dtype=float)
        return sums.reshape(*array.shape[:-1], size)

    first = average(part.first)
    gaps = part.first - first.take(owner, axis=1)
    second = average(outer(gaps, gaps) + part.second)
    log = np.where(peak == LOWEST, -np.inf, np.log(total) + peak)
    return Moments(log, first, second, average(part.distance), average(part.error))


def pull_back(part: Moments, rows: Array) -> Moments:
    """Turn derivatives in the coordinates rows @ e into derivatives in e."""
    inner, dimension = rows.shape[:2]
    if rows.shape[-1] == 1 and inner > 1:
        back = rows[:, :, 0].T
        half = (back @ part.second.reshape(inner, -1)).reshape(dimension, inner, -1)
        return part._replace(first=back @ part.first, second=back @ half)
    if inner == 1:
        row = rows[0]
        return part._replace(first=row * part.first, second=outer(row, row) * part.second)
    half = np.einsum("ia...,ij...->aj...", rows, part.second)
    first = np.einsum("ia...,i...->a...", rows, part.first)
    return part._replace(first=first, second=np.einsum("aj...,jb...->ab...", half, rows))
