"""The three averages that state evolution needs at an overlap, none of which depends on alpha.

They are L = E[log Z_out], Q = E[g_out g_out'] and the map T: D -> E[dg_out D dg_out]. As M grows,
g_out is a martingale whose increments are dg_out times those of omega. So dL = Tr(Q dM)/2 and
dQ = T[dM] exactly, and one pass of the kernel gives the map and its Jacobian. Q and T are kept
whitened by V^(1/2), where they are of order 1 however small V is.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np

from derive.errors import NotComputable
from derive.runners.evolution.ansatz import Ansatz
from derive.runners.evolution.quadrature.fields import FieldRule
from derive.runners.evolution.quadrature.labels import FEW_ATOMS, LabelRule, has_few_labels
from derive.runners.evolution.quadrature.points import sobol_normals
from derive.runners.evolution.state import FLOOR, State
from derive.store import Kernel

SCRAMBLES = 4
"""Independent Sobol rules, whose scatter estimates their error."""

MOST_DEFECT = 3e-3
"""A rule that misses more of the labels' mass than this gives way to Sobol points."""

ORDINARY_COST = 500
"""Budgets of samples are for a kernel that costs this many ndtr units a sample."""

OVERHEAD = 130
"""The ndtr units that a sample costs outside the kernel."""

STRETCH = 24
"""The loosest quadrature is better than Sobol points even at this many times their number."""


@dataclass(frozen=True)
class Level:
    """A resolution: the tolerance to aim for, the samples that it may cost, else Sobol points.

    The loosest quadrature may also take more samples, as long as they cost no more than `work`
    ndtr units.
    """

    tolerance: float
    samples: int
    points: int
    work: float = 0


LEVELS = (
    Level(1e-3, 12_000, 1 << 11),
    Level(1e-5, 150_000, 1 << 14),
    Level(1e-7, 1_500_000, 1 << 17),
    Level(1e-9, 6_000_000, 1 << 19),
)


@dataclass(frozen=True, eq=False)
class Moments:
    """L, Q and T at a state, the last two in the basis of the ansatz.

    `noise` is the rough relative error of Q and T, and `score_noise` that of Q alone. `defect` is
    the mass that the rule missed, and `samples` what it cost.
    """

    state: State
    log_z: float
    score: np.ndarray
    curvature: np.ndarray
    noise: float
    score_noise: float
    defect: float
    samples: int
    sampled: bool


@lru_cache(maxsize=256)
def measure(kernel: Kernel, ansatz: Ansatz, state: State, level: Level) -> Moments:
    """The moments by the finest quadrature that a level can afford, or else on Sobol points."""
    # Along an observed direction log Z_out has logarithmic poles, and no finite limit to find.
    controlled = slice(1 if state.observed.any() else 0, -1)
    budget = level.samples * thrift(kernel)
    stretched = min(STRETCH * sobol_points(kernel, level), level.work / work_of(kernel, 1))
    *finer, loosest = tolerances(kernel, level.tolerance)
    budgets = dict.fromkeys(finer, budget) | {loosest: max(budget, stretched)}
    for tolerance, budget in budgets.items():
        columns = _Columns(kernel, ansatz, state, tolerance)
        labels = LabelRule(kernel, state, columns, tolerance)
        fields = FieldRule(kernel, ansatz, state, tolerance)
        if state.observed.any() and not state.observed.all():
            fields.simplify(labels.means, controlled)
        if not fields.axes or fields.nodes * labels_per_field(labels) <= budget:
            means = fields.integrate(labels.means, controlled)
            if means[-1] > MOST_DEFECT:
                break
            return columns.moments(means[:-1], [tolerance] * 2, means[-1], labels.samples, False)
    return _sampled(_Columns(kernel, ansatz, state, 1e-4), level)


def work_of(kernel: Kernel, samples: int) -> float:
    """What a pass over so many samples costs, in ndtr units."""
    return float(samples * (kernel.COST + OVERHEAD))


def thrift(kernel: Kernel) -> float:
    """The share of the sample budgets that a kernel gets."""
    return min(3.0, ORDINARY_COST / (kernel.COST + 50))


def sobol_points(kernel: Kernel, level: Level) -> int:
    """A level's points for a kernel. A dear one gives up both some accuracy and some speed."""
    return max(64, level.points >> max(0, round(-math.log2(thrift(kernel)) / 2)))


def labels_per_field(labels: LabelRule) -> float:
    """About how many labels one omega costs."""
    atoms = min(len(labels.atoms), 2 * FEW_ATOMS)
    if not labels.kernel.HAS_DENSITY:
        return atoms
    if labels.state.observed.any():
        return atoms + 8
    return atoms + 6 * labels.order


def tolerances(kernel: Kernel, finest: float) -> Iterator[float]:
    """The tolerances worth trying, from the finest that the kernel supports."""
    tolerance = min(max(finest, kernel.TOLERANCE / 10), LEVELS[0].tolerance)
    while tolerance < 1.5 * LEVELS[0].tolerance:
        yield tolerance
        tolerance *= math.sqrt(10)


def posterior_at(kernel: Kernel, state: State, tolerance: float) -> Callable:
    """The kernel as a function of (y, omega), no more accurate than an average needs it."""
    return partial(kernel.posterior, V=state.variance, tolerance=tolerance / 10, tails=False)


