"""What a sweep is made of."""

from __future__ import annotations

from collections.abc import Callable, Generator, Mapping
from typing import Any

Task = Mapping[str, Any]
"""The keyword arguments of one call, all JSON scalars."""

Record = dict[str, Any]
"""What one call returns, as standard JSON values."""

Work = Callable[..., Record]
"""A picklable function from a task to its record."""

Start = Callable[[], Generator[tuple[int, Record], None, None]]
"""Starts the tasks that an executor has accepted, and yields (index, record) as each one ends."""
