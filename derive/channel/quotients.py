"""The density of a quotient N / D of two affine forms, in closed form.

With h = hypot(1, y), u = (N - y D) / h and v = (y N + D) / h, delta(N / D - y) is
delta(u) |v| / h^2. That rotation stays well conditioned however large y is.
"""

from __future__ import annotations

from dataclasses import replace

from sympy import Expr, S

from derive.channel.algebra import linear_parts
from derive.channel.functions import Hypot
from derive.channel.problem import Problem
from derive.channel.program import Built, added, call
from derive.channel.regions import are_independent

Affine = tuple[Expr, ...]  # The slope in each free coordinate, then the constant term.


def _affine(problem: Problem, expr: Expr) -> Affine | None:
    parts = linear_parts(expr, problem.free)
    if parts is None or not parts[0]:
        return None
    return (*(parts[0].get(symbol, S.Zero) for symbol in problem.free), parts[1])


def _ratio(form: Affine | None, other: Affine) -> Expr | None:
    """Return the number by which `other` must be multiplied to give `form`, if there is one."""
    lead = next(i for i, entry in enumerate(other) if entry != 0)
    if form is None or not (ratio := form[lead] / other[lead]).is_number:
        return None
    return ratio if form == tuple(ratio * entry for entry in other) else None


def _forms(problem: Problem) -> tuple[Affine, Affine, list[Expr]] | None:
    """Return N, D, and each open condition over D on the level set, if those are closed."""
    assert problem.value is not None
    top, bottom = (_affine(problem, expr) for expr in problem.value.as_numer_denom())
    if top is None or bottom is None or not are_independent([top[:-1], bottom[:-1]]):
        return None
    factors = []
    for form in (_affine(problem, c) for c in problem.conditions if not problem.is_closed(c)):
        if (ratio := _ratio(form, bottom)) is not None:
            factors.append(ratio)
        elif (ratio := _ratio(form, top)) is not None:
            factors.append(ratio * problem.target)
        else:
            return None
    return top, bottom, factors


def on_quotient(problem: Problem) -> Problem | None:
    """Return what is left of a problem whose value is such a quotient: its weight."""
    if _forms(problem) is None:
        return None
    return replace(problem, value=None, conditions=(), patterns=((),))


def quotient(problem: Problem) -> Built:
    """Return the step for a problem that `on_quotient` accepts, and whose conditions are open."""
    forms, y, level = _forms(problem), problem.target, problem.fresh("c")
    assert forms is not None
    top, bottom, factors = forms
    cosine = 1 / Hypot(1, y)
    u = [cosine * n - y * cosine * d for n, d in zip(top, bottom, strict=True)]
    v = [y * cosine * n + cosine * d for n, d in zip(top, bottom, strict=True)]
    ramps = []
    for side in (S.One, S.NegativeOne):
        ramp = call("Ramp", problem.formula("ramp", ((side,), side * v[-1]), level))
        signs = problem.formula("conditions", tuple(side * factor for factor in factors), level)
        cases = tuple((pattern, ramp) for pattern in problem.patterns)
        ramps.append(call("Require", signs, cases) if factors else ramp)
    roots = call("Explicit", problem.formula("roots", ((-u[-1], cosine**2),)))
    frame = problem.formula("frame", (tuple(u[:-1]), tuple(v[:-1])))
    step = call("Frame", frame, call("Solve", roots, added(ramps)))
    return Built(step, (*top[:-1], *bottom[:-1]))
