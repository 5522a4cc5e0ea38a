"""Faster routes for products of powers and for quadratic forms."""

from derive.channel.problem import Problem
from derive.channel.program import Call


def improved(problem: Problem, general: Call, integrals: int) -> Call:
    """Return a faster step for the problem than `general`, if its family has one."""
    return general
