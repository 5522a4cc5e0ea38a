"""Time limits that hold even while a library call never returns to Python."""

from __future__ import annotations

import math
import os
import pickle
import select
import signal
import sys
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn, TypeVar

from derive.errors import BeyondLimit, InvalidInput, NotComputable

Result = TypeVar("Result")
_GRACE = 0.3  # Seconds between asking a child to stop, so that it can tidy up, and killing it.
_LONGEST = 1e8


def check_timeout(seconds: float | None) -> None:
    """Refuse a time limit that is not a positive number, or that cannot be kept here."""
    if seconds is None:
        return
    if not seconds > 0:
        raise InvalidInput(f"the timeout must be a positive number of seconds, not {seconds}.")
    if not hasattr(os, "fork"):
        raise BeyondLimit("a timeout needs Linux or macOS. Leave it out, or use WSL.")


def within(seconds: float | None, work: Callable[[], Result]) -> Result:
    """Return `work()`, run in a child process that is killed after `seconds`.

    The result or the exception comes back pickled. Without a limit there is no child.
    """
    check_timeout(seconds)
    if seconds is None or seconds > _LONGEST:
        return work()
    sys.stdout.flush()
    sys.stderr.flush()
    reading, writing = os.pipe()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # Raised for BLAS's idle threads.
        child = os.fork()
    if child == 0:
        os.close(reading)
        _serve(work, writing, seconds)
    os.close(writing)
    with open(reading, "rb") as pipe:
        try:
            if not select.select([pipe], [], [], seconds)[0]:
                raise BeyondLimit(
                    f"timed out: no result within the timeout of {seconds:g} seconds.\n"
                    "Allow more time, or ask for less."
                )
            failed, outcome = pickle.load(pipe)
        except (EOFError, pickle.UnpicklingError):
            raise NotComputable("the computation was killed, perhaps for lack of memory.") from None
        finally:
            _stop(child)
    if failed:
        raise outcome
    return outcome


def _serve(work: Callable[[], object], descriptor: int, seconds: float) -> NoReturn:
    try:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(math.ceil(seconds) + 5)  # In case the parent is killed first.
        try:
            message = pickle.dumps((False, work()))
            sys.stdout.flush()
        except BaseException as error:
            message = pickle.dumps((True, error))
        with open(descriptor, "wb") as pipe:
            pipe.write(message)
        signal.pause()  # Its workers can be found, and stopped, only while it lives.
    finally:
        os._exit(0)


def _stop(child: int) -> None:
    """End the child and every worker that it started."""
    import psutil

    workers = []
    with suppress(psutil.Error):
        workers = psutil.Process(child).children(recursive=True)
    os.kill(child, signal.SIGTERM)
    patience = time.monotonic() + _GRACE
    while not os.waitpid(child, os.WNOHANG)[0]:
        if time.monotonic() > patience:
            os.kill(child, signal.SIGKILL)
        time.sleep(0.002)
    for worker in workers:
        with suppress(psutil.Error):
            # The trackers free the others' shared memory, then end by themselves.
            if "resource_tracker" not in " ".join(worker.cmdline()):
                worker.kill()
