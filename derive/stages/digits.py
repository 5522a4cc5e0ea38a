"""Decimal strings that hold only the digits that a value has earned."""

from __future__ import annotations

from decimal import Decimal


def earned(value: float, error: float, most: int) -> tuple[str, int]:
    """The longest rounding that is the same at both ends of value +- error, and its digits.

    With 0 digits the string is only an order of magnitude.
    """
    for digits in range(min(most, 12), 0, -1):
        low, high = (f"{end:.{digits - 1}e}" for end in (value - error, value + error))
        if low == high:
            return _plain(low), digits
    return _plain(f"{value:.0e}"), int(error < value / 10)


def _plain(scientific: str) -> str:
    """No exponent, unless zeros that are not significant would take its place."""
    number = Decimal(scientific)
    return scientific if int(number.as_tuple().exponent) > 0 else f"{number:f}"
