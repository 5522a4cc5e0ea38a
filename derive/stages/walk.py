"""The uninformed fixed point for every alpha, from branch to branch."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from derive.progress import announce
from derive.runners.evolution.ansatz import ansatz_of
from derive.runners.evolution.solver import settle
from derive.runners.evolution.state import FLOOR, State
from derive.stages import events
from derive.stages.branch import Branch, BranchLost, Point
from derive.stages.events import FOLLOWING, Event
from derive.stages.optimal import ROUGH, optimal_alpha, recovery_alpha
from derive.stages.subspaces import closure, dimension, join, span
from derive.store import Kernel

LEAST_VARIANCE = 1e-3
"""Once every learnable direction has a variance below this, no visible jump is left."""

VANISHING = 2e-4
"""A variance below this that falls at nearly constant alpha is on its way to perfect recovery."""

LAST_ALPHA = 1e4
"""Beyond this, only the directions that are still missing are looked for."""


@dataclass(frozen=True, eq=False)
class Transition:
    """A measured stage. `known` is the subspace learned before it, if that is known exactly."""

    alpha: float
    error: float
    kind: str
    learned: np.ndarray
    before: State
    after: State
    known: np.ndarray | None = None
    optimal: tuple[float, float] | None = None


class Walk:
    """Iterating gives the transitions in order, and fills `path` and `recoveries` on the way.

    `trivial` and `easy` are subspaces known from the origin, which may be too faint to measure.
    """

    def __init__(self, kernel: Kernel, trivial: np.ndarray, easy: np.ndarray, digits: int) -> None:
        self.kernel, self.ansatz, self.digits = kernel, ansatz_of(kernel), digits
        self.learned = closure(kernel, self.ansatz, trivial, easy=False)
        self.learnable = closure(kernel, self.ansatz, join(self.learned, easy), easy=True)
        self.alpha, self.state = 0.0, State.isotropic(kernel.P, 0)
        self.path: list[tuple[float, np.ndarray]] = [(0.0, self.state.overlap)]
        self.recoveries: list[tuple[float, float, int]] = []

    def __iter__(self) -> Iterator[Transition]:
        if dimension(self.learned):
            yield Transition(0.0, 0.0, "trivial", self.learned, self.state, self.state)
            # No multiplier exceeds alpha (p + 1), so nothing happens this early.
            self._settle(0.3 / (self.kernel.P + 1), self.state)
        while not self._is_over():
            announce(f"following state evolution from alpha = {self.alpha:.4g}")
            if transition := self._next_branch():
                yield transition

    def _is_over(self) -> bool:
        if dimension(self.learned) < dimension(self.learnable):
            return False
        variances = self.state.variances[: dimension(self.learned)]
        return bool((variances < LEAST_VARIANCE).all()) or self.alpha > LAST_ALPHA

    def _branch(self, learned: np.ndarray) -> Branch:
        return Branch(
            self.kernel, self.ansatz, learned, self.state.spectral(1.0 * self.state.observed)
        )

    def _visit(self, alpha: float, state: State) -> None:
        self.alpha, self.state = alpha, state
        self.path.append((alpha, state.overlap))

    def _next_branch(self) -> Transition | None:
        """Follow the present branch to its end, and step onto the next."""
        branch = self._branch(self.learned)
        if not branch.inside.size:
            return self._cross(events.locate_at_rest(branch, self.state))
        points = [branch.correct(self.state, self.alpha, 0, FOLLOWING)]
        for point in events.follow(points[0]):
            points.append(point)
            if ends := [side for side in (False, True) if events.is_unstable(point, side)]:
                announce(f"locating a stage near alpha = {point.alpha:.4g}")
                found = [events.locate(points, side, self.digits) for side in ends]
                return self._cross(min(found, key=lambda event: event.point.progress))
            self._visit(point.alpha, point.state)
            if self._is_vanishing(point):
                return self._recover()
            if self._is_over():
                break
        return None

    def _is_vanishing(self, point: Point) -> bool:
        least = point.state.variances[dimension(point.branch.observed)]
        stalled = self.kernel.HAS_DENSITY and point.excess(False) > -0.1
        return bool(least < (VANISHING if stalled else 300 * FLOOR))

    def _recover(self) -> Transition | None:
        """Step over an alpha at which a variance reaches 0 with no jump."""
        alpha, before, known = self.alpha, self.state, dimension(self.learned)
        self._settle(alpha * (1.03 if self.kernel.HAS_DENSITY else 1.5), before)
        if self.kernel.HAS_DENSITY and self.state.observed.sum() > before.observed.sum():
            value, error = recovery_alpha(self.kernel, self.ansatz, before, self.state)
            self.recoveries.append((value, error, int(self.state.observed.sum())))
        if dimension(self.learned) == known:
            return None
        middle, error = (alpha + self.alpha) / 2, (self.alpha - alpha) / 2
        return Transition(middle, error, "weak", self.learned, before, before)

    def _settle(self, alpha: float, start: State) -> None:
        """Go to the stable fixed point that `start` leads to."""
        state = self._stable_state(alpha, start)
        floored = np.where(state.observed, FLOOR, state.variances)
        self._visit(alpha, State(state.frame, floored))
        grown = join(self.learned, span(state.overlap, max(1e-6, self.kernel.TOLERANCE)))
        if dimension(grown) > dimension(self.learned):
            self.learned = closure(self.kernel, self.ansatz, grown, easy=False)

    def _stable_state(self, alpha: float, start: State) -> State:
        point = settle(self.kernel, self.ansatz, alpha, start, ROUGH)
        if not point.converged:
            raise BranchLost
        return point.state

    def _cross(self, event: Event) -> Transition | None:
        """Leave a branch along its critical mode. If alpha falls that way, the overlap jumps."""
        before, at_rest = event.point.state, not event.point.branch.inside.size
        known = self.learned if at_rest else None
        self.path = [entry for entry in self.path if entry[0] < event.alpha]
        self._visit(event.alpha, before)
        near, far = self._departure(event)
        self.learned = far.branch.learned
        if far.alpha > near.alpha:
            self._visit(event.alpha, before)
            self._visit(max(far.alpha, event.alpha), far.state)
            weak = Transition(event.alpha, event.error, "weak", self.learned, before, before, known)
            return weak if event.transverse else None
        announce(f"crossing the jump at alpha = {event.alpha:.4g}")
        # Just beyond the event the flow is fast enough to follow; from there it comes back down.
        beyond = event.alpha * (1 + min(0.03, max(2e-3, 3 * far.moments.noise))) + event.error
        self._settle(event.alpha, self._stable_state(beyond, far.state))
        optimal = optimal_alpha(self.kernel, self.ansatz, event.alpha, before, self.state)
        return Transition(
            event.alpha, event.error, "jump", self.learned, before, self.state, known, optimal
        )

    def _departure(self, event: Event) -> list[Point]:
        """Two points of the branch that leaves an event, at one level so that errors cancel."""
        point = event.point
        _, mode = point.mode(event.transverse, tie=10 * point.moments.noise + 1e-7)
        matrix, learned = self.ansatz.matrix(mode), self.learned
        if event.transverse:
            grown = join(learned, span(matrix, max(1e-8, self.kernel.TOLERANCE)))
            learned = closure(self.kernel, self.ansatz, grown, easy=False)
        branch = self._branch(learned)
        level = int(point.moments.sampled)
        return [
            branch.correct(point.state.moved(push * matrix), event.alpha, level, 2e-4, mode)
            for push in ((0.003, 0.012) if event.transverse else (0.03, 0.2))
        ]
