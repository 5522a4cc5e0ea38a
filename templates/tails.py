"""One box far in the tails, or in nearly dependent forms, as an integral of positive terms."""

from __future__ import annotations

import numpy as np

from .bands import band
from .boxes import Boxes
from .moments import Array, Moments
from .quadrature import integrate, ladder
from .steps import State


def nested_box(state: State, low: Array, high: Array) -> Moments:
    """Integrate the first form; given it, the others are a smaller box."""
    count, factor = len(low) - 1, state.factor
    slopes, spreads = factor[1:, 0] / factor[0, 0], np.sqrt((factor[1:, 1:] ** 2).sum(axis=1))
    marks = []
    for bounds in (low, high):
        for bound, mean, slope, spread in zip(
            bounds[1:], state.mean[1:], slopes, spreads, strict=True
        ):
            centre = state.mean[0] + (bound - mean) / slope
            marks += ladder(centre, state.full(np.abs(spread / slope)), factor[0, 0])

    def rest(inner: State) -> Moments:
        lows, highs = inner.known[:count], inner.known[count : 2 * count]
        if count == 1:
            return band(inner.mean[0], inner.factor[0], lows[0], highs[0])
        forms = np.eye(count).tolist(), list(zip(lows, highs, strict=True))
        return Boxes(lambda *_: forms, "1" * count, nested_box)(inner)

    bounded = state._replace(known=(*low[1:], *high[1:]))
    return integrate(bounded, rest, [], marks, (low[0], high[0]))
