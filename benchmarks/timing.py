"""What every benchmark measures with, and what it reports."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

SAMPLES = 20_000


@dataclass(frozen=True)
class Row:
    """One measured figure; `budget` is the most that it may be, if there is one."""

    name: str
    value: float
    unit: str
    budget: float | None = None


def best_time(work: Callable[[], object], repeats: int = 5) -> float:
    """Return the least processor time, in seconds, of `repeats` calls."""
    best = math.inf
    for _ in range(repeats):
        start = time.process_time()
        work()
        best = min(best, time.process_time() - start)
    return best


def ndtr_unit() -> float:
    """Return the seconds that `scipy.special.ndtr` takes for one standard normal sample."""
    x = np.random.default_rng(0).standard_normal(SAMPLES)
    return best_time(lambda: ndtr(x), repeats=200) / SAMPLES
