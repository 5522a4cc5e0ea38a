"""What any right module satisfies at a given omega and V, tested by simulation."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from derive.checks.findings import SIGMAS, Finding, worst
from derive.store import Kernel

Array = NDArray[np.float64]
_DRAWS = 400_000
_WINDOW = 400  # Sorted labels in each window over which the density is compared.


@dataclass(frozen=True)
class Setting:
    """The law z ~ N(omega, V) under which a module is tested."""

    name: str
    omega: Array
    variance: Array

    def draw(self, kernel: Kernel, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Return standard normals and the labels of z = omega + L normals, with V = L L'."""
        normals = rng.standard_normal((count, kernel.P))
        return normals, kernel.link(self.omega + normals @ self.root.T, rng)

    @property
    def root(self) -> Array:
        """The Cholesky factor L of V."""
        return np.linalg.cholesky(self.variance).astype(float)


def moments(kernel: Kernel, at: Setting, count: int, rng: np.random.Generator) -> Iterator[Finding]:
    """Test the identities between g_out, dg_out and the score s = V^-1 (z - omega)."""
    score, y = at.draw(kernel, count, rng)
    _, g, dg = kernel.channel(y, at.omega, at.variance)
    g, dg = g @ at.root, at.root.T @ dg @ at.root  # In units where V = I.
    outer = g[:, :, None] * g[:, None, :]
    rank = np.searchsorted(np.sort(y), y)[:, None] / count - 0.5
    spread = dg + outer + np.eye(kernel.P) - score[:, :, None] * score[:, None, :]
    samples = {
        "E[g] = 0": g,
        "E[g g'] = -E[dg]": outer + dg,
        "E[g g'] = E[g s']": outer - g[:, :, None] * score[:, None, :],
        "g = E[s|y]": (g - score) * rank,
        "dg = Cov[s|y] - V^-1": spread * np.abs(rank)[:, :, None],
    }
    for name, values in samples.items():
        # The second term allows for labels too rare to have been drawn.
        allowed = SIGMAS * values.std(axis=0) / np.sqrt(count) + 60 / count + 10 * kernel.TOLERANCE
        yield worst(name, at.name, values.mean(axis=0), allowed)


def derivatives(kernel: Kernel, at: Setting, rng: np.random.Generator) -> Iterator[Finding]:
    """Test g_out and dg_out against central differences along a random direction."""
    y = at.draw(kernel, 12, rng)[1]
    direction = rng.standard_normal(kernel.P)
    direction = at.root @ direction / np.linalg.norm(direction)
    step = max(0.01, kernel.TOLERANCE**0.2 / 2)
    shifts = step * np.array([0, 1, -1, 2, -2, 4, -4])[:, None, None] * direction
    log_z, g, dg = kernel.channel(y, at.omega + shifts, at.variance)
    pairs = {
        "g is the gradient of log Z": (log_z, g[0] @ direction),
        "dg is the Jacobian of g": (g @ at.root, dg[0] @ direction @ at.root),
    }
    for name, (f, slope) in pairs.items():
        fine = (8 * (f[1] - f[2]) - (f[3] - f[4])) / (12 * step)
        coarse = (8 * (f[3] - f[4]) - (f[5] - f[6])) / (24 * step)
        scale = 1 + np.abs(slope)
        allowed = np.abs(fine - coarse) / scale + 10 * kernel.TOLERANCE / step
        yield worst(name, at.name, (fine - slope) / scale, allowed)


def law(kernel: Kernel, at: Setting, count: int, rng: np.random.Generator) -> Iterator[Finding]:
    """Test Z_out against how often simulation gives each atom and each range of labels."""
    y = np.sort(at.draw(kernel, _DRAWS, rng)[1])
    values, counts = np.unique(y, return_counts=True)
    atoms = np.array(kernel.ATOMS, dtype=float)
    if atoms.size:
        slack = 1e-12 * np.abs(atoms) + 1e-300
        seen = np.searchsorted(y, atoms + slack, "right") - np.searchsorted(y, atoms - slack)
        mass = kernel.z_out(atoms, at.omega, at.variance)
        allowed = SIGMAS * np.sqrt(mass / _DRAWS) + 10 / _DRAWS + 10 * kernel.TOLERANCE * mass
        yield worst("Z_out is the frequency of an atom", at.name, mass - seen / _DRAWS, allowed)
        if not kernel.HAS_DENSITY:
            yield worst("Z_out has mass 1", at.name, mass.sum() - 1, 1e-9 + 10 * kernel.TOLERANCE)
    smooth = values[(counts == 1) & ~np.isin(values, atoms)]
    if kernel.HAS_DENSITY and len(smooth) > 20 * _WINDOW:
        starts = np.arange(0, len(smooth) - _WINDOW, _WINDOW)
        starts = starts[:: -(-len(starts) // count)]
        widths = smooth[starts + _WINDOW] - smooth[starts]
        density = kernel.z_out(smooth[starts + _WINDOW // 2], at.omega, at.variance)
        # Each ratio is 1 within 1/sqrt(window), except in the few windows that hold a break.
        ratios = density * widths * _DRAWS / _WINDOW - 1
        allowed = 1.3 * SIGMAS / np.sqrt(_WINDOW * len(starts)) + 0.003 + 10 * kernel.TOLERANCE
        yield worst("Z_out has the simulated mass", at.name, np.median(ratios), allowed)
        allowed = SIGMAS / np.sqrt(_WINDOW) + 10 * kernel.TOLERANCE
        yield worst(
            "Z_out is the simulated density", at.name, np.quantile(abs(ratios), 0.9), allowed
        )
