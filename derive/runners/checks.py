"""Checks of the arguments that the runners share."""

from __future__ import annotations

import math
from collections.abc import Iterable
from numbers import Integral

from derive.errors import InvalidInput


def sample_ratios(alpha: float | Iterable[float]) -> tuple[float, ...]:
    """One value of alpha = n/d or many, as positive finite floats."""
    try:
        values = alpha if isinstance(alpha, Iterable) and not isinstance(alpha, str) else [alpha]
        ratios = tuple(float(value) for value in values)
    except (TypeError, ValueError):
        raise InvalidInput(f"alpha must be a number or a list of numbers, not {alpha!r}") from None
    if not ratios:
        raise InvalidInput("alpha is an empty list: give at least one value")
    for ratio in ratios:
        if not 0 < ratio < math.inf:
            raise InvalidInput(f"alpha = n/d must be positive and finite, not {ratio:g}")
    return ratios


def whole_number(name: str, value: object, least: int) -> int:
    """The argument `name` as an integer that is at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InvalidInput(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)
