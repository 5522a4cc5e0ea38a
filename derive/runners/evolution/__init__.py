"""State evolution: the overlap that AMP reaches, as the dimension goes to infinity."""

from derive.runners.evolution.driver import evolve, state_evolution
from derive.runners.evolution.result import Curve, Row

__all__ = ["Curve", "Row", "evolve", "state_evolution"]
