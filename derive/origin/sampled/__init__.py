"""The conditional moments of any link, to a few digits, from scrambled Sobol points."""

from derive.origin.sampled.estimator import estimate

__all__ = ["estimate"]
