"""The time and memory of generated kernels, against their budgets and against `quad`."""

from __future__ import annotations

import math
import tracemalloc
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import integrate, special

from benchmarks.timing import SAMPLES, Row, best_time, ndtr_unit
from derive import store

Array = NDArray[np.float64]

# Each link has the budget of the first link in its group: the others are equivalent to it.
BUDGETS = (
    (5, ("z1**2",)),
    (30, ("sign(z1*z2)", "sign(z1**2-z2**2)")),
    (150, ("z1**2+sign(z1*z2*z3)",)),
    (300, ("sign(z1)+sign(z2)+sign(z3)",)),
    (300, ("z1*z2", "z1**2-z2**2", "tanh(z1*z2)")),
    (20_000, ("z1*z2*z3",)),
)
# One link for each of the other kinds of step.
OTHERS = (
    "z1/z2", "z1**2+xi/2", "argmax(abs(z1),abs(z2),abs(z3))", "tanh(z1)+tanh(z2)", "z1*z2*z3*z4",
    "tanh(z1)+tanh(z2)+tanh(z3)", "z1*z2*z3*z4*z5",
)  # fmt: skip
UNIT = "ndtr per sample"


def inputs(kernel: Any, size: int) -> tuple[Array, Array, Array]:
    """Return labels drawn from the link, their means, and one V with correlations of 0.3."""
    generator, p = np.random.default_rng(0), kernel.P
    covariance = 0.5 * (0.7 * np.eye(p) + 0.3)
    omega = math.sqrt(0.5) * generator.standard_normal((size, p))
    z = omega + generator.standard_normal((size, p)) @ np.linalg.cholesky(covariance).T
    return kernel.link(z, generator), omega, covariance


def seconds_per_sample(kernel: Any, size: int, repeats: int) -> float:
    """Return the time that `channel` takes for one of `size` samples."""
    return best_time(partial(kernel.channel, *inputs(kernel, size)), repeats) / size


def parity_by_quad(y: float, omega: Array, covariance: Array) -> Array:
    """Return g_out of sign(z1*z2) by the paper's recipe: `quad` over z1, and no Jacobian."""
    (v11, v12), (_, v22) = covariance
    spread = math.sqrt(v22 - v12**2 / v11)

    def integrand(z1: float, moment: int) -> float:
        side, mean = y * math.copysign(1, z1), omega[1] + v12 / v11 * (z1 - omega[0])
        mass = special.ndtr(side * mean / spread)
        edge = side * spread * math.exp(-((mean / spread) ** 2) / 2) / math.sqrt(2 * math.pi)
        density = math.exp(-((z1 - omega[0]) ** 2) / (2 * v11))
        return float(density * (mass, z1 * mass, mean * mass + edge)[moment])

    halves = (-np.inf, 0), (0, np.inf)
    sums = [sum(integrate.quad(integrand, *half, (k,))[0] for half in halves) for k in range(3)]
    return np.linalg.solve(covariance, np.array(sums[1:]) / sums[0] - omega)


def baseline(kernel: Any) -> float:
    """Return the seconds per sample of the `quad` recipe, which must agree with the kernel."""
    y, omega, covariance = inputs(kernel, 50)

    def work() -> list[Array]:
        return [parity_by_quad(*sample, covariance) for sample in zip(y, omega, strict=True)]

    np.testing.assert_allclose(work(), kernel.g_out(y, omega, covariance), atol=1e-6)
    return best_time(work, 3) / len(y)


def working_memory(kernel: Any, size: int) -> float:
    """Return the peak megabytes that `channel` allocates besides its output."""
    arguments = inputs(kernel, size)
    tracemalloc.start()
    output = kernel.channel(*arguments)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return float(peak - sum(array.nbytes for array in output)) / 1e6


def run() -> list[Row]:
    """Measure every figure."""
    rows = []
    for budget, links in BUDGETS:
        for link in links:
            time = seconds_per_sample(store.load(link), SAMPLES, max(2, min(50, 1500 // budget)))
            rows.append(Row(f"channel of {link}", time / ndtr_unit(), UNIT, budget))
    for kernel in map(store.load, OTHERS):
        time = seconds_per_sample(kernel, min(SAMPLES, 10**8 // kernel.COST), 1)
        rows.append(Row(f"channel of {kernel.LINK}", time / ndtr_unit(), UNIT))
    parity = store.load("sign(z1*z2)")
    growth = seconds_per_sample(parity, 10**6, 2) / seconds_per_sample(parity, 10**5, 5)
    return [
        *rows,
        Row("g_out of sign(z1*z2) by quad", baseline(parity) / ndtr_unit(), UNIT),
        Row("time per sample at 1e6 samples over that at 1e5", growth, "ratio", 1.3),
        Row("working memory at 1e7 samples", working_memory(parity, 10**7), "MB", 50),
    ]
