"""Input checks, chunking, and the passes that widen the search for samples in the tails."""

from __future__ import annotations

import warnings
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .moments import Array, Index, Mask, pick, pull_back, triangular_inverse
from .steps import State, Step

BULK, LAST_REACH = 16.0, 1e15  # Squared distances, in standard deviations.
INFINITE = 1e4  # Stands for the logarithm of an infinite density while masses are added.
BLOCK = 1 << 16
TINY = 1e-300


class AccuracyWarning(RuntimeWarning):
    """Refinement stopped short of the stated accuracy for some samples."""


class Kernel(NamedTuple):
    """A link's steps, with the sizes and the accuracy that they are run at.

    `limit` says what can call for a further pass: "window" if steps leave out what is beyond
    their reach, "rounding" if they only lose digits there, and "none".
    No label lies outside `span`.
    """

    step: Step
    indices: int
    noise: int
    tolerance: float
    limit: str
    chunk: int
    span: tuple[float, float] = (-np.inf, np.inf)

    def admits(self, y: Array) -> Mask:
        """Whether labels are within rounding of the span, so that a further pass can help."""
        slack = 1e-6 * (1 + np.abs(y))
        return (y > self.span[0] - slack) & (y < self.span[1] + slack)


class Batch(NamedTuple):
    """Labels (n,), means (n, p) and covariances (n, p, p); n may be 1 for all but the labels."""

    y: Array
    omega: Array
    V: Array

    def take(self, index: Index | slice) -> Batch:
        """Some of the samples."""
        omega, V = (a if len(a) == 1 else a[index] for a in (self.omega, self.V))
        return Batch(self.y[index], omega, V)


def finite_array(name: str, value: ArrayLike, tail: tuple[int, ...]) -> Array:
    """Return `value` as finite floats whose last axes are `tail`, or say what is wrong."""
    try:
        array = np.asarray(value)
        if array.dtype.kind in "cSU":
            raise TypeError
        array = np.asarray(array, dtype=float)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be an array of real numbers") from None
    if (array.ndim == 0 and set(tail) == {1}) or (array.shape == (0,) and len(tail) == 1):
        array = array.reshape(array.shape + tail)
    if array.ndim < len(tail) or array.shape[array.ndim - len(tail) :] != tail:
        wanted = ", ".join(["...", *map(str, tail)])
        raise ValueError(f"{name} must have shape ({wanted}), not {array.shape}")
    if array.size and not (np.isfinite(array.min()) and np.isfinite(array.max())):
        raise ValueError(f"{name} must be finite, but holds NaN or infinity")
    return array


def checked(
    y: ArrayLike, omega: ArrayLike | None, V: ArrayLike | None, p: int
) -> tuple[Batch, tuple[int, ...]]:
    """Return the inputs as one flat batch, and the shape that they broadcast to."""
    labels = finite_array("y", y, ())
    means = np.zeros(p) if omega is None else finite_array("omega", omega, (p,))
    covariances = np.eye(p) if V is None else finite_array("V", V, (p, p))
    shapes = labels.shape, means.shape[:-1], covariances.shape[:-2]
    try:
        shape = np.broadcast_shapes(*shapes)
    except ValueError:
        raise ValueError(f"the batch shapes of y, omega and V do not broadcast: {shapes}") from None

    def flat(array: Array, tail: tuple[int, ...]) -> Array:
        shared = array.size == np.prod(tail)
        return (array if shared else np.broadcast_to(array, shape + tail)).reshape(-1, *tail)

    labels = np.broadcast_to(labels, shape).reshape(-1)
    return Batch(labels, flat(means, (p,)), flat(covariances, (p, p))), shape


def whiten(V: Array, noise: int) -> tuple[Array, Array]:
    """Return the Cholesky factor of V, extended by the noise, and the map from z back to e."""
    p = V.shape[-1]
    scale = np.sqrt(np.abs(np.einsum("nii->ni", V)))
    if (np.abs(V - V.swapaxes(1, 2)) > 1e-5 * scale[:, :, None] * scale[:, None]).any():
        raise ValueError("V must be symmetric and positive definite, but is not symmetric")
    try:
        lower = np.linalg.cholesky((V + V.swapaxes(1, 2)) / 2).transpose(1, 2, 0)
    except np.linalg.LinAlgError:
        raise ValueError("V must be positive definite") from None
    factor = np.repeat(np.eye(p + noise)[:, :, None], len(V), axis=2)
    factor[:p, :p] = lower
    return factor, triangular_inverse(factor)[:, :p]


