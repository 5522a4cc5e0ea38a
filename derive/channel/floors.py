"""Floors of unbounded arguments: each becomes a whole number that is summed over or solved for."""

from __future__ import annotations

from dataclasses import replace

import sympy
from sympy import Expr

from derive.channel.charts import step_for
from derive.channel.inversion import invert
from derive.channel.problem import Problem
from derive.channel.program import LABEL, Call, call
from derive.language.nodes import Floor


def is_discrete(value: Expr) -> bool:
    """Tell whether `value` depends on the coordinates through floors only."""
    return not value.xreplace({floor: sympy.pi for floor in value.atoms(Floor)}).free_symbols


def step_with_floors(problem: Problem) -> Call:
    """Return the step for a problem. If its value is discrete, the mass is that of an atom."""
    value = problem.value
    if value is not None and problem.is_closed(value):
        rest = step_with_floors(replace(problem, value=None))
        return call("Match", problem.formula("value", value), rest)
    floor = _innermost_floor(problem)
    if floor is None:
        return step_for(problem)
    level, argument = problem.fresh("k"), floor.args[0]
    inner = problem.mapped(lambda expr: expr.xreplace({floor: level}))
    inner = replace(
        inner,
        known=(*problem.known, level),
        conditions=(*inner.conditions, argument - level, level + 1 - argument),
        patterns=tuple((*signs, 1, 1) for signs in problem.patterns),
    )
    then = step_with_floors(inner)
    if inner.value is not None and inner.is_closed(inner.value) and not inner.value.has(Floor):
        branches = invert(inner.value, level, LABEL).branches
        if branches is not None and _is_steep(inner.value):
            return call("Level", problem.formula("levels", tuple(r for r, _ in branches)), then)
    return call("Levels", problem.formula("argument", argument, *problem.free), then)


def _is_steep(value: Expr) -> bool:
    """Tell whether the label always determines the last level: no other level multiplies it."""
    return len(value.free_symbols) == 1 or all(
        len(term.free_symbols) <= 1 for term in sympy.Add.make_args(value)
    )


def _innermost_floor(problem: Problem) -> Expr | None:
    floors = (
        node
        for expr in problem.expressions
        for node in sympy.postorder_traversal(expr)
        if isinstance(node, Floor) and not problem.is_closed(node)
    )
    return next(floors, None)
