"""The command line that the three figure scripts share."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from pathlib import Path

from derive.cli import guard
from derive.plots.canvas import picture_format


def draw_from_command_line(draw: Callable[[argparse.Namespace], None], default: str) -> None:
    """Call `draw` with the options, showing progress and errors as the `derive` command does."""
    parser = argparse.ArgumentParser(description=draw.__doc__)
    parser.add_argument("--quick", action="store_true", help="a small d, few seeds and few alphas")
    parser.add_argument("--out", type=Path, default=Path(default), help="the picture to write")
    parser.add_argument("--jobs", type=int, help="processes to use; all cores by default")
    parser.add_argument("--scheduler", help="the address of a Dask cluster to run on")
    parser.add_argument("--results", type=Path, help="a folder to store runs in, and resume from")
    options = parser.parse_args()
    options.spread = {name: vars(options)[name] for name in ("jobs", "scheduler", "results")}

    def work() -> None:
        picture_format(options.out)
        draw(options)
        print(f"wrote {options.out}")

    guard.run(work)
