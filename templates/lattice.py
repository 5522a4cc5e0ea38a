"""Fixed lattice rules, for integrals over more than two coordinates.

Several shifted copies of one rule give an estimate of the error. Samples that miss their
tolerance get more points, drawn around the mass that has been found so far.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import special

from .bands import between
from .moments import Array, Index, Moments, fill, mix, mix_rows, nothing, outer, pick
from .steps import State, Step
from .tails import nested_box

COPIES = 8
LATTICES = ((251, 44), (1021, 331), (4093, 1210), (16381, 3872))  # Points, Korobov multiplier.

# The weighted masses of samples at points of the unit cube, given the moments found so far.
Integrand = Callable[[Index, Array, Moments], Moments]


@cache
def cube_points(dimension: int, level: int, copy: int) -> Array:
    """One shifted copy of a Korobov lattice, folded by the tent map."""
    count, multiplier = LATTICES[level]
    vector = np.array([pow(multiplier, j, count) for j in range(dimension)])
    shift = np.random.RandomState(copy).random_sample(dimension)
    points = (np.outer(vector, np.arange(count)) / count + shift[:, None]) % 1
    return np.clip(1 - np.abs(2 * points - 1), 1e-15, 1 - 1e-15)


def average(integrand: Integrand, index: Index, points: Array, guide: Moments) -> Moments:
    """The mean of an integrand over points, for some samples."""
    count, result = points.shape[1], nothing(len(guide.first), len(index))
    length = max(1, 8192 // count)
    for start in range(0, len(index), length):
        some = index[start : start + length]
        part = integrand(np.tile(some, count), np.repeat(points, len(some), axis=1), guide)
        fill(result, slice(start, start + length), mix_rows(part, count))
    return result._replace(log=result.log - np.log(count))


def cubature(integrand: Integrand, dimension: int, state: State) -> Moments:
    """Integrate over the unit cube, refining the samples whose copies disagree."""
    result, index = (
        nothing(len(state.mean), state.size),
        np.flatnonzero(state.full(state.reach) > 0),
    )
    for level in (0, 0, *range(1, len(LATTICES))):
        if not len(index):
            break
        cubes = [cube_points(dimension, level, copy) for copy in range(COPIES)]
        copies = [average(integrand, index, cube, result) for cube in cubes]
        total = mix(copies)
        shares = np.nan_to_num([np.exp(copy.log - total.log) for copy in copies])
        error = 3 * np.std(shares, axis=0, ddof=1) * np.sqrt(COPIES)
        fill(result, index, total._replace(log=total.log - np.log(COPIES), error=error))
        slack = np.exp(np.minimum(total.distance - pick(state.reach, index), 0.0) / 2)
        index = index[error > np.maximum(5 * state.tolerance, slack)]
    return result


class Lattice(NamedTuple):
    """Integrate the next step over the first `dimension` coordinates."""

    dimension: int
    then: Step

    def __call__(self, state: State) -> Moments:
        count = self.dimension

        def integrand(owner: Index, cube: Array, guide: Moments) -> Moments:
            some, normal = state.take(owner), special.ndtri(cube)
            widths = np.sqrt(1.3 + np.clip(np.einsum("iin->in", guide.second), -0.5, 8.0))
            widths = 1 + (widths[:count, owner] - 1) * min(1.0, 4 / count)
            white = guide.first[:count, owner] + widths * normal
            square = (white * white).sum(axis=0)
            log = ((normal * normal).sum(axis=0) - square) / 2 + np.log(widths).sum(axis=0)
            mean = some.mean + np.einsum("ij...,j...->i...", some.factor[:, :count], white)
            known, factor = (*some.known, *mean[:count]), some.factor[count:, count:]
            inner = self.then(State(known, mean[count:], factor, some.reach, some.tolerance))
            first = np.concatenate([white, np.broadcast_to(inner.first, mean[count:].shape)])
            second = np.zeros((len(mean), len(mean), inner.second.shape[-1]))
            second[count:, count:], second[range(count), range(count)] = inner.second, -1.0
            distance = inner.distance + np.maximum(square - count, 0.0)
            return Moments(log + inner.log, first, second, distance)

        return cubature(integrand, count, state)


def nearest_point(factor: Array, low: Array, high: Array) -> Array:
    """The shortest e with factor @ e in a box, by Hildreth's method, less each form's own push."""
    point, pushes = np.zeros(low.shape), np.zeros(low.shape)
    for i in 30 * list(range(len(low))):
        free = (factor[i] * point).sum(axis=0) - pushes[i]
        push = np.clip(free, low[i], high[i]) - free
        point += (push - pushes[i]) * factor[i]
        pushes[i] = push
    return point - pushes * np.einsum("iin->in", factor)


def lattice_box(state: State, low: Array, high: Array) -> Moments:
    """One box, by Genz's separation of variables, tilted toward the box's nearest point."""
    count, tilts = len(low), nearest_point(state.factor, low, high)

    def integrand(owner: Index, cube: Array, guide: Moments) -> Moments:
        factor, tilt = pick(state.factor, owner), tilts[:, owner]
        white, log = np.zeros((count, len(owner))), np.zeros(len(owner))
        for i in range(count):
            shift = (factor[i, :i] * white[:i]).sum(axis=0)
            ends = [(end[i, owner] - shift) / factor[i, i] for end in (low, high)]
            if i == count - 1:
                break
            centre = tilt[i]
            near, far = ends[0] - centre, ends[1] - centre
            side = np.where(near + far > 0, -1.0, 1.0)
            mass = between(near, far).log
            start = special.log_ndtr(np.minimum(side * near, side * far))
            level = np.minimum(np.logaddexp(start, mass + np.log(cube[i])), -1e-16)
            white[i] = np.nan_to_num(centre + side * special.ndtri_exp(level), posinf=0, neginf=0)
            log += mass + centre * (centre / 2 - white[i])
        last = between(*ends)
        white[-1], corner = last.first[0], np.eye(count)[-1][:, None]
        second = outer(corner, corner) * (last.second + 1) - np.eye(count)[:, :, None]
        return Moments(log + last.log, white, second)

    result = cubature(integrand, count - 1, state)
    return result._replace(distance=np.minimum(-2 * result.log, 1e200))


def large_box(state: State, low: Array, high: Array) -> Moments:
    """One box of a block of forms: exactly if the block is small, else by the lattice."""
    return (nested_box if len(low) <= 3 else lattice_box)(state, low, high)
