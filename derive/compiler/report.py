"""The report on one link, as an object and as JSON."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import sympy

from derive.compiler import typeset
from derive.language import Link
from derive.origin.result import Basis, Origin


@dataclass(frozen=True, repr=False)
class Report:
    """What derive found for a link. Each field of `origin` is also an attribute here."""

    link: Link
    origin: Origin
    kernel_method: str | None = None
    kernel_accuracy: str | None = None
    kernel_steps: tuple[str, ...] = ()
    module: str | None = None

    def __getattr__(self, name: str) -> Any:
        if name not in Origin.__dataclass_fields__:
            raise AttributeError(f"a Report has no attribute {name!r}")
        return getattr(self.origin, name)

    def text(self, steps: bool = False) -> str:
        """Return the report as plain text; `steps` adds the derivation."""
        return typeset.text(self.link, self.origin, self._kernel_lines(), self._steps(steps))

    def latex(self, steps: bool = False) -> str:
        """Return the report as LaTeX, for a document that loads amsmath."""
        return typeset.latex(self.link, self.origin, self._kernel_lines(), self._steps(steps))

    def to_json(self, steps: bool = False) -> dict[str, Any]:
        """Return the object that `--json` prints."""
        origin, easy = self.origin, self.origin.easy_basis
        record = {
            "link": self.link.text,
            "p": self.link.p,
            "class": origin.link_class,
            "trivial_dim": len(origin.trivial_basis),
            "trivial_basis": _numbers(origin.trivial_basis),
            "easy_dim": None if easy is None else len(easy),
            "easy_basis": None if easy is None else _numbers(easy),
            "alpha_c": origin.alpha_c,
            "digits": origin.digits,
            "exact": None if origin.exact is None else sympy.sstr(origin.exact),
            "method": origin.method,
            "multiplicity": origin.multiplicity,
            "z_out": sympy.sstr(origin.z_out),
            "g_out": typeset.matrix_text(origin.g_out),
            "dg_out": typeset.matrix_text(origin.dg_out),
            "generative_exponent": origin.generative_exponent,
            "methods": dict(origin.methods),
            "notes": list(origin.notes),
        }
        if self.kernel_method is not None:
            record["kernel"] = {"method": self.kernel_method, "accuracy": self.kernel_accuracy}
        if steps:
            record["steps"] = [typeset.step_text(step) for step in self._steps(steps)]
        return record | ({} if self.module is None else {"module": self.module})

    def _kernel_lines(self) -> list[tuple[str, str]]:
        lines = {
            "kernel": self.kernel_method,
            "kernel accuracy": self.kernel_accuracy,
            "module": self.module,
        }
        return [(label, text) for label, text in lines.items() if text is not None]

    def _steps(self, wanted: bool) -> list[typeset.Step]:
        kernel = (typeset.Step("kernel", text) for text in self.kernel_steps)
        return [*self.origin.steps, *kernel] if wanted else []

    def __repr__(self) -> str:
        return self.text()

    def _repr_latex_(self) -> str:
        return f"$${typeset.aligned(self.link, self.origin)}$$"


def _numbers(basis: Basis) -> list[list[float]]:
    return [[float(entry) for entry in vector] for vector in basis]
