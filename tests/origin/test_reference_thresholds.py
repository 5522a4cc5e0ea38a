"""The independently computed classes, subspaces and thresholds."""

import json
from pathlib import Path

import mpmath
import pytest
import sympy

from derive.language import parse
from derive.origin import solve

ROWS = json.loads((Path(__file__).parents[1] / "data" / "thresholds.json").read_text())


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row["link"])
def test_reference_link(row):
    nested = row["digits"] == 30
    origin = solve(parse(row["link"]), 12 if nested else 50)
    assert origin.link_class == row["class"]
    assert len(origin.trivial_basis) == row["trivial_dim"]
    assert (None if origin.easy_basis is None else len(origin.easy_basis)) == row["easy_dim"]
    assert origin.multiplicity == row["multiplicity"]
    if row["class"] != "easy":
        assert origin.alpha_c == row["alpha_c"]
        return
    assert origin.digits >= (10 if nested else 50)
    with mpmath.workdps(70):
        wanted = mpmath.mpf(row["alpha_c"])
        last_place = mpmath.mpf(10) ** (mpmath.floor(mpmath.log10(wanted)) + 1 - origin.digits)
        assert abs(mpmath.mpf(origin.alpha_c) - wanted) <= last_place
        if row["exact"]:
            assert abs(sympy.sympify(str(origin.exact)).evalf(60) - wanted) <= last_place
