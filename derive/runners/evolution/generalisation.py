"""The squared errors of predicting a new label from omega, the estimate of its indices.

The Bayes predictor is E[y|omega]. The plug-in predictor is the link at omega with its noise at
zero. Along a direction that is not learned omega is infinitesimal, not 0, so it has a random sign.
"""

from __future__ import annotations

import math
import warnings
from dataclasses import dataclass

import numpy as np

from derive.runners.evolution.ansatz import Ansatz, aligned_basis
from derive.runners.evolution.moments import (
    SCRAMBLES,
    field_points,
    labels_per_field,
    posterior_at,
    thrift,
    tolerances,
)
from derive.runners.evolution.quadrature.fields import FieldRule
from derive.runners.evolution.quadrature.labels import LabelRule
from derive.runners.evolution.quadrature.points import probes, sobol_normals
from derive.runners.evolution.state import State
from derive.store import Kernel

MOST_SAMPLES = 400_000
SOBOL_POINTS = 1 << 17
INFINITESIMAL = 1e-10


@dataclass(frozen=True)
class Errors:
    """The two errors, and an estimate of how far either may be off at the given overlap."""

    bayes: float
    plugin: float
    uncertainty: float


def generalisation_errors(kernel: Kernel, ansatz: Ansatz, state: State, finest: float) -> Errors:
    """Both errors by quadrature at two tolerances, or on Sobol points where that is too dear."""
    if state.observed.all() and not kernel.NOISE:
        return Errors(0.0, 0.0, 0.0)
    centre, scale = _typical_labels(kernel)
    if _has_infinite_variance(kernel, centre, scale):
        return Errors(math.inf, math.inf, 0.0)
    for tolerance in tolerances(kernel, finest):
        fine = _Quadrature(kernel, ansatz, state, tolerance, centre, scale)
        if fine.is_affordable():
            loose = max(30 * tolerance, 1e-3)
            errors = fine.errors()
            change = errors - _Quadrature(kernel, ansatz, state, loose, centre, scale).errors()
            # The change is the looser rule's error. The finer gets half of its extra digits.
            credit = math.sqrt(tolerance / loose) if tolerance < 1e-4 else 1.0
            return Errors(errors[0], errors[1], credit * float(np.abs(change).max()))
    runs = np.array([_sampled(kernel, state, scramble) for scramble in range(SCRAMBLES)])
    bayes, plugin = runs.mean(axis=0)
    return Errors(bayes, plugin, float(3 * runs.std(axis=0, ddof=1).max() / math.sqrt(SCRAMBLES)))


class _Quadrature:
    def __init__(
        self,
        kernel: Kernel,
        ansatz: Ansatz,
        state: State,
        tolerance: float,
        centre: float,
        scale: float,
    ) -> None:
        self.kernel, self.centre, self.scale = kernel, centre, scale
        self.posterior = posterior_at(kernel, state, tolerance)
        self.labels = LabelRule(kernel, state, self._powers, tolerance, tails=True)
        self.fields = FieldRule(kernel, ansatz, state, tolerance, jumps=True)
        self.nudges = _nudges(kernel, state)
        self.fields.simplify(self._conditional_errors, slice(None))

    def is_affordable(self) -> bool:
        samples = self.fields.nodes * labels_per_field(self.labels)
        return not self.fields.axes or samples <= MOST_SAMPLES * thrift(self.kernel)

    def errors(self) -> np.ndarray:
        return self.scale**2 * self.fields.integrate(self._conditional_errors, slice(None))

    def _powers(self, y: np.ndarray, omega: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        standard = np.clip((y - self.centre) / self.scale, -1e100, 1e100)
        return self.posterior(y, omega)[0], np.column_stack([standard, standard**2])

    def _conditional_errors(self, omega: np.ndarray, tolerances: np.ndarray) -> np.ndarray:
        mean, square, _ = self.labels.means(omega, tolerances).T
        variance = np.maximum(square - mean**2, 0)
        bias = np.zeros(len(omega))
        for nudges in np.array_split(self.nudges, 1 + (len(omega) * len(self.nudges) >> 18)):
            guesses = (_plug_in(self.kernel, omega[:, None] + nudges) - self.centre) / self.scale
            bias += ((guesses - mean[:, None]) ** 2).sum(axis=1)
        return np.column_stack([variance, variance + bias / len(self.nudges)])


def _plug_in(kernel: Kernel, omega: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        guesses = kernel.response(omega, np.zeros((*omega.shape[:-1], kernel.NOISE)))
    return np.clip(np.nan_to_num(guesses), -1e100, 1e100)


def _nudges(kernel: Kernel, state: State) -> np.ndarray:
    """Infinitesimal values of omega along the directions that are not learned."""
    unlearned = aligned_basis(state.spectral(~state.learned * 1.0)).T
    if len(unlearned) <= 1:
        return INFINITESIMAL * np.array([[1.0], [-1.0]]) * unlearned.sum(axis=0)
    if len(unlearned) == 2:
        angles = (np.arange(240) + 0.5) * np.pi / 120
        return INFINITESIMAL * np.column_stack([np.cos(angles), np.sin(angles)]) @ unlearned
    return INFINITESIMAL * sobol_normals(len(unlearned), 1024) @ unlearned


def _sampled(kernel: Kernel, state: State, scramble: int) -> tuple[float, float]:
    """From the link alone: two labels of one omega differ by twice the Bayes error."""
    p, width = kernel.P, kernel.P + kernel.NOISE
    points = sobol_normals(p + 2 * width, SOBOL_POINTS, scramble)
    omega = field_points(state, points[:, :p])
    root = state.spectral(np.sqrt(state.variances) * ~state.observed)
    first, second = (
        kernel.response(omega + part[:, :p] @ root, part[:, p:])
        for part in np.hsplit(points[:, p:], 2)
    )
    guesses = _plug_in(
        kernel, omega + points[:, :p] @ state.spectral(INFINITESIMAL * ~state.learned)
    )
    plugin = np.mean((first - guesses) ** 2 + (second - guesses) ** 2) / 2
    return float(np.mean((first - second) ** 2) / 2), float(plugin)


def _typical_labels(kernel: Kernel) -> tuple[float, float]:
    """The middle and the spread of the labels, which make the tolerance relative."""
    dimension = kernel.P + kernel.NOISE
    points = 2.5 * probes(dimension, 512)
    low, centre, high = np.quantile(
        kernel.response(points[:, : kernel.P], points[:, kernel.P :]), [0.2, 0.5, 0.8]
    )
    return float(centre), float(high - low) / 2 or 1.0


def _has_infinite_variance(kernel: Kernel, centre: float, scale: float) -> bool:
    """Whether |y|^3 times the density fails to fall between two very large labels."""
    if not kernel.HAS_DENSITY:
        return False
    distances = np.array([1e10, 1e20])
    labels = centre + scale * np.array([distances, -distances])
    # The kernel may warn that it is not accurate so far out. The order of magnitude is enough.
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        near, far = (kernel.log_z_out(labels) + 3 * np.log(distances)).max(axis=0)
    return bool(np.isfinite(far) and far > near - 0.1)
