"""Run the benchmarks: `python -m benchmarks`, or some, as in `python -m benchmarks kernels`."""

from __future__ import annotations

import importlib
import sys
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks.timing import Row, ndtr_unit
from derive.rendering import markdown_table


def _cells(row: Row) -> tuple[str, ...]:
    if row.budget is None:
        return row.name, f"{row.value:.3g}", row.unit, ""
    verdict = "" if row.value <= row.budget else " (missed)"
    return row.name, f"{row.value:.3g}", row.unit, f"{row.budget:g}{verdict}"


def main(wanted: list[str]) -> int:
    """Print a Markdown table for each benchmark; return 1 if a budget was missed."""
    known = sorted(p.stem.removeprefix("bench_") for p in Path(__file__).parent.glob("bench_*.py"))
    if unknown := sorted(set(wanted) - set(known)):
        print(f"no benchmark {unknown[0]!r}. Choose from: {', '.join(known)}", file=sys.stderr)
        return 2
    print(f"One ndtr unit is {ndtr_unit() * 1e9:.1f} ns.")
    missed = False
    for name in wanted or known:
        benchmark = importlib.import_module(f"benchmarks.bench_{name}")
        with threadpool_limits(1):
            rows = benchmark.run()
        missed |= any(row.budget is not None and row.value > row.budget for row in rows)
        table = markdown_table(("what", "measured", "unit", "budget"), map(_cells, rows))
        print(f"\n## {name.capitalize()}\n\n{table}", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
