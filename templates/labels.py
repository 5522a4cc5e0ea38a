"""Telling atoms from the labels that have a density."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .moments import Mask, Moments, fill, nothing
from .steps import State, Step

ROUNDING = 2.5e-7  # Two units in the last place of a float32.


def is_near(y: Any, atom: Any, least: float) -> Mask:
    """Whether labels are within rounding of an atom, or within `least` of it."""
    return np.abs(y - atom) <= np.maximum(ROUNDING * np.abs(atom), least)


class Labels(NamedTuple):
    """Send each sample to the step for its label.

    `atoms` are sorted. `stairs` handles the atoms that depend on an unbounded floor.
    """

    atoms: Sequence[tuple[float, Step]]
    stairs: Step | None
    density: Step | None

    def __call__(self, state: State) -> Moments:
        y = state.known[0]
        result, left = nothing(len(state.mean), state.size), np.ones(state.size, dtype=bool)
        values = np.array([value for value, _ in self.atoms])
        borders = [-np.inf, *(values[1:] + values[:-1]) / 2, np.inf]
        least = 1e-15 if self.density else ROUNDING * min(1.0, *np.diff(borders))
        for (value, step), low, high in zip(self.atoms, borders, borders[1:], strict=False):
            index = np.flatnonzero(is_near(y, value, least) & (y > low) & (y <= high))
            if len(index):
                fill(result, index, step(state.take(index)))
                left[index] = False
        for other in filter(None, (self.stairs, self.density)):
            index = np.flatnonzero(left)
            if len(index):
                fill(result, index, other(state.take(index)))
                left[index] = result.log[index] == -np.inf
        return result
