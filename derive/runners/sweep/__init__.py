"""Many independent tasks, on this machine or a cluster, with each result stored as it ends."""

from derive.runners.sweep.driver import run_sweep
from derive.runners.sweep.results import Series, StoredSeries, read_results

__all__ = ["Series", "StoredSeries", "read_results", "run_sweep"]
