"""Deciding exactly whether strict linear inequalities have a common solution."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache

import sympy
from sympy import Expr, Symbol

_Row = tuple[Fraction, ...]  # The coefficients, then the constant, of "row . (x, 1) > 0".
_MOST_ROWS = 400
# Irrational coefficients are rounded to 60 digits, so what cancels to 45 is zero.
_ROUNDING = Fraction(1, 10**45)


@lru_cache(maxsize=65536)
def affine_parts(expr: Expr) -> tuple[dict[Symbol, Expr], Expr] | None:
    """Return the coefficients and the constant of `expr`, or None if it is not affine."""
    if expr.is_number:
        return {}, expr
    if expr.is_Symbol:
        return {expr: sympy.S.One}, sympy.S.Zero
    if expr.is_Mul:
        scale, rest = expr.as_independent(*expr.free_symbols, as_Add=False)
        if rest.is_Mul or (parts := affine_parts(rest)) is None:
            return None
        return {s: scale * c for s, c in parts[0].items()}, scale * parts[1]
    if not expr.is_Add:
        return None
    slopes: dict[Symbol, Expr] = {}
    constant = sympy.S.Zero
    for term in expr.args:
        if (parts := affine_parts(term)) is None:
            return None
        constant += parts[1]
        for symbol, slope in parts[0].items():
            slopes[symbol] = slopes.get(symbol, 0) + slope
    return {s: c for s, c in slopes.items() if c != 0}, constant


def is_empty(conditions: Sequence[Expr]) -> bool:
    """Tell whether the affine ones among `conditions` can never all be positive.

    Fourier-Motzkin elimination; a system that grows too large counts as not empty.
    """
    affine = [parts for c in conditions if (parts := affine_parts(c)) is not None]
    symbols = sorted({s for slopes, _ in affine for s in slopes}, key=str)
    rows = {
        _scaled((*(_fraction(slopes.get(s, sympy.S.Zero)) for s in symbols), _fraction(constant)))
        for slopes, constant in affine
    }
    columns = set(range(len(symbols)))
    while columns and rows and len(rows) <= _MOST_ROWS:
        column = min(columns, key=lambda c: (_pairs(rows, c), c))
        columns.remove(column)
        above, below = [r for r in rows if r[column] > 0], [r for r in rows if r[column] < 0]
        rows = {r for r in rows if r[column] == 0}
        rows |= {_eliminate(a, b, column) for a in above for b in below}
    return any(row[-1] <= 0 and not any(row[:-1]) for row in rows)


def irredundant(conditions: Sequence[Expr]) -> tuple[Expr, ...]:
    """Return `conditions` without the affine ones that the others imply."""
    kept = list(conditions)
    for condition in conditions:
        others = [c for c in kept if c != condition]
        shared = condition.free_symbols <= {s for c in others for s in c.free_symbols}
        if shared and affine_parts(condition) and is_empty([*others, -condition]):
            kept = others
    return tuple(kept)


@lru_cache(maxsize=4096)
def _fraction(value: Expr) -> Fraction:
    exact = value if value.is_Rational else sympy.Rational(value.evalf(60))
    return Fraction(int(exact.p), int(exact.q))


def _pairs(rows: set[_Row], column: int) -> int:
    return sum(r[column] > 0 for r in rows) * sum(r[column] < 0 for r in rows)


def _scaled(row: _Row) -> _Row:
    size = abs(next((entry for entry in row if entry), Fraction(1)))
    return row if size == 1 else tuple(entry / size for entry in row)


def _eliminate(above: _Row, below: _Row, column: int) -> _Row:
    parts = [(a / above[column], -b / below[column]) for a, b in zip(above, below, strict=True)]
    return _scaled(tuple(a + b if abs(a + b) > _ROUNDING * abs(a) else 0 * a for a, b in parts))
