"""State evolution step by step, as it tracks AMP in time."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from derive.runners.evolution.ansatz import Ansatz, specialised
from derive.runners.evolution.flow import Flow
from derive.runners.evolution.moments import Level, Moments, measure
from derive.runners.evolution.state import FLOOR, State, apply
from derive.store import Kernel

DAMPING = 0.7
"""The weight of the new overlap. With 1, parity can cycle with period 2."""

FAINTEST = 1e-9
"""No overlap falls below this, so that a direction can return when its time has come."""

LINEAR = 1e-4
"""An overlap below this is treated to first order."""

RESOLUTION = Level(1e-6, 6_000, 1 << 12)
RESTING = 1e-5


def starting_state(kernel: Kernel, init: str) -> State:
    """A faint overlap of full rank, or almost the truth.

    Labels that are all atoms never give perfect recovery, so their informed start is lower.
    """
    if init == "uninformed":
        return State.isotropic(kernel.P, 1e-3)
    variance = FLOOR if kernel.HAS_DENSITY else 1e-3 / len(kernel.ATOMS)
    return State.from_variance(variance * np.eye(kernel.P))


def iterate(
    kernel: Kernel, ansatz: Ansatz, alpha: float, start: State, damping: float = DAMPING
) -> Iterator[np.ndarray]:
    """The overlaps of the damped iteration, from `start` until it rests at a stable point."""
    kernel, state = specialised(kernel, ansatz), start
    yield state.overlap
    while True:
        flow = Flow(ansatz, _moments(kernel, ansatz, state), alpha)
        mapped = state.root @ np.linalg.solve(flow.growth, state.root)
        damped = damping * mapped + (1 - damping) * state.variance
        damped = ansatz.matrix(ansatz.coordinates(damped))
        following = State.from_variance(apply(lambda v: np.minimum(v, 1 - FAINTEST), damped))
        yield following.overlap
        moved = np.abs(following.variance - state.variance).max()
        # Near perfect recovery the multiplier tends to 1, while V falls by a constant factor.
        recovering = following.variances[0] < RESTING and moved < RESTING / 1000
        if moved < max(RESTING, flow.noise / 100) * (1 - flow.multiplier) or (
            recovering and _others_are_stable(flow)
        ):
            return
        state = following


def _moments(kernel: Kernel, ansatz: Ansatz, state: State) -> Moments:
    """Faint directions enter Q to first order, which spares the quadrature their dimensions."""
    faint = (1 - state.variances) * (state.variances > 1 - LINEAR)
    moments = measure(
        kernel, ansatz, State(state.frame, np.where(faint, 1.0, state.variances)), RESOLUTION
    )
    score = moments.score + moments.curvature @ ansatz.coordinates(state.spectral(faint))
    return replace(moments, state=state, score=score)


def _others_are_stable(flow: Flow) -> bool:
    state = flow.state
    rest = flow.ansatz.supported_on(state.spectral(1.0 * (state.variances > 10 * RESTING)))
    multipliers = flow.alpha * np.linalg.eigvalsh(rest.T @ flow.moments.curvature @ rest)
    return bool(multipliers.max(initial=0) < 1)
