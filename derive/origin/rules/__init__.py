"""The ordered list of rules, and the search that applies them up an expression tree.

A rule takes a Problem and returns its Law, or declines with None (or by raising
Declined from deep inside). The first closed form wins; failing one, the law that
leaves the fewest nested integrals.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable

import sympy

from derive.origin.laws.measures import Law
from derive.origin.numerics.effort import Declined
from derive.origin.rules import composition, dependence, linear, polar, polyhedra, powers, quadratic
from derive.origin.rules.problem import Problem

RULES: tuple[Callable[[Problem], Law | None], ...] = (
    composition.one_variable,
    linear.linear_form,
    powers.product_of_powers,
    quadratic.two_eigenvalues,
    polyhedra.slanted_steps,
    dependence.factor_signs,
    composition.outer_map,
    linear.gaussian_given_one,
    composition.independent_sum,
    composition.independent_product,
    composition.order_statistic,
    dependence.separate,
    dependence.condition_on_interval,
    dependence.condition_on_label,
    polyhedra.polyhedral_cells,
    composition.position,
    polar.homogeneous,
    quadratic.laplace_inversion,
)

MOST_PROBLEMS = 600


class Search:
    """Solves problems, remembering each answer, within a budget of problems."""

    def __init__(self) -> None:
        self.answers: dict[Problem, Law | None] = {}

    def problem(self, expr: sympy.Expr, learned: Iterable[sympy.Symbol], digits: int) -> Problem:
        """The problem of an expression on the whole space."""
        return Problem(expr, frozenset(), frozenset(learned), digits, self.solve)

    def solve(self, problem: Problem) -> Law:
        """The best law that the rules give."""
        if problem not in self.answers and len(self.answers) < MOST_PROBLEMS:
            self.answers[problem] = None  # A rewriting that leads back here must decline.
            self.answers[problem] = _best_law(problem)
        law = self.answers.get(problem)
        if law is None:
            raise Declined("no rule applies")
        return law


def difficulty(law: Law) -> tuple[int, bool]:
    """What is left to do numerically; less is better."""
    return law.depth, not law.is_closed


def _best_law(problem: Problem) -> Law | None:
    best = None
    for rule in RULES if len(composition.gaussian_variables(problem.expr)) > 1 else RULES[:1]:
        try:
            law = rule(problem)
        except Declined:
            continue
        if law is not None and (best is None or difficulty(law) < difficulty(best)):
            best = law
            if law.is_closed or rule is polyhedra.slanted_steps:
                break
    return best
