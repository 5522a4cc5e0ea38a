"""E[m m'] and E[G G] by nested quadrature, with the checks that earn their digits."""

from __future__ import annotations

import numpy as np

from derive import progress
from derive.errors import BeyondLimit
from derive.language import Link, nodes
from derive.origin.hermite.tensors import lift, lifted_covariance, multi_indices
from derive.origin.levelsets import energy
from derive.origin.levelsets.laws import Law
from derive.origin.levelsets.planning import Plan, plans
from derive.origin.levelsets.verification import discrepancy
from derive.origin.numerics.effort import Budget, Declined
from derive.origin.result import Estimate, Step

_WORK = 4e10
_WORST_ERROR = 1e-6


def estimate(link: Link, digits: int) -> Estimate | None:
    """The conditional moments to about twelve digits, or None where more integrals remain.

    The work is in double precision, so ``digits`` only says when a second set of
    coordinates is not worth trying.
    """
    budget, best = Budget(_WORK), None
    for plan in plans(link):
        progress.announce("Integrating over the level sets")
        try:
            with np.errstate(all="ignore"):
                found = _estimate(plan, budget)
        except (Declined, BeyondLimit):
            continue
        if found.second_error < (best.second_error if best else _WORST_ERROR):
            best = found
        if best and best.second_error < 10.0 ** -min(digits + 2, 11):
            break
    return best


def _estimate(plan: Plan, budget: Budget) -> Estimate:
    dimension = len(plan.indices)
    features = [index for order in range(3) for index in multi_indices(dimension, order)]
    law = Law(plan.block, plan.indices, features, budget)
    moment, error = energy.second_moment(law)
    error += sum(energy.sliver_error(part.axes) for part in law.below())
    gap = discrepancy(law) + 1e-15

    def errors(block: np.ndarray) -> np.ndarray:
        """A mass that is off by d moves the moment by about 2 d |c| + d |c|**2."""
        size = min(np.sqrt(np.abs(block).max()) + 1e-2, 1.0)
        return np.full(block.shape, 2 * error + 20 * gap * size)

    blocks = slice(1, dimension + 1), slice(dimension + 1, None)
    (first, first_error), (second, second_error) = (
        lifted_covariance(lift(plan.basis, order), moment[at, at], errors(moment[at, at]))
        for order, at in enumerate(blocks, start=1)
    )
    return Estimate(first, second, first_error, second_error, "level sets", _steps(plan))


def _steps(plan: Plan) -> tuple[Step, ...]:
    steps = [
        Step(
            "independent block", f"Tabulated the weighted law of {name}.", nodes.to_sympy(part.expr)
        )
        for block in reversed(list(plan.block.walk()))
        for name, part in block.parts
    ]
    text = (
        "Integrated E[He_k(z); label <= y] along lines cut where the label turns or bends, and "
        "confirmed it along lines in the other direction."
    )
    return (*steps, Step("level sets", text, nodes.to_sympy(plan.block.expr)))
