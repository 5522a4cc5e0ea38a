"""The sweep itself: skip what is stored, spread the rest, store each result at once."""

from __future__ import annotations

import json
from collections.abc import Sequence
from contextlib import closing
from typing import TYPE_CHECKING

from derive.errors import InvalidInput
from derive.progress import track
from derive.runners.checks import whole_number
from derive.runners.sweep.cluster import on_cluster
from derive.runners.sweep.local import on_this_machine
from derive.runners.sweep.results import Series
from derive.runners.sweep.tasks import Record, Task, Work

if TYPE_CHECKING:
    from distributed import Client


def run_sweep(
    work: Work,
    tasks: Sequence[Task],
    *,
    jobs: int | None = None,
    scheduler: str | Client | None = None,
    series: Series | None = None,
    description: str = "runs",
    memory: int = 0,
) -> list[Record]:
    """The record of `work(**task)` for each task, in the order of the tasks.

    Every call runs on one BLAS thread, and every record passes through JSON, so the result does
    not depend on where it was computed or on whether it was read back from `series`.
    `memory` is the number of bytes that one call needs.
    """
    if jobs is not None and jobs != -1:
        whole_number("jobs", jobs, 1)
    if jobs is not None and scheduler is not None:
        raise InvalidInput("give either jobs or a scheduler: a cluster sets its own size")
    stored = [series.read(task) if series else None for task in tasks]
    records = {index: record for index, record in enumerate(stored) if record is not None}
    pending = {index: task for index, task in enumerate(tasks) if index not in records}
    if pending:
        executor = (
            on_this_machine(work, pending, None if jobs == -1 else jobs, memory)
            if scheduler is None
            else on_cluster(work, pending, scheduler, memory)
        )
        with executor as start:
            if series:
                series.prepare()
            with closing(start()) as finished:
                for index, record in track(finished, len(pending), description):
                    records[index] = json.loads(json.dumps(record, allow_nan=False))
                    if series:
                        series.write(tasks[index], records[index])
    return [records[index] for index in range(len(tasks))]
