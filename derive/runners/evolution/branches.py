"""The uninformed and the informed branch at one alpha, and which of them is Bayes-optimal."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from derive.runners.evolution.ansatz import ansatz_of, specialised
from derive.runners.evolution.generalisation import generalisation_errors
from derive.runners.evolution.iteration import starting_state
from derive.runners.evolution.solver import FixedPoint, free_entropy, settle
from derive.runners.evolution.state import State
from derive.store import Kernel


def advantage(first: FixedPoint, second: FixedPoint) -> float:
    """The free entropy of the first fixed point minus that of the second, at one alpha.

    A stable perfect recovery makes the free entropy grow as log(1/V) without bound, and more so
    for each further direction. With the same directions observed the infinities cancel.
    """
    extra = int(first.state.observed.sum() - second.state.observed.sum())
    if extra:
        return extra * math.inf
    alpha = first.flow.alpha
    return free_entropy(first.flow.moments, alpha) - free_entropy(second.flow.moments, alpha)


def is_same_branch(first: FixedPoint, second: FixedPoint) -> bool:
    """Whether two runs ended at one fixed point, within their errors."""
    if first.state.observed.sum() != second.state.observed.sum():
        return False
    distance = np.abs(first.state.overlap - second.state.overlap).max()
    return bool(distance <= 3 * (first.error + second.error) + 1e-6)


def solve(
    kernel: Kernel, init: str, tolerance: float, max_iterations: int, *, alpha: float
) -> dict[str, Any]:
    """One row of a curve, in strict JSON: an infinity is None."""
    ansatz = ansatz_of(kernel)
    kernel = specialised(kernel, ansatz)
    point = settle(kernel, ansatz, alpha, State.isotropic(kernel.P, 0), tolerance, max_iterations)
    start, optimal, converged = "uninformed", None, point.converged
    if init != "uninformed":
        informed = settle(
            kernel, ansatz, alpha, starting_state(kernel, "informed"), tolerance, max_iterations
        )
        converged &= informed.converged
        optimal = is_same_branch(informed, point) or advantage(informed, point) > 0
        if optimal or init == "informed":
            point, start = informed, "informed"
        optimal = optimal or init == "optimal"
    errors = generalisation_errors(kernel, ansatz, point.state, tolerance / 10)
    recovered = int(point.state.observed.sum()) if kernel.HAS_DENSITY else 0
    return {
        "alpha": alpha,
        "overlap": (point.state.overlap + 0.0).tolist(),
        "error": point.error,
        "gen_error": _finite(errors.bayes),
        "gen_error_plugin": _finite(errors.plugin),
        "gen_error_uncertainty": _finite(errors.uncertainty),
        "free_entropy": None if recovered else free_entropy(point.flow.moments, alpha),
        "converged": converged,
        "iterations": point.iterations,
        "init": start,
        "bayes_optimal": optimal if converged else None,
        "recovered_dim": recovered,
        "multiplier": point.flow.multiplier,
    }


def _finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None
