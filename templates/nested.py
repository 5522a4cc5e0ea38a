"""Integrals over one coordinate, with panels placed where the integrand is hard."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .moments import Array, Index, Moments, pick, triangular_inverse
from .quadrature import integrate, ladder
from .roots import Roots, scan
from .steps import Formula, State, Step


def crossing_marks(state: State, surface: Formula) -> list[Array]:
    """Panel ends around the narrow peaks and steps that a surface causes.

    They lie where the surface crosses or grazes the line of conditional means. Their width
    is the spread that the other coordinates give the surface's function, over its slope.
    """
    scale, direction = state.factor[0, 0], state.factor[:, 0] / state.factor[0, 0]

    def along(owner: Index, point: Array) -> tuple[Array, Any, list[Array]]:
        mean, heading = state.mean[:, owner], pick(direction, owner)
        others = mean[1:] + heading[1:] * (point - mean[0])
        value, *gradient = surface(*(pick(v, owner) for v in state.known), point, *others)
        return value, sum(g * h for g, h in zip(gradient, heading, strict=True)), gradient

    roots, turns = scan(lambda owner, point: along(owner, point)[:2], *state.window())
    marks, everyone = [], np.arange(state.size)
    for number, point in enumerate([*roots, *turns]):
        value, slope, gradient = along(everyone, point)
        white = sum(g * row for g, row in zip(gradient[1:], state.factor[1:, 1:], strict=True))
        spread = np.sqrt(np.sum(np.square(white), axis=0))
        if number < len(roots):
            width = spread / np.abs(slope)
        else:
            bend = np.abs(along(everyone, point + 1e-3 * scale)[1] - slope) / (1e-3 * scale)
            width = np.where(np.abs(value) < 8 * spread, np.sqrt(spread / bend), np.inf)
        marks += ladder(point, state.full(width), scale)
    return marks


class Integrate(NamedTuple):
    """Integrate the next step over the first coordinate.

    `breaks` are the points at which the integrand is singular. Each of `surfaces` gives the
    value and the gradient of the equation or of a condition, in all the free coordinates.
    """

    breaks: Sequence[Roots]
    surfaces: Sequence[Formula]
    then: Step

    def __call__(self, state: State) -> Moments:
        breaks = [root for find in self.breaks for root, _ in find(state, State.window)]
        marks = [mark for surface in self.surfaces for mark in crossing_marks(state, surface)]
        return integrate(state, self.then, breaks, marks)


class Scales(NamedTuple):
    """Make known the standard deviation of each coordinate given all the others."""

    then: Step

    def __call__(self, state: State) -> Moments:
        scales = 1 / np.sqrt((triangular_inverse(state.factor) ** 2).sum(axis=0))
        return self.then(state._replace(known=(*state.known, *scales)))
