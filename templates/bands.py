"""One Gaussian form: the probability that it lies between two bounds, and its positive part."""

from __future__ import annotations

from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from .moments import LOG_ROOT_TWO_PI, Array, Moments, fill, pull_back
from .steps import Formula, State, as_matrix, linear_forms


def above(low: Array) -> Moments:
    """The mass of a standard normal above `low`, and its derivatives in the mean."""
    mass = special.ndtr(-low)
    log, hazard = np.log(mass), np.exp(-0.5 * low * low - LOG_ROOT_TWO_PI) / mass
    second = hazard * (np.maximum(low, -50.0) - hazard)
    far = np.flatnonzero(~(low < 6))
    if len(far):
        # Laplace's continued fraction gives hazard - low, which would cancel.
        edge = np.fmin(low[far], 1e90)
        excess = 1 / reduce(lambda rest, k: edge + k / rest, range(24, 1, -1), edge)
        hazard[far], second[far] = edge + excess, -(edge + excess) * excess
        log[far] = -0.5 * edge * edge - LOG_ROOT_TWO_PI - np.log(edge + excess)
        log[far[edge == 1e90]] = -np.inf
    return Moments(log, hazard[None], second[None, None], np.minimum(-2 * log, 1e200))


def narrow_band(middle: Array, half: Array) -> Moments:
    """The mass of a band across which the density hardly changes, by Gauss-Legendre."""
    nodes, weights = np.polynomial.legendre.leggauss(6)
    offsets = nodes[:, None] * half
    masses = weights[:, None] * np.exp(-offsets * (middle + offsets / 2))
    total = masses.sum(axis=0)
    shift = (masses * offsets).sum(axis=0) / total
    variance = (masses * (offsets - shift) ** 2).sum(axis=0) / total
    log = np.log(total * half) - middle * middle / 2 - LOG_ROOT_TWO_PI
    return Moments(log, (middle + shift)[None], (variance - 1)[None, None], middle * middle)


def between(low: Array, high: Array) -> Moments:
    """The mass of a standard normal between two bounds, as a difference of its smaller tails."""
    empty = ~(high > low) | (low > 1e89) | (high < -1e89)
    low, high = np.where(empty, 0.0, low), np.where(empty, np.inf, high)
    side = np.where(low + high < 0, -1.0, 1.0)
    near, far = np.minimum(side * low, side * high), np.maximum(side * low, side * high)
    whole, cut = above(near), above(far)
    share = np.exp(cut.log - whole.log)
    ratio, gap = share / (1 - share), cut.first - whole.first
    second = whole.second + ratio * (whole.second - cut.second - gap * gap / (1 - share))
    log, first = whole.log + np.log1p(-share), side * (whole.first - ratio * gap)
    result = Moments(log, first, second, np.minimum(-2 * log, 1e200), np.zeros(len(log)))
    thin = np.flatnonzero((far - near) * (1 + np.abs(far)) < 0.3)
    if len(thin):
        fill(result, thin, narrow_band((low + high)[thin] / 2, (high - low)[thin] / 2))
    result.log[empty] = -np.inf
    return result


def band(mean: Array, form: Array, low: Any, high: Any) -> Moments:
    """The mass of low < mean + form @ e < high. A bound that is None is absent."""
    scale = 1 / np.maximum(np.sqrt((form * form).sum(axis=0)), 1e-150)
    if low is None:
        return band(-mean, -form, -high, None)
    if high is None:
        part = above((low - mean) * scale)
    else:
        part = between((low - mean) * scale, (high - mean) * scale)
    return pull_back(part, np.nan_to_num(form * scale)[None])


class Band(NamedTuple):
    """One linear form between bounds. The formula gives its row and the two bounds."""

    form: Formula

    def __call__(self, state: State) -> Moments:
        row, low, high = self.form(*state.known)
        mean, forms = linear_forms(state, as_matrix([row]))
        return band(mean[0], forms[0], low, high)


class Ramp(NamedTuple):
    """The mean of the positive part of one affine form. The formula gives its row and its rest."""

    form: Formula

    def __call__(self, state: State) -> Moments:
        row, rest = self.form(*state.known)
        mean, forms = linear_forms(state, as_matrix([row]))
        scale = np.maximum(np.sqrt((forms[0] * forms[0]).sum(axis=0)), 1e-150)
        low = -(mean[0] + rest) / scale
        part = above(low)
        hazard, bend = part.first[0], part.second[0, 0]
        excess = np.where(low < 6, hazard - low, -bend / hazard)
        log, second = part.log + np.log(scale * excess), -(bend + 1) / excess**2
        part = Moments(log, 1 / excess[None], second[None, None], part.distance)
        return pull_back(part, np.nan_to_num(forms[0] / scale)[None])
