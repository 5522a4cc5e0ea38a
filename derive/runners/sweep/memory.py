"""How much memory there is, so that a size which cannot fit is refused before it starts."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

import psutil

from derive.errors import BeyondLimit

CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def available_memory() -> int:
    """Bytes that this process may still take, within its container's and its own limits."""
    limits = [psutil.virtual_memory().available]
    process = psutil.Process()
    for path in CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # No such file, or the word "max".
            limits.append(int(Path(path).read_text()) - process.memory_info().rss)
    if hasattr(psutil, "RLIMIT_AS"):
        address_space = process.rlimit(psutil.RLIMIT_AS)[0]
        if address_space != psutil.RLIM_INFINITY:
            limits.append(address_space - process.memory_info().vms)
    return max(min(limits), 0)


def require_memory(needed: int, available: int, where: str = "on this machine") -> None:
    """Refuse a run that needs more than is available."""
    if needed > available:
        raise BeyondLimit(
            f"one run needs {gigabytes(needed)} of memory, and {gigabytes(available)} is "
            f"available {where}. Lower d or alpha: the data takes 8 * alpha * d**2 bytes."
        )


def gigabytes(size: int) -> str:
    """A number of bytes, for a message."""
    return f"{size / 10**9:,.{0 if size > 10**11 else 2}f} GB"