class _Columns:
    """The invariant scalars log Z_out, g' C_a g and Tr(C_a dg C_b dg), C = V^(1/2) B V^(1/2)."""

    def __init__(self, kernel: Kernel, ansatz: Ansatz, state: State, tolerance: float) -> None:
        self.kernel, self.state = kernel, state
        self.posterior = posterior_at(kernel, state, tolerance)
        self.basis = state.root @ ansatz.basis @ state.root
        self.pairs = np.triu_indices(len(self.basis))
        self.unobserved = ansatz.congruence(state.spectral(1.0 * ~state.observed)).diagonal() > 0.9

    def free(self) -> tuple[np.ndarray, np.ndarray]:
        """Which entries of Q, and which of T, do not involve an observed direction."""
        return self.unobserved, np.outer(self.unobserved, self.unobserved)[self.pairs]

    def __call__(self, y: np.ndarray, omega: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        log_z, g, dg = self.posterior(y, omega)
        return log_z, self.stack(log_z, g[:, :, None] * g[:, None, :], dg)

    def stack(self, log_z: np.ndarray, squares: np.ndarray, dg: np.ndarray) -> np.ndarray:
        n, p, _ = self.basis.shape
        scores = squares.reshape(-1, p * p) @ self.basis.reshape(n, -1).T
        products = (dg.reshape(-1, p) @ np.hstack(list(self.basis))).reshape(-1, p, n, p)
        curvatures = np.einsum("siaj,sjbi->sab", products, products, optimize=p > 3)
        return np.column_stack([log_z, scores, curvatures[:, *self.pairs]])

    def moments(
        self, means: np.ndarray, noises: list[float], defect: float, samples: int, sampled: bool
    ) -> Moments:
        """The record of these means, given the relative errors of Q and of T."""
        if not np.isfinite(means).all():
            raise NotComputable(
                f"state evolution cannot integrate over the labels of {self.kernel.LINK}: at the"
                f" overlap {np.round(self.state.overlap, 6).tolist()} its kernel does not accept"
                " the link's own labels. Run `derive check` on the link"
            )
        n = len(self.basis)
        curvature = np.zeros((n, n))
        curvature[self.pairs] = curvature.T[self.pairs] = means[1 + n :]
        noise, score_noise = max(*noises, defect), max(noises[0], defect)
        score = means[1 : 1 + n]
        return Moments(
            self.state, means[0], score, curvature, noise, score_noise, defect, samples, sampled
        )


def _sampled(columns: _Columns, level: Level) -> Moments:
    kernel, n = columns.kernel, len(columns.basis)
    points = sobol_points(kernel, level)
    count = points // SCRAMBLES
    labels = LabelRule(kernel, columns.state, columns, LEVELS[0].tolerance)
    if has_few_labels(kernel):
        samples, estimate = len(kernel.ATOMS) * points, partial(_summed, labels, count)
    elif labels.has_few_peaks(field_points(columns.state, sobol_normals(kernel.P, 64))):
        samples, estimate = points, partial(_summed, labels, count // 8)
    else:
        samples, estimate = points, partial(_drawn, columns, count)
    means = np.array([estimate(scramble) for scramble in range(SCRAMBLES)])
    mean, errors = means.mean(axis=0), means.std(axis=0, ddof=1) / math.sqrt(SCRAMBLES)
    # Unlike a quadrature, the points also see the labels that only the floor on V leaves ambiguous.
    least = FLOOR**0.5 * columns.state.observed.any()
    noises = [
        max(least, _relative(errors[part], mean[part], free))
        for part, free in zip((slice(1, 1 + n), slice(1 + n, None)), columns.free(), strict=True)
    ]
    return columns.moments(mean, noises, 0.0, samples, True)


def _relative(errors: np.ndarray, means: np.ndarray, free: np.ndarray) -> float:
    """The relative error of all the entries, or of the `free` ones if that is larger.

    Entries along an observed direction are large and steady, and would hide the others' error.
    """
    whole = np.linalg.norm(means) + 1e-300
    part = np.linalg.norm(errors[free]) / (np.linalg.norm(means[free]) + 1e-3 * whole)
    return float(max(np.linalg.norm(errors) / whole, part))


def field_points(state: State, points: np.ndarray) -> np.ndarray:
    """omega = M^(1/2) xi. The symmetric root keeps the points a smooth function of M."""
    return points @ state.spectral(np.sqrt(1 - state.variances))


def _summed(labels: LabelRule, count: int, scramble: int) -> np.ndarray:
    """Sobol points in omega alone, where the integrand is smooth."""
    omega = field_points(labels.state, sobol_normals(labels.kernel.P, count, scramble))
    return labels.means(omega, np.ones(count)).mean(axis=0)[:-1]


def _drawn(columns: _Columns, count: int, scramble: int) -> np.ndarray:
    """Sobol points in omega, z - omega and the noise, with the label that they give.

    g g' + dg has mean zero. Subtracting M (g g' + dg) M from g g' removes all of its scatter
    along a direction that the label pins down, and nothing along one that is not learned.
    """
    kernel, state, p = columns.kernel, columns.state, columns.kernel.P
    points = sobol_normals(2 * p + kernel.NOISE, count, scramble)
    overlap, total, kept = state.overlap, 0.0, 0
    for part in np.array_split(points, max(1, count >> 13)):
        omega = field_points(state, part[:, :p])
        y = kernel.response(omega + part[:, p : 2 * p] @ state.root, part[:, 2 * p :])
        log_z, g, dg = columns.posterior(y, omega)
        squares = g[:, :, None] * g[:, None, :]
        values = columns.stack(log_z, squares - overlap @ (squares + dg) @ overlap, dg)
        # A saturated link rounds a few labels onto the end of their range.
        usable = np.isfinite(log_z)
        total, kept = total + values[usable].sum(axis=0), kept + usable.sum()
    return total / np.maximum(kept, 1) if kept > 0.95 * count else np.full_like(total, np.nan)
