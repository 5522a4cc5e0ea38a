"""Faster routes for two families: products of powers of linear forms, and quadratic forms.

Each keeps the general step, for the samples on which its own error estimate is too large.
"""

from __future__ import annotations

from itertools import product

import sympy
from sympy import Expr, S, Symbol

from derive.channel import coordinates
from derive.channel.algebra import degree, linear_parts
from derive.channel.problem import Problem
from derive.channel.program import Built, Call, call
from derive.language.nodes import Absolute, constant_sign

_MOST_FACTORS = 14


def improved(problem: Problem, general: Built) -> Built:
    """Return a faster step than `general` for a problem in the same coordinates, if any."""
    value = problem.value
    if value is None or problem.weight != 1 or not value.free_symbols >= set(problem.free):
        return general
    return _product(problem, value, general) or _quadratic(problem, value, general) or general


def _shifted(expr: Expr, problem: Problem) -> tuple[Symbol, Expr, Expr] | None:
    """Return (u, slope, shift) if `expr` is slope * (u + shift) with a constant slope."""
    parts = linear_parts(expr, problem.free)
    if parts is None or len(parts[0]) != 1:
        return None
    ((symbol, slope),) = parts[0].items()
    return (symbol, slope, parts[1] / slope) if slope.is_number else None


def _as_product(problem: Problem, value: Expr) -> tuple[Expr, Expr, Expr]:
    """Write `value` as constant + scale * rest, where the rest is a product if it can be."""
    constant, rest = value.as_independent(*problem.free, as_Add=True)
    if len(problem.free) == 2 and all(degree(value, {symbol}) == 1 for symbol in problem.free):
        (u, v), origin = problem.free, dict.fromkeys(problem.free, S.Zero)
        a, b, c, d = (
            e.xreplace(origin) for e in (value.diff(u, v), *map(value.diff, (u, v)), value)
        )
        if a != 0 and (a.is_number or ((b / a).is_number and (c / a).is_number)):
            return d - b * c / a, a, (u + c / a) * (v + b / a)
    if rest.is_Add:
        rest = coordinates.factored(rest)
    return constant, *rest.as_independent(*problem.free, as_Add=False)


def _product(problem: Problem, value: Expr, general: Built) -> Built | None:
    constant, scale, rest = _as_product(problem, value)
    factors: dict[Symbol, tuple[Expr, Expr, Expr]] = {}
    for base, power in (factor.as_base_exp() for factor in sympy.Mul.make_args(rest)):
        form = _shifted(base, problem)
        if form is None or form[0] in factors or not (power.is_number and power > 0):
            return None
        factors[form[0]] = (*form[1:], power)
    if not 2 <= len(factors) == len(problem.free) <= _MOST_FACTORS:
        return None
    slopes, shifts, powers = zip(*(factors[symbol] for symbol in problem.free), strict=True)
    orthants = []
    natural, exponents = list(map(constant_sign, slopes)), list(map(float, powers))
    for signs in _allowed_signs(problem, shifts) or ():
        flips = [a for sign, own, a in zip(signs, natural, exponents, strict=True) if sign != own]
        if all(power.is_integer() for power in flips):
            orthants.append((*signs, -1 if sum(flips) % 2 else 1))
    if not orthants:
        return None
    scale *= sympy.Mul(*(abs(slope) ** power for slope, power in zip(slopes, powers, strict=True)))
    body = (problem.target - constant) / scale, 1 / Absolute(scale), shifts
    numbers: tuple[object, object] = tuple(exponents), tuple(orthants)
    if len(orthants) == 2 ** len(powers) and min(natural) > 0:
        numbers = numbers[0], call("all_orthants", numbers[0])
    rule = Call("product_density" if len(powers) <= 3 else "long_product")
    step = call("Product", problem.formula("level", body), *numbers, rule, general.step)
    return Built(step, (problem.target - constant, scale))


def _allowed_signs(problem: Problem, shifts: tuple[Expr, ...]) -> list[tuple[int, ...]] | None:
    """Return the signs of the factors in the region, if its conditions speak of nothing else."""
    tests = []
    for condition in problem.conditions:
        form = _shifted(condition, problem)
        if form is None or form[2] != shifts[problem.free.index(form[0])]:
            return None
        tests.append((problem.free.index(form[0]), constant_sign(form[1])))
    patterns = set(problem.patterns)
    return [
        signs
        for signs in product((1, -1), repeat=len(shifts))
        if tuple(signs[position] * side for position, side in tests) in patterns
    ]


def _quadratic(problem: Problem, value: Expr, general: Built) -> Built | None:
    if problem.conditions or degree(value, problem.free) != 2:
        return None
    origin = dict.fromkeys(problem.free, S.Zero)
    gradient = [value.diff(symbol) for symbol in problem.free]
    parts = [linear_parts(entry, problem.free) or ({}, S.Zero) for entry in gradient]
    matrix = tuple(tuple(row.get(s, S.Zero) / 2 for s in problem.free) for row, _ in parts)
    body = matrix, tuple(rest for _, rest in parts), problem.target - value.xreplace(origin)
    if not all(entry.is_number for row in matrix for entry in row):
        return None
    return Built(call("Quadratic", problem.formula("form", body), general.step), general.guards)
