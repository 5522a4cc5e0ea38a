"""The functions that formulas may contain, on flint's real and complex balls."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import sympy
from flint import acb, arb

from derive.language import nodes
from derive.origin.symbolic.nodes import Held, Imaginary, Tricomi


def whole_power(x: Any, exponent: int) -> Any:
    """x**exponent; flint's own is undefined on a ball centred at zero, as a cancelled one is."""
    if exponent > 0 and isinstance(x, arb) and x.contains(0):
        return arb(0, (x.abs_upper() ** exponent).abs_upper())
    return x**exponent


def _sigmoid(x: arb) -> arb:
    return 1 / (1 + (-x).exp()) if x > 0 else x.exp() / (1 + x.exp())


def _softplus(x: arb) -> arb:
    return x + (-x).exp().log1p() if x > 0 else x.exp().log1p()


# Each entry has its cost in multiplications.
FUNCTIONS: dict[Any, tuple[Callable[..., Any], int]] = {
    sympy.exp: (lambda x: x.exp(), 5),
    sympy.log: (lambda x: x.log(), 7),
    sympy.sin: (lambda x: x.sin(), 7),
    sympy.cos: (lambda x: x.cos(), 7),
    sympy.tanh: (lambda x: x.tanh(), 8),
    sympy.sinh: (lambda x: x.sinh(), 8),
    sympy.cosh: (lambda x: x.cosh(), 8),
    sympy.asin: (lambda x: x.asin(), 15),
    sympy.acos: (lambda x: x.acos(), 15),
    sympy.atan: (lambda x: x.atan(), 10),
    sympy.asinh: (lambda x: x.asinh(), 15),
    sympy.acosh: (lambda x: x.acosh(), 15),
    sympy.atanh: (lambda x: x.atanh(), 15),
    sympy.erf: (lambda x: x.erf(), 80),
    sympy.erfc: (lambda x: x.erfc(), 100),
    sympy.erfi: (lambda x: x.erfi(), 100),
    sympy.erfinv: (lambda x: x.erfinv(), 500),
    sympy.gamma: (lambda x: x.gamma(), 50),
    sympy.uppergamma: (lambda a, x: x.gamma_upper(a), 200),
    sympy.besseli: (lambda order, x: x.bessel_i(order), 150),
    sympy.Abs: (abs, 1),
    sympy.sign: (lambda x: x.sgn(), 1),
    Held: (lambda x: x, 0),
    Imaginary: (lambda x: x.imag, 1),
    Tricomi: (lambda a, b, x: acb(x).hypgeom_u(a, b).real, 2000),
    nodes.Sigmoid: (_sigmoid, 12),
    nodes.Softplus: (_softplus, 15),
    nodes.Phi: (lambda x: (-x / arb(2).sqrt()).erfc() / 2, 100),
}

CONSTANTS: dict[Any, Callable[[], Any]] = {
    sympy.pi: arb.pi,
    sympy.E: arb.const_e,
    sympy.I: lambda: acb(0, 1),
    sympy.nan: arb.nan,
    sympy.zoo: arb.nan,
    sympy.oo: arb.nan,
    -sympy.oo: arb.nan,
}
