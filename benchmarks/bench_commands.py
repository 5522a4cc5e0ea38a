"""Whole commands, against the time that Python takes to import SymPy and scipy.special."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile

from benchmarks.timing import Row

PAPER_LINKS = (
    "z1**2", "abs(z1)", "He3(z1)", "z1*z2", "z1*z2*z3", "(z1**2+z2**2+z3**2)/3", "sign(z1*z2)",
    "sign(z1*z2*z3)", "z1**2+sign(z1*z2*z3)", "sign(z1)+sign(z2)+sign(z3)", "z1+z1*z2+z1*z2*z3",
)  # fmt: skip


def _seconds(*arguments: str, repeats: int = 2, status: int = 0) -> float:
    """Return the least processor time of a new interpreter, each in an empty folder."""
    times = []
    for _ in range(repeats):
        with tempfile.TemporaryDirectory() as folder:
            before = os.times()
            done = subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True)
            after = os.times()
        if done.returncode != status:
            raise RuntimeError(f"{' '.join(arguments)} failed: {done.stderr.decode()}")
        times.append(sum(after[2:4]) - sum(before[2:4]))
    return min(times)


def run() -> list[Row]:
    unit = _seconds("-c", "import sympy, scipy.special", repeats=5)
    rows = [
        Row(f"derive add {link}", _seconds("-m", "derive", "add", link) / unit, "imports", 5)
        for link in PAPER_LINKS
    ]
    for line, status in ((["--help"], 0), (["list"], 0), (["add", "9**9**9**9"], 3)):
        seconds = _seconds("-m", "derive", *line, status=status)
        rows.append(Row(f"derive {' '.join(line)}", seconds / unit, "imports"))
    return rows
