"""Writing a plan as a standalone Python module."""

from derive.emit.facts import Facts
from derive.emit.module import render

__all__ = ["Facts", "render"]
