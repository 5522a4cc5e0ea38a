"""The span of E[z|y], or of the columns of G(y), over all labels.

From above it is bounded by the formulas: a direction in which every term cancels is
absent exactly. From below it is bounded by values at a few labels, in ball arithmetic,
which sees a direction however faint it is or however rare those labels are.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import sympy
from flint import arb, arb_mat

from derive.analysis import forms
from derive.origin.numerics.constants import INFINITIES, ball, interior, resolved, to_mpf
from derive.origin.numerics.effort import Budget, Declined, Effort, precision
from derive.origin.numerics.program import compiled
from derive.origin.result import Basis
from derive.origin.symbolic.nodes import Accumulation, Quadrature, U
from derive.origin.threshold.table import Pattern, Segment, Table

CLOSED_DIGITS = (40, 300, 2500)
OPEN_DIGITS = (20, 45)
PROBE_WORK = 1e7
BASIS_DIGITS = 15
SPAN_BITS = 8500


@dataclass
class Echelon:
    """Vectors of balls that are certainly independent, each with its pivot."""

    rows: list[tuple[int, list[arb]]] = field(default_factory=list)

    def add(self, vector: Sequence[arb]) -> bool:
        """Keep a vector if it is certainly outside the span so far."""
        rest = list(vector)
        for pivot, row in self.rows:
            if (factor := rest[pivot]) != 0 or not factor.is_exact():
                rest = [entry - factor * other for entry, other in zip(rest, row, strict=True)]
                rest[pivot] = arb(0)
        pivot = max(range(len(rest)), key=lambda k: rest[k].abs_lower())
        if not all(entry.is_finite() for entry in rest) or rest[pivot].contains(0):
            return False
        self.rows.append((pivot, [entry / rest[pivot] for entry in rest]))
        return True

    def basis(self) -> Basis:
        """An orthonormal basis, exact if it is made of axes and else with the digits it has."""
        if not self.rows:
            return ()
        size, pivots = len(self.rows[0][1]), sorted(pivot for pivot, _ in self.rows)
        others = [k for k in range(size) if k not in pivots]
        if all(row[k].contains(0) for _, row in self.rows for k in others):
            return axes(pivots, size)
        units: list[arb_mat] = []
        with precision(256):
            for _, row in self.rows:
                vector = arb_mat([row])
                for unit in units:
                    vector -= (vector * unit.transpose())[0, 0] * unit
                units.append(vector / (vector * vector.transpose())[0, 0].sqrt())
        return tuple(tuple(map(_decimal, unit.entries())) for unit in units)


def axes(positions: Iterable[int], size: int) -> Basis:
    """Coordinate axes as a basis."""
    return tuple(tuple(sympy.S(int(k == position)) for k in range(size)) for position in positions)


def _decimal(value: arb) -> sympy.Expr:
    if value.contains(0):
        return sympy.S.Zero
    digits = min(BASIS_DIGITS, max(2, int(value.rel_accuracy_bits() * 0.3)))
    return sympy.Float(to_mpf(value), digits)


@dataclass
class Span:
    """What is certainly in a span, and exact vectors that certainly contain it."""

    found: Echelon
    allowed: list[tuple[sympy.Expr, ...]]
    digits: int = 0

    @property
    def settled(self) -> bool:
        """Whether the two bounds meet."""
        return len(self.found.rows) >= len(self.allowed)

    def basis(self) -> Basis:
        """An orthonormal basis of what was found, exact where that is all that is allowed."""
        if not self.settled or not self.allowed:
            return self.found.basis()
        size = len(self.allowed[0])
        if len(self.allowed) == size:
            return axes(range(size), size)
        return tuple(map(tuple, forms.orthonormal(self.allowed, size).tolist()))

    def include(self, vectors: Iterable[Sequence[arb]]) -> None:
        """Add vectors that lie in the span, until it is settled."""
        with precision(SPAN_BITS if self.digits > 300 else 1100):
            for vector in vectors:
                if self.settled:
                    return
                self.found.add(vector)


def span(table: Table, bound: Callable[[], Basis] | None = None) -> Span:
    """Bound the span of a table's rows from both sides, at rising precision.

    ``bound`` gives another space that contains it, and is asked only if the bounds differ.
    """
    result = Span(Echelon(), _allowed(table))
    ladder = OPEN_DIGITS if table.has(Quadrature) else CLOSED_DIGITS
    budget = Budget(PROBE_WORK)
    for digits in ladder:
        if result.settled:
            break
        attempt = Span(Echelon(), result.allowed, digits)
        try:
            attempt.include(_probes(table, len(result.allowed), Effort(digits, budget=budget)))
        except Declined:
            attempt.digits = result.digits
        result = max(attempt, result, key=lambda each: len(each.found.rows))
        if bound is not None and not result.settled:
            result.allowed, bound = min(result.allowed, list(bound()), key=len), None
    return result


def spread(pattern: Pattern, values: Sequence[arb]) -> Iterator[list[arb]]:
    """The rows of the vector or matrix that has the given value in each column."""
    return ([values[c] if c else arb(0) for c in row] for row in dict.fromkeys(pattern))


def _probes(table: Table, rank: int, effort: Effort) -> Iterator[list[arb]]:
    for attempt in range(rank + 2):
        for segment in table.segments:
            if attempt and segment.kind == "atom":
                continue
            with precision(effort.bits):
                point = ball(_probe_point(segment, attempt), effort.digits).mid()
                program = compiled(segment.values, U)
                effort.budget.spend(program.cost)
                values = program.function(effort)(point)
                if table.left_out:
                    values = [value + arb(0, _doubt(table, segment)) for value in values]
            yield from spread(table.pattern, values)


def _doubt(table: Table, segment: Segment) -> arb:
    """How much of a value may belong to labels that were cut off."""
    narrow = segment.kind == "density" and not {segment.lo, segment.hi} & set(INFINITIES)
    width = resolved(segment.hi - segment.lo, 3).min(arb(1)) if narrow else 1
    return (100 * ball(table.left_out) / width).abs_upper()


def _probe_point(segment: Segment, attempt: int) -> sympy.Expr:
    if segment.kind == "atom":
        return sympy.S.Zero
    if segment.kind == "density":
        share = sympy.Rational((4471 + 6185 * attempt) % 10007 or 1, 10007)
        return interior(segment.lo, segment.hi, share)
    if segment.lo in INFINITIES:
        return (sympy.S.Zero if segment.hi in INFINITIES else segment.hi) - attempt
    return segment.lo + attempt


def _allowed(table: Table) -> list[tuple[sympy.Expr, ...]]:
    """Independent exact vectors: the coefficients with which each distinct term appears."""
    vectors: dict[tuple[sympy.Expr, ...], None] = {}
    for segment in table.segments:
        terms: dict[object, dict[int, sympy.Expr]] = {}
        for column, value in enumerate(segment.values[1:], 1):
            for coefficient, term in _terms(value):
                entries = terms.setdefault(term, {})
                entries[column] = entries.get(column, 0) + coefficient
        for entries in terms.values():
            rows = (tuple(entries.get(c, sympy.S.Zero) for c in row) for row in table.pattern)
            vectors.update(dict.fromkeys(rows))
    echelon, size = Echelon(), len(table.pattern[0])
    kept: list[tuple[sympy.Expr, ...]] = []
    with precision(Effort(CLOSED_DIGITS[-1]).bits):
        for vector in vectors:
            if len(kept) < size and echelon.add(
                [ball(entry, CLOSED_DIGITS[-1]) for entry in vector]
            ):
                kept.append(vector)
    return kept


def _terms(value: sympy.Expr) -> Iterator[tuple[sympy.Expr, object]]:
    """Each term as an algebraic coefficient and the rest."""
    for term in sympy.Add.make_args(value):
        if isinstance(term, Accumulation):
            yield from ((c, (term.extent, rest)) for c, rest in _terms(term.body))
        elif term != 0:
            factors = sympy.Mul.make_args(term)
            algebraic = [f for f in factors if all(atom.is_Rational for atom in f.atoms())]
            algebraic = [f for f in algebraic if f.is_number and not f.atoms(sympy.Function)]
            yield sympy.Mul(*algebraic), frozenset(factors).difference(algebraic)