def sweep(kernel: Kernel, batch: Batch, reach: Array, out: list[Array], effort: int = 0) -> None:
    """One pass over a batch, a chunk at a time. `out` gets the fields of Moments, samples first."""
    p, shared = kernel.indices, whiten(batch.V, kernel.noise) if len(batch.V) == 1 else None
    chunks = -(-len(batch.y) // kernel.chunk)
    length = -(-len(batch.y) // chunks)
    for start in range(0, len(batch.y), length):
        index = slice(start, start + length)
        y, omega, V = batch.take(index)
        factor, inverse = shared or whiten(V, kernel.noise)
        mean = np.empty((p + kernel.noise, len(y)))
        mean[:p], mean[p:] = omega.T, 0.0
        state = State((y,), mean, factor, pick(reach, index), kernel.tolerance / 10, effort)
        for whole, values in zip(out, pull_back(kernel.step(state), inverse), strict=False):
            whole[index] = values.T


def settle(kernel: Kernel, batch: Batch, out: list[Array], tails: bool) -> Array:
    """Fill in log Z, g and dg, and return the relative error that is left in each sample.

    The first pass looks at the bulk of the Gaussian. A sample whose mass turns out to lie
    near the edge of that, or which has none there, is done again with a longer reach.
    """
    if kernel.limit == "none":
        sweep(kernel, batch, np.array([np.inf]), out)
        return np.zeros(1)
    log, distance, error = out[0], np.empty(len(batch.y)), np.empty(len(batch.y))
    fields, margin = [*out, distance, error], 11 - 2 * np.log(kernel.tolerance)
    first = margin + (BULK if tails else 3)
    sweep(kernel, batch, np.array([first]), fields)
    if not tails:
        log[error > 0.5 if kernel.limit == "rounding" else distance > first] = -np.inf
        return np.zeros(1)
    # An error in a mass of small probability grows in its derivatives, hence the factor of 100.
    goal = kernel.tolerance / (100 if kernel.limit == "rounding" and kernel.tolerance < 1e-6 else 1)
    unsure = (error > goal) | (log == -np.inf) | ((distance > BULK) & (kernel.limit != "rounding"))
    index, effort = np.flatnonzero(unsure), 0
    index = index[kernel.admits(batch.y[index])]
    reach = np.full(len(index), first)
    while len(index):
        needed = np.where(log[index] > -np.inf, distance[index] + margin, np.inf)
        reach, effort = np.clip(1.05 * needed + 8, reach + 1, 50 * reach), effort + 1
        redo(kernel, batch, index, reach, fields, effort)
        short = (distance[index] + margin > reach) | (log[index] == -np.inf)
        error[index[short]] = log[index[short]] > -np.inf
        # Only a lattice rule, which states a loose tolerance, gains from more effort.
        rough = (error[index] > goal) & (goal > 1e-6) & (effort < 4)
        again = (short | rough) & (reach < LAST_REACH)
        index, reach = index[again], reach[again]
    return error


def redo(
    kernel: Kernel, batch: Batch, index: Index, reach: Array, out: list[Array], effort: int
) -> None:
    """Make another pass over some samples of a batch."""
    again = [np.empty((len(index), *field.shape[1:])) for field in out]
    sweep(kernel, batch.take(index), reach, again, effort)
    for field, values in zip(out, again, strict=True):
        field[index] = values


def rescue(kernel: Kernel, batch: Batch, out: list[Array]) -> None:
    """Give mass to labels that only rounding has put outside the range, as tanh(20) = 1.

    A label of 0 counts as an underflow only if labels that small are not very unlikely.
    """
    for change in (-2.3e-16, 2.3e-16, -1.2e-7, 1.2e-7):
        index = np.flatnonzero((out[0] == -np.inf) & kernel.admits(batch.y))
        if not len(index):
            return
        redo(kernel, batch._replace(y=batch.y * (1 + change)), index, np.array([200.0]), out, 1)
    for least in (TINY, -TINY):
        index = np.flatnonzero((out[0] == -np.inf) & (batch.y == 0))
        if len(index):
            redo(kernel, batch._replace(y=batch.y + least), index, np.array([200.0]), out, 1)
            out[0][index[out[0][index] + np.log(TINY) < -50]] = -np.inf


def evaluate(
    kernel: Kernel, y: ArrayLike, omega: ArrayLike | None, V: ArrayLike | None, tails: bool = True
) -> tuple[Array, Array, Array]:
    """Return log Z_out, g_out and dg_out; a label without mass gives -inf, 0 and 0."""
    p = kernel.indices
    batch, shape = checked(y, omega, V, p)
    size, errors = len(batch.y), []
    # Freeing one large block makes glibc keep its pages between the temporaries that follow.
    np.empty(3 << 20)
    log, g, dg = np.empty(size), np.empty((size, p)), np.empty((size, p, p))
    for start in range(0, size, BLOCK):
        index = slice(start, start + BLOCK)
        out = [log[index], g[index], dg[index]]
        with np.errstate(all="ignore"):  # NaN marks a branch that does not exist for a sample.
            error = settle(kernel, batch.take(index), out, tails)
            if tails and out[0].min() == -np.inf:
                rescue(kernel, batch.take(index), out)
        errors += list(error[error > kernel.tolerance])
        if out[0].min() == -np.inf or out[0].max() > INFINITE / 2:
            empty = out[0] == -np.inf
            out[0][out[0] > INFINITE / 2], out[1][empty], out[2][empty] = np.inf, 0.0, 0.0
    if errors:
        message = f"{len(errors)} of {size} samples missed the accuracy of {kernel.tolerance:g}"
        warnings.warn(f"{message}; estimated error up to {max(errors):.0e}", AccuracyWarning, 3)
    return log.reshape(shape)[()], g.reshape(*shape, p), dg.reshape(*shape, p, p)


def possible(y: ArrayLike, result: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
    """Return `result`, unless one of the labels has no mass."""
    log = np.asarray(result[0])
    if log.size and log.min() == -np.inf:
        labels = np.broadcast_to(np.asarray(y, dtype=float), log.shape)[log == -np.inf]
        others = f" (and {len(labels) - 1} more)" if len(labels) > 1 else ""
        raise ValueError(f"the link cannot produce the label y = {float(labels[0])!r}{others}")
    return result
