"""Approximate message passing on simulated data. For your own data, see `derive.runners.fit`."""

from derive.runners.amp.history import History
from derive.runners.amp.result import Run, Runs
from derive.runners.amp.simulation import simulate
from derive.runners.amp.sweeps import read_runs, run_amp

__all__ = ["History", "Run", "Runs", "read_runs", "run_amp", "simulate"]
