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

SMALLEST_JUMP = 0.02
"""The least relative fall of a variance that counts as a jump."""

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
    """Iterating gives the transitions in order, and fills the lists on the way.

    `doubts` holds the alphas at which the quadrature cannot tell whether there is a fold.
    `trivial` and `easy` are subspaces known from the origin, which may be too faint to measure.
    """

    def __init__(self, kernel: Kernel, trivial: np.ndarray, easy: np.ndarray, digits: int) -> None:
        self.kernel, self.ansatz, self.digits = kernel, ansatz_of(kernel), digits
        self.learned = closure(kernel, self.ansatz, trivial, easy=False)
        self.learnable = closure(kernel, self.ansatz, join(self.learned, easy), easy=True)
        self.alpha, self.state = 0.0, State.isotropic(kernel.P, 0)
        self.path: list[tuple[float, np.ndarray]] = [(0.0, self.state.overlap)]
        self.doubts: list[float] = []
        self.recoveries: list[tuple[float, float, int]] = []

    def __iter__(self) -> Iterator[Transition]:
        if dimension(self.learned):
            yield Transition(0.0, 0.0, "trivial", self.learned, self.state, self.state)
            # No multiplier exceeds alpha (p + 1), so nothing happens this early.
            alpha = 0.3 / (self.kernel.P + 1)
            self._arrive(alpha, self._stable_state(alpha, self.state))
        while not self._is_over():
            announce(f"following state evolution from alpha = {self.alpha:.4g}")
            if transition := self._next_branch():
                yield transition

    def _is_over(self) -> bool:
        if dimension(self.learned) < dimension(self.learnable):
            return False
        variances = self.state.variances[: dimension(self.learned)]
        return bool((variances < LEAST_VARIANCE).all()) or self.alpha > LAST_ALPHA

    def _branch(self, learned: np.ndarray, sampled: bool = False) -> Branch:
        observed = self.state.spectral(1.0 * self.state.observed)
        return Branch(self.kernel, self.ansatz, learned, observed, sampled=sampled)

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
            if events.is_in_doubt(point):
                self.doubts.append(point.alpha)
            if self._is_vanishing(point):
                return self._recover()
            if self._is_over() and not self._is_stalling(point):
                break
        return None

    def _is_vanishing(self, point: Point) -> bool:
        least = point.state.variances[dimension(point.branch.observed)]
        return bool(least < (VANISHING if self._is_stalling(point) else 300 * FLOOR))

    def _is_stalling(self, point: Point) -> bool:
        """Whether the overlap grows while alpha hardly moves, as before perfect recovery."""
        return bool(self.kernel.HAS_DENSITY and point.excess(False) > -0.1)

    def _recover(self) -> Transition | None:
        """Step over an alpha at which a variance reaches 0 with no jump."""
        alpha, before, known = self.alpha, self.state, dimension(self.learned)
        beyond = alpha * (1.03 if self.kernel.HAS_DENSITY else 1.5)
        self._arrive(beyond, self._stable_state(beyond, before))
        if self.kernel.HAS_DENSITY and self.state.observed.sum() > before.observed.sum():
            value, error = recovery_alpha(self.kernel, self.ansatz, before, self.state)
            self.recoveries.append((value, error, int(self.state.observed.sum())))
        if dimension(self.learned) == known:
            return None
        middle, error = (alpha + self.alpha) / 2, (self.alpha - alpha) / 2
        return Transition(middle, error, "weak", self.learned, before, before)

    def _arrive(self, alpha: float, state: State) -> None:
        """Go to a fixed point on another branch."""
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
        landing = None if far.alpha > near.alpha else self._landing(event, far)
        if landing is None:
            self._visit(event.alpha, before)
            self._visit(max(far.alpha, event.alpha), far.state)
            weak = Transition(event.alpha, event.error, "weak", self.learned, before, before, known)
            return weak if event.transverse else None
        self._arrive(event.alpha, landing)
        optimal = optimal_alpha(self.kernel, self.ansatz, event.alpha, before, self.state)
        return Transition(
            event.alpha, event.error, "jump", self.learned, before, self.state, known, optimal
        )

    def _landing(self, event: Event, departure: Point) -> State | None:
        """The far end of a jump, or None if the flow comes back and there is none."""
        announce(f"crossing the jump at alpha = {event.alpha:.4g}")
        # Just beyond the event the flow is fast enough to follow; from there it comes back down.
        margin = min(0.03, max(2e-3, 3 * departure.moments.score_noise))
        beyond = self._stable_state(event.alpha * (1 + margin) + event.error, departure.state)
        landing = self._stable_state(event.alpha, beyond)
        rise = np.log(departure.state.variances / landing.variances).max()
        return landing if rise > SMALLEST_JUMP else None

    def _departure(self, event: Event) -> tuple[Point, Point]:
        """Two points of the branch that leaves an event, by one rule so that errors cancel."""
        point = event.point
        _, mode = point.mode(event.transverse, tie=10 * point.moments.noise + 1e-7)
        matrix, learned = self.ansatz.matrix(mode), self.learned
        if event.transverse:
            grown = join(learned, span(matrix, max(1e-8, self.kernel.TOLERANCE)))
            learned = closure(self.kernel, self.ansatz, grown, easy=False)

        def depart(push: float, level: int, sampled: bool) -> Point:
            start = point.state.moved(push * matrix)
            return self._branch(learned, sampled).correct(start, event.alpha, level, 2e-4, mode)

        near, far = (0.002, 0.008) if event.transverse else (0.03, 0.2)
        for level in (0, 1):
            if not (second := depart(far, level, False)).moments.sampled:
                return depart(near, level, False), second
        return depart(near, 1, True), second
