"""The plan of a kernel: a tree of calls to the routines in `derive.templates`."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from sympy import Expr, Symbol

from derive.language import Link

LABEL = Symbol("y", real=True)


@dataclass(frozen=True)
class Formula:
    """A function to be emitted. Its `body` is an expression, None, or nested tuples of them."""

    role: str
    arguments: tuple[Symbol, ...]
    body: Any


@dataclass(frozen=True)
class Call:
    """A routine of the templates with its arguments; without any, the routine itself."""

    name: str
    arguments: tuple[Any, ...] | None = None
    note: str = ""

    def children(self) -> Iterator[Call]:
        """Yield the calls among the arguments, however deep in tuples."""
        pending = list(self.arguments or ())
        while pending:
            item = pending.pop(0)
            if isinstance(item, Call):
                yield item
            elif isinstance(item, tuple):
                pending[:0] = item

    def walk(self) -> Iterator[Call]:
        """Yield this call and every call below it."""
        yield self
        for child in self.children():
            yield from child.walk()


def call(name: str, *arguments: Any) -> Call:
    """Return the call of a routine."""
    return Call(name, arguments)


def added(terms: list[Call]) -> Call:
    """Return the step that adds the masses of `terms`."""
    return terms[0] if len(terms) == 1 else call("Sum", tuple(terms))


@dataclass(frozen=True)
class Built:
    """A step, and functions of the known values at whose zeros its mass is not smooth."""

    step: Call
    guards: tuple[Expr, ...] = ()


@dataclass(frozen=True)
class Plan:
    """Everything that a module needs for its kernel.

    `method`, `accuracy` and `steps` describe it in words. `cost` is the rough time of one
    sample, in evaluations of the normal distribution function. `diagonal` holds the
    tolerance and the cost at a diagonal V, and `limit` is passed to the module's `Kernel`.
    `kinks` are hyperplanes (normal, offset) across which the link jumps or bends.
    """

    link: Link
    program: Call
    atoms: tuple[float, ...]
    has_density: bool
    kinks: tuple[tuple[tuple[float, ...], float], ...]
    limit: str
    cost: int
    tolerance: float
    diagonal: tuple[float, int]
    method: str
    accuracy: str
    steps: tuple[str, ...]
