"""The accuracy that one evaluation aims at, and the work that it may spend."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from flint import arb, ctx

GUARD_BITS = 48


class Declined(Exception):
    """A rule or a numerical method cannot go on; the caller tries the next one."""


@dataclass
class Budget:
    """Work left, counted in operations at low precision so that results are reproducible."""

    left: float = math.inf

    def spend(self, operations: float) -> None:
        """Charge for ``operations`` at the current precision."""
        self.left -= operations * (1 + (ctx.prec / 700) ** 1.6)
        if self.left < 0:
            raise Declined("the quadrature needs more work than it is allowed")


@dataclass
class Effort:
    """One run: an absolute tolerance of 10**-digits, on the grid of first step ``step``.

    Two runs with different steps share no node but the centre, so their difference
    measures the error of the coarser one.
    """

    digits: int
    step: float = 0.5
    budget: Budget = field(default_factory=Budget)
    loaded: dict[Any, Any] = field(default_factory=dict)

    @property
    def bits(self) -> int:
        """The precision at which evaluation starts."""
        return math.ceil(self.digits * math.log2(10)) + GUARD_BITS

    @property
    def tolerance(self) -> arb:
        """The absolute error aimed at."""
        return (arb(10) ** -self.digits).mid()


@contextmanager
def precision(bits: int) -> Iterator[None]:
    """Set flint's global precision, and restore it."""
    before, ctx.prec = ctx.prec, bits
    try:
        yield
    finally:
        ctx.prec = before
