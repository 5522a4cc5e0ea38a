"""The settings of AMP, checked once. The command line reads the defaults, so NumPy stays out."""

from __future__ import annotations

import math
from dataclasses import dataclass
from numbers import Real

from derive.errors import InvalidInput
from derive.runners.checks import whole_number

DAMPING = 0.7
TOLERANCE = 1e-4
MAX_ITERATIONS = 1000
FIT_STARTS = 2


@dataclass(frozen=True)
class Settings:
    """Everything besides the module, the data and the seed that decides the outcome of a run."""

    damping: float
    tolerance: float
    max_iterations: int
    starts: int


def checked_settings(
    damping: float, tolerance: float, max_iterations: int, starts: int
) -> Settings:
    """The caller's settings as plain numbers, or an error that names the wrong one."""
    if not (isinstance(damping, Real) and 0 < damping <= 1):
        raise InvalidInput(f"damping is the weight of the new value, in (0, 1], not {damping!r}")
    if not (isinstance(tolerance, Real) and 0 < tolerance < math.inf):
        raise InvalidInput(f"tolerance must be a positive number, not {tolerance!r}")
    return Settings(
        float(damping),
        float(tolerance),
        whole_number("max_iterations", max_iterations, 1),
        whole_number("starts", starts, 1),
    )
