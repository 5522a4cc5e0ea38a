"""Printing results, which go to standard output."""

import json
from collections.abc import Sequence

from derive.rendering import Rows, text_table


def print_json(value: object) -> None:
    """Print standard JSON; a NaN or an infinity in `value` is a fault of ours and raises."""
    print(json.dumps(value, indent=2, allow_nan=False))


def print_table(headers: Sequence[str], rows: Rows) -> None:
    """Print aligned columns."""
    print(text_table(headers, rows))
