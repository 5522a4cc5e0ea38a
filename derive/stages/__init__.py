"""The learning hierarchy: which subspace AMP learns at which alpha."""

from derive.stages.hierarchy import coupling, find_stages
from derive.stages.result import Coupling, Hierarchy, Stage

__all__ = ["Coupling", "Hierarchy", "Stage", "coupling", "find_stages"]
