"""Choosing the coordinates, and the tree of blocks, in which a link is cheapest."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from dataclasses import dataclass

import sympy

from derive.analysis import blocks, forms, outer
from derive.analysis.polynomials import is_small
from derive.language import Link, make_link
from derive.origin.hermite.invariants import allowed_tensors
from derive.origin.hermite.tensors import MultiIndex
from derive.origin.levelsets.eigenframe import eigenframe


@dataclass(frozen=True)
class Plan:
    """A tree for the link in the coordinates u = basis * z, the indices of ``link``."""

    block: blocks.Block
    link: Link
    basis: sympy.Matrix

    @property
    def tables(self) -> int:
        """How many laws with a density it needs."""
        return sum(not block.is_discrete for block in self.block.walk())

    def features(self, orders: Iterable[int]) -> list[MultiIndex]:
        """The constant, then the entries of these orders that symmetry does not make zero."""
        tensors = (tensor for order in orders for tensor in allowed_tensors(self.link, order))
        return [(0,) * self.link.p, *sorted({index for tensor in tensors for index in tensor})]


@functools.lru_cache(maxsize=32)
def plans(link: Link) -> tuple[Plan, ...]:
    """The trees that leave no block more than two continuous inputs, cheapest first."""
    inner = make_link(outer.peel(link.expr).inner, link.indices)
    found = list(filter(None, map(_plan, forms.frames(inner))))
    if not found and (frame := eigenframe(inner)) and (plan := _plan(frame)):
        found.append(plan)
    return tuple(sorted(found, key=lambda plan: (plan.tables, _size(plan))))


def _plan(frame: forms.Reduction) -> Plan | None:
    expr = outer.peel(frame.link.expr).inner
    for spelling in dict.fromkeys([expr, sympy.factor_terms(expr) if is_small(expr) else expr]):
        block = blocks.separate(spelling)
        if all(len(part.continuous_inputs) <= 2 for part in block.walk()):
            return Plan(block, frame.link, frame.basis)
    return None


def _size(plan: Plan) -> int:
    return sum(sympy.count_ops(block.expr) for block in plan.block.walk())
