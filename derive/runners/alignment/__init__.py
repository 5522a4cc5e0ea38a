"""Alignment of an estimate with the truth, under the symmetries of the link.

If S keeps the law of y given z, no algorithm can tell W from S W. An overlap M is therefore
reported as S M, for the symmetry S that maximises the trace.
"""

from derive.runners.alignment.search import best_symmetry

__all__ = ["best_symmetry"]
