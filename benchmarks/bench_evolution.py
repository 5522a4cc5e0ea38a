"""What a converged curve of state evolution costs, and what a whole hierarchy does."""

from __future__ import annotations

import numpy as np

from benchmarks.timing import Row, best_time, ndtr_unit
from derive.runners.evolution import state_evolution
from derive.stages import find_stages
from derive.store import load

POINTS = 40
CURVES = (("sign(z1*z2)", 2.0, 10.0, 3e8), ("z1**2+sign(z1*z2*z3)", 0.2, 6.0, 3e9))
HIERARCHIES = (
    ("z1**2+sign(z1*z2*z3)", 60),
    ("sign(z1)+sign(z2)+sign(z3)", 60),
    ("z1**2+sign(z1*z2*z3)+sign(z3*z4*z5)+sign(z5*z6*z7)", 600),
)


def run() -> list[Row]:
    """Measure each once, in this process, with its module already derived."""
    return [*(_curve(*curve) for curve in CURVES), *(_stages(*h) for h in HIERARCHIES)]


def _curve(link: str, low: float, high: float, budget: float) -> Row:
    kernel, alphas = load(link), np.linspace(low, high, POINTS)
    before = ndtr_unit()
    seconds = best_time(lambda: state_evolution(kernel, alphas), repeats=1)
    unit = min(before, ndtr_unit())
    name = f"state evolution of {link}, {POINTS} alphas from {low:g} to {high:g}"
    return Row(name, seconds / unit, "ndtr", budget)


def _stages(link: str, budget: float) -> Row:
    kernel = load(link)
    return Row(f"stages of {link}", best_time(lambda: find_stages(kernel), repeats=1), "s", budget)
