"""Tasks on this machine: in this process, or in joblib's worker processes."""

from __future__ import annotations

import functools
import os
import signal
import threading
import time
import warnings
from collections.abc import Generator, Iterator, Mapping
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager

import joblib
from threadpoolctl import threadpool_limits

from derive.errors import DeriveWarning, NotComputable
from derive.runners.sweep.memory import available_memory, gigabytes, require_memory
from derive.runners.sweep.tasks import Record, Start, Task, Work

WORKER_MEMORY = 150 * 10**6
"""Bytes that a worker takes before its first task: an interpreter with NumPy and SciPy."""


@contextmanager
def on_this_machine(
    work: Work, tasks: Mapping[int, Task], jobs: int | None, memory: int
) -> Iterator[Start]:
    """Accept the tasks if one fits in memory, on as many workers as fit beside each other."""
    available = available_memory()
    require_memory(memory, available)
    wanted = min(jobs or joblib.cpu_count(), len(tasks))
    workers = max(1, min(wanted, available // (memory + WORKER_MEMORY)))
    if jobs is not None and workers < wanted:
        message = f"{gigabytes(available)} of memory holds {workers} of the {wanted} jobs at once"
        warnings.warn(message, DeriveWarning, stacklevel=2)
    if workers == 1:
        yield functools.partial(_in_this_process, work, tasks)
    else:
        yield functools.partial(_in_workers, work, tasks, workers)


def _in_this_process(
    work: Work, tasks: Mapping[int, Task]
) -> Generator[tuple[int, Record], None, None]:
    with threadpool_limits(1):
        for index, task in tasks.items():
            yield index, work(**task)


def _in_workers(
    work: Work, tasks: Mapping[int, Task], workers: int
) -> Generator[tuple[int, Record], None, None]:
    calls = (joblib.delayed(_call)(work, index, task, os.getpid()) for index, task in tasks.items())
    configuration = joblib.parallel_config(backend="loky", inner_max_num_threads=1)
    with configuration, _interrupts_ignored(), _quiet_cleanup():
        # Batches of one: a finished run must not wait for another before it is stored.
        finished = joblib.Parallel(workers, return_as="generator_unordered", batch_size=1)(calls)
    try:
        for outcome in finished:  # noqa: UP028 (`yield from` would close it outside the filter)
            yield outcome
    except BrokenExecutor as error:
        raise NotComputable(
            "a worker process was killed, most often for lack of memory. Try fewer jobs."
        ) from error
    finally:
        with warnings.catch_warnings(action="ignore"):  # joblib counts the tasks it cancels.
            finished.close()


@contextmanager
def _interrupts_ignored() -> Iterator[None]:
    """Workers started in this block ignore Ctrl-C: their parent alone gets it, and ends them."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)


@contextmanager
def _quiet_cleanup() -> Iterator[None]:
    """joblib's helper process frees the locks of a killed sweep. It need not say so."""
    filters = os.environ.get("PYTHONWARNINGS")
    os.environ["PYTHONWARNINGS"] = ",".join(filter(None, [filters, "ignore:resource_tracker"]))
    try:
        yield
    finally:
        del os.environ["PYTHONWARNINGS"]
        os.environ.update({} if filters is None else {"PYTHONWARNINGS": filters})


def _call(work: Work, index: int, task: Task, parent: int) -> tuple[int, Record]:
    if os.getpid() != parent:
        _end_with(parent)
    return index, work(**task)


@functools.cache
def _end_with(parent: int) -> None:
    """Make this worker exit once its parent is gone, since a killed parent cannot tell it to."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
