"""The time to derive thresholds, against plain `mp.quad` over Bessel functions."""

from __future__ import annotations

import mpmath

from benchmarks.timing import Row, best_time
from derive.language import parse
from derive.origin import solve

UNIT = "times mp.quad for z1*z2 at 30 digits"


def plain_threshold() -> mpmath.mpf:
    """alpha_c of z1*z2, whose G has |y| K1/K0 - 1 on the diagonal and y off it."""

    def integrand(y: mpmath.mpf) -> mpmath.mpf:
        density = mpmath.besselk(0, y)
        return 2 * density / mpmath.pi * ((y * mpmath.besselk(1, y) / density - 1) ** 2 + y**2)

    with mpmath.workdps(30):
        return 1 / mpmath.quad(integrand, [0, 1, mpmath.inf])


def products(counts: range, digits: int) -> None:
    """Derive prod(z) for each number of indices."""
    for p in counts:
        solve(parse("prod(z)", {"p": p}), digits)


def run() -> list[Row]:
    """Each is timed once, since a second run would find its results cached."""
    plain = best_time(plain_threshold, repeats=1)
    table = best_time(lambda: products(range(2, 13), 50), repeats=1)
    long = best_time(lambda: products(range(3, 4), 200), repeats=1)
    return [
        Row("thresholds of prod(z), p = 2..12, at 50 digits", table / plain, UNIT, 1),
        Row("threshold of z1*z2*z3 at 200 digits", long / plain, UNIT),
        Row("mp.quad for z1*z2 at 30 digits", plain, "seconds"),
    ]
