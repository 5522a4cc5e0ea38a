"""Choosing the coordinates, and the tree of blocks, in which a link is cheapest."""

from __future__ import annotations

import functools
from dataclasses import dataclass

import sympy

from derive.analysis import blocks, forms, outer
from derive.analysis.polynomials import is_small
from derive.language import Link, make_link


@dataclass(frozen=True)
class Plan:
    """A tree for the link in the coordinates u = basis * z, which are ``indices``."""

    block: blocks.Block
    indices: tuple[sympy.Symbol, ...]
    basis: sympy.Matrix

    @property
    def tables(self) -> int:
        """How many laws with a density it needs."""
        return sum(not block.is_discrete for block in self.block.walk())


@functools.lru_cache(maxsize=32)
def plans(link: Link) -> tuple[Plan, ...]:
    """The trees that leave no block more than two continuous inputs, cheapest first."""
    found = []
    for frame in forms.frames(make_link(outer.peel(link.expr).inner, link.indices)):
        expr = outer.peel(frame.link.expr).inner
        spellings = [expr, *([sympy.factor_terms(expr)] if is_small(expr) else [])]
        for spelling in dict.fromkeys(spellings):
            block = blocks.separate(spelling)
            if all(len(part.continuous_inputs) <= 2 for part in block.walk()):
                found.append(Plan(block, frame.link.indices, frame.basis))
                break
    return tuple(sorted(found, key=lambda plan: (plan.tables, _size(plan))))


def _size(plan: Plan) -> int:
    return sum(sympy.count_ops(block.expr) for block in plan.block.walk())
