"""Double-exponential quadrature of vectors, with the precision raised node by node.

Integrands are analytic inside a panel and may be singular at its ends. A node is an
exact number, so a ball that comes out too wide is mended by evaluating it again with
more bits; the limits are recomputed with them.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

from flint import arb, arb_mat, ctx

from derive.origin.numerics.effort import Declined, Effort, precision

Vector = list[arb]
Function = Callable[[arb, arb], Vector]
Bound = tuple[Sequence[arb | None], Function]

MOST_BITS_FACTOR = 64
MOST_BISECTIONS = 14
FARTHEST_NODE = 12
INNER_MARGIN = 1024
NODE_COST = 40


@dataclass(frozen=True)
class Integrand:
    """What a quadrature needs to know.

    ``bind()`` gives, at the current precision, the points (lo, hi, *marks), with None
    for an infinite limit, and a function of (tolerance, node). ``combine`` maps its
    values to those that are summed.
    """

    bind: Callable[[], Bound]
    cost: float
    combine: Callable[[Vector], Vector] | None = None


def integrate(integrand: Integrand, tolerance: arb, effort: Effort) -> Vector | None:
    """The integral to an absolute tolerance, which is added to each radius; None if empty."""
    sampler = _Sampler(integrand, tolerance, effort)
    lo, hi, *marks = sampler.bound(ctx.prec)[0]
    if any(end is not None and not end.is_finite() for end in (lo, hi)):
        return [arb.nan()]
    if lo is not None and hi is not None and not lo < hi:
        return None
    cuts: list[arb] = []
    for mark in sorted(mark.mid() for mark in marks if mark is not None and mark.is_finite()):
        if _apart(cuts[-1] if cuts else lo, mark) and _apart(mark, hi):
            cuts.append(mark)
    if lo is None and hi is None and not cuts:
        cuts = [arb(0)]
    ends: list[arb | int] = [0, *cuts, 1]
    total = vector_sum([_Panel(sampler, *pair).integral() for pair in pairwise(ends)])
    return [value + arb(0, tolerance) for value in total]


def precisely(evaluate: Callable[[], Vector], tolerance: arb, effort: Effort) -> Vector:
    """Values that are within a tolerance, with as many bits as that takes."""
    bits = ctx.prec
    while bits <= MOST_BITS_FACTOR * effort.bits:
        with precision(bits):
            values = evaluate()
            if sum(values).rad() < tolerance:
                return values
        bits *= 2
    raise Declined("a mass cannot be resolved")


def _apart(left: arb | None, right: arb | None) -> bool:
    """Whether two points are in order by far more than their rounding."""
    return left is None or right is None or right - left > abs(right) * 2.0**-40


def vector_sum(rows: Sequence[Vector]) -> Vector:
    """The sum of vectors."""
    return [sum(column, arb(0)) for column in zip(*rows, strict=True)]


def vector_size(values: Vector) -> arb:
    """The sum of the moduli of the midpoints."""
    return sum((abs(value.mid()) for value in values), arb(0)).mid()


@lru_cache(maxsize=1 << 16)
def _node(t: float, bounded: bool, bits: int) -> tuple[arb, arb, float]:
    """The distance from the nearer end, its derivative in t, and -log2 of the distance."""
    sinh, cosh = arb(t).sinh_cosh()
    if bounded:
        offset = 1 / (1 + (arb.pi() * abs(sinh)).exp())
        weight = arb.pi() * cosh * offset * (1 - offset)
    else:
        offset = (arb.pi() / 2 * sinh).exp()
        weight = arb.pi() / 2 * cosh * offset
    return offset, weight, -_log2(offset)


def _log2(value: arb) -> float:
    mantissa, exponent = value.mid().man_exp()
    return float(mantissa.bit_length() + exponent) if mantissa else -math.inf


class _Sampler:
    """An integrand bound at each precision that has been needed so far."""

    def __init__(self, integrand: Integrand, tolerance: arb, effort: Effort) -> None:
        self.integrand, self.tolerance, self.effort = integrand, tolerance, effort
        self._bound: dict[int, Bound] = {}

    def bound(self, bits: int) -> Bound:
        if bits not in self._bound:
            self._bound[bits] = self.integrand.bind()
        return self._bound[bits]


class _Panel:
    """The part between two ends: exact points, or 0 and 1 for the limits themselves."""

    def __init__(self, sampler: _Sampler, lo: arb | int, hi: arb | int, depth: int = 0) -> None:
        self.sampler, self.ends, self.depth = sampler, (lo, hi), depth
        self._frames: dict[int, tuple[arb, arb, arb, Function]] = {}
        left, right = self._points()
        self.bounded = left is not None and right is not None
        self.upwards = left is not None
        start, end, scale, _ = self._frame()
        self.lost = [_log2(point) - _log2(scale) for point in (start, end)]
        self.inner = (sampler.tolerance / INNER_MARGIN).mid()

    def integral(self) -> Vector:
        """Halve the step until the sums agree; bisect a panel on which they will not."""
        effort, tolerance = self.sampler.effort, self.sampler.tolerance
        step = effort.step
        below, above = self._reach(-step), self._reach(step)
        total = self._weigh([self._sample(0.0), *below, *above], step)
        lo, hi = -step * len(below), step * len(above)
        change = None
        while step * max(effort.digits, 16) * 8 > 1:
            step /= 2
            count = round((hi - lo) / (2 * step))
            samples = [self._sample(lo + (2 * k + 1) * step) for k in range(count)]
            if count > 2:
                lo += step * self._negligible(samples[0])
                hi -= step * self._negligible(samples[-1])
            added = self._weigh(samples, step)
            before = change
            change = vector_size([new - old / 2 for new, old in zip(added, total, strict=True)])
            total = [new + old / 2 for new, old in zip(added, total, strict=True)]
            if _settled(change, before, vector_size(total), tolerance):
                return total
        return self._bisect()

    def _points(self) -> list[arb | None]:
        limits = self.sampler.bound(ctx.prec)[0]
        return [limits[end] if isinstance(end, int) else end for end in self.ends]

    def _frame(self) -> tuple[arb, arb, arb, Function]:
        """The ends that nodes are measured from, the signed length scale and the function."""
        if ctx.prec not in self._frames:
            finite = [point for point in self._points() if point is not None]
            scale = finite[1] - finite[0] if self.bounded else arb(1 if self.upwards else -1)
            function = self.sampler.bound(ctx.prec)[1]
            self._frames[ctx.prec] = (finite[0], finite[-1], scale, function)
        return self._frames[ctx.prec]

    def _sample(self, t: float) -> tuple[arb, Vector]:
        """The weight and the values at one node, with as many bits as they need."""
        effort, bits = self.sampler.effort, ctx.prec
        needed = effort.bits - 24 + self.lost[t > 0] + _node(t, self.bounded, bits)[2]
        while bits < needed:
            bits *= 2
        while bits <= MOST_BITS_FACTOR * effort.bits:
            if bits == ctx.prec:
                sample = self._attempt(t)
            else:
                with precision(bits):
                    sample = self._attempt(t)
            if sample is not None:
                return sample
            bits *= 2
        raise Declined("an integrand cannot be resolved near a singularity")

    def _attempt(self, t: float) -> tuple[arb, Vector] | None:
        start, end, scale, function = self._frame()
        offset, weight, _ = _node(t, self.bounded, ctx.prec)
        node = end - scale * offset if self.bounded and t > 0 else start + scale * offset
        weight = weight * abs(scale)
        integrand = self.sampler.integrand
        self.sampler.effort.budget.spend(integrand.cost + NODE_COST)
        values = function(self.inner / weight, node.mid())
        if not (sum(values) * weight).rad() < self.sampler.tolerance:
            return None
        return weight, integrand.combine(values) if integrand.combine else values

    def _negligible(self, sample: tuple[arb, Vector]) -> bool:
        return bool(sample[0] * vector_size(sample[1]) < self.sampler.tolerance / 16)

    def _reach(self, step: float) -> list[tuple[arb, Vector]]:
        """The coarsest samples on one side, out to the first beyond which nothing matters.

        A gap does not end the search until the nodes are very near a finite end, or far
        out towards an infinite one.
        """
        samples: list[tuple[arb, Vector]] = []
        least = 3.0 if self.bounded or step < 0 else 2.0
        keep = 1
        for count in range(1, int(FARTHEST_NODE / abs(step))):
            samples.append(self._sample(count * step))
            if not self._negligible(samples[-1]):
                keep = count + 1
            elif count * abs(step) >= least:
                return samples[:keep]
        raise Declined("an integrand decays too slowly")

    @staticmethod
    def _weigh(samples: list[tuple[arb, Vector]], step: float) -> Vector:
        weights = arb_mat([[weight for weight, _ in samples]])
        return (weights * arb_mat([values for _, values in samples]) * step).entries()

    def _bisect(self) -> Vector:
        if self.depth >= MOST_BISECTIONS:
            raise Declined("a quadrature does not converge")
        start, _, scale, _ = self._frame()
        middle = (start + scale * (0.5 if self.bounded else 4 + abs(start))).mid()
        halves = ((self.ends[0], middle), (middle, self.ends[1]))
        return vector_sum(
            [_Panel(self.sampler, *half, self.depth + 1).integral() for half in halves]
        )


def _settled(change: arb, before: arb | None, size: arb, tolerance: arb) -> bool:
    """Whether the last sum is within tolerance, given its last two changes.

    Each halving doubles the number of right digits. The estimate counts on less than
    that, and on nothing until the first few digits are right.
    """
    if before is None:
        return False
    if change < tolerance:
        return True
    return bool(change * 10**5 < size and change * (change / before) ** 1.25 < tolerance)
