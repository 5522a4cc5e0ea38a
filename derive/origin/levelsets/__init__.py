"""Ten digits or more, by nested quadrature, wherever a link is built from blocks of two inputs."""

from derive.origin.levelsets.estimator import estimate
from derive.origin.levelsets.probes import probe

__all__ = ["estimate", "probe"]
