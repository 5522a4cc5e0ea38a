"""The Meijer G functions that are densities of products and ratios of gamma variables.

With ``rising`` = (b_j) and ``falling`` = (c_j), G(x) is the inverse Mellin transform of
prod Gamma(b_j + s) prod Gamma(c_j - s). It is summed over the poles on the left, where
each residue is a power of x times a polynomial in log x. The coefficients are computed
once for each precision, so an evaluation costs a few polynomial evaluations in flint.
"""

from __future__ import annotations

import math
from fractions import Fraction
from functools import lru_cache

from flint import acb, acb_poly, arb, arb_poly, arb_series, ctx, fmpq

from derive.origin.numerics.effort import precision

Shifts = tuple[Fraction, ...]


def meijer(rising: Shifts, falling: Shifts, x: arb) -> arb:
    """G(x) for x > 0, to an absolute accuracy near the working precision."""
    if not x > 0 or not x.is_finite():
        return arb.nan()
    excess, log_x = len(rising) - len(falling), float(x.log())
    if excess < 0 or (excess == 0 and log_x > 1):
        return meijer(falling, rising, 1 / x)
    if excess == 0:
        return _contour(rising, falling, x) if log_x > -1 else _residues(rising, falling, x, 0)
    growth = excess * math.exp(min(log_x / excess, 40))
    if growth < 0.8 * ctx.prec + 2 * excess + 20:
        return _residues(rising, falling, x, growth)
    # Far out, the poles on the right give an asymptotic series; the rest is exponentially small.
    rest = arb(2 * excess - growth).exp() * x ** (float(max(rising)) * (growth < 1e15))
    return _residues(falling, rising, 1 / x, 0) + arb(0, rest.abs_upper())


def bessel_k(order: Fraction, x: arb) -> arb:
    """K_order(x) to full relative accuracy, which a growing factor beside it may need."""
    if not x > 0:
        return arb.nan()
    if x > 0.36 * ctx.prec + 8:
        return acb(x).bessel_k(_ball(order)).real
    return _residues((order / 2, -order / 2), (), x * x / 4, 2 * float(x), 2 * float(x)) / 2


def _ball(value: Fraction) -> arb:
    return arb(fmpq(value.numerator, value.denominator))


def _residues(rising: Shifts, falling: Shifts, x: arb, growth: float, decay: float = 0) -> arb:
    """Sum the residues, whose terms reach exp(growth), to exp(-decay) of the usual error."""
    classes: dict[Fraction, Fraction] = {}
    for shift in sorted(rising):
        classes.setdefault(shift % 1, shift)
    bits = ctx.prec
    extra = math.ceil((1.45 * growth + 4 * len(rising) + 16) / bits * 2) * bits // 2
    centre, floor = x.mid(), -bits * math.log(2) - decay / 2 - 10
    with precision(bits + extra):
        total = sum(
            (
                _poles(rising, falling, first, ctx.prec).sum(centre, floor)
                for first in classes.values()
            ),
            arb(0),
        )
    # The series would magnify the radius of x by its cancellation; the function does not.
    return total * (1 + arb(0, (x.rad() / centre * (growth + len(rising) + 4)).abs_upper()))


class _Poles:
    """The residues at s = -first - k, for k = 0, 1, ..., extended on demand."""

    def __init__(self, rising: Shifts, falling: Shifts, first: Fraction) -> None:
        self.first = _ball(first)
        self.left = [shift - first for shift in rising]
        self.right = [shift + first for shift in falling]
        self.length = sum(shift.denominator == 1 for shift in self.left)
        self.order = self.left.count(Fraction(0))
        self.rows: list[list[arb]] = []
        self.sizes: list[float] = []
        self.polynomials: dict[int, list[arb_poly]] = {}
        self.regular: arb_series | None = None

    def sum(self, x: arb, floor: float) -> arb:
        """The series, cut where its terms fall below exp(floor) and below the first one."""
        log_x = x.log()
        slope = float(log_x)
        floor -= min(abs(slope), self.length * math.log(2 + abs(slope)))
        count = 4
        while True:
            self._extend(count + 1)
            last = self.sizes[count] + count * slope
            falling = self.sizes[count] + slope < self.sizes[count - 1]
            if falling and last < floor + min(0, self.sizes[0]):
                break
            if count > 20 * ctx.prec:
                return arb.nan()
            count += 1 + count // 8
        if count not in self.polynomials:
            self.polynomials[count] = [
                arb_poly(list(column)) for column in zip(*self.rows[:count], strict=True)
            ]
        in_log = arb_poly([polynomial(x) for polynomial in self.polynomials[count]])
        return in_log(-log_x) * (self.first * log_x).exp()

    def _extend(self, count: int) -> None:
        if len(self.rows) >= count:
            return
        cap, ctx.cap = ctx.cap, self.length
        try:
            while len(self.rows) < count:
                self.regular = self._next(len(self.rows))
                terms = self.regular.coeffs() + [arb(0)] * self.length
                row = [terms[self.order - 1 - j] / arb.fac_ui(j) for j in range(self.order)]
                self.rows.append(row + [arb(0)] * (self.length - self.order))
                self.sizes.append(float(sum(term.abs_upper() for term in terms).log()))
        finally:
            ctx.cap = cap

    def _next(self, k: int) -> arb_series:
        """The transform near pole k as a series in e, times e**order; by Gamma(x+1) = x Gamma(x)."""
        if self.regular is None:
            factors = [arb_series([_ball(shift or Fraction(1)), 1]) for shift in self.left]
            factors += [arb_series([_ball(shift), -1]) for shift in self.right]
            gammas = {str(factor): factor for factor in factors}
            gammas = {name: factor.gamma() for name, factor in gammas.items()}
            return math.prod((gammas[str(factor)] for factor in factors), start=arb_series([1]))
        self.order += self.left.count(Fraction(k))
        above = [arb_series([_ball(shift + k - 1), -1]) for shift in self.right]
        below = [arb_series([_ball(shift - k), 1]) for shift in self.left if shift != k]
        return math.prod(above, start=self.regular) / math.prod(below, start=arb_series([1]))


@lru_cache(maxsize=256)
def _poles(rising: Shifts, falling: Shifts, first: Fraction, bits: int) -> _Poles:
    return _Poles(rising, falling, first)


def _contour(rising: Shifts, falling: Shifts, x: arb) -> arb:
    """The Mellin-Barnes integral itself, for x near 1 where neither series converges fast."""
    step, samples = _contour_samples(rising, falling, ctx.prec)
    with precision(2 * ctx.prec):
        value = samples(acb(0, -step * x.mid().log()).exp()).real * step / arb.pi()
    return value * (1 + arb(0, 16 * x.rad()))


@lru_cache(maxsize=64)
def _contour_samples(rising: Shifts, falling: Shifts, bits: int) -> tuple[arb, acb_poly]:
    """The transform on the imaginary axis, at a step whose aliasing error is below 2**-bits."""
    step = arb(2 * math.pi * float(min(rising + falling)) / (0.7 * bits + 20))
    samples: list[acb] = []
    while not samples or abs(samples[-1]) > arb(2) ** -bits:
        s = acb(0, step * len(samples))
        factors = [(s + _ball(b)).gamma() for b in rising]
        samples.append(math.prod(factors + [(_ball(c) - s).gamma() for c in falling]))
    return step, acb_poly([samples[0] / 2, *samples[1:]])
