"""Limits on each command, so that a runaway one fails alone and the guest lives to say why."""

import os
import re
import resource
from contextlib import suppress

from .protocol import Message

RLIMITS = {"processes": resource.RLIMIT_NPROC, "file_bytes": resource.RLIMIT_FSIZE, "data_bytes": resource.RLIMIT_DATA}
SIGNS = {
    "processes": r"fork: (retry: )?Resource temporarily|Cannot fork|can't start new thread|spawn \S+ EAGAIN",
    "disk": r"File size limit exceeded|File too large",
    "memory": r"MemoryError|Cannot allocate memory|out of memory|bad_alloc|memory exhausted",
}


def impose(pid: int, limits: Message) -> None:
    for name, kind in RLIMITS.items():
        if value := limits.get(name):
            with suppress(OSError, ValueError):  # it has a lower limit already
                resource.prlimit(pid, kind, (value, value))
    with suppress(OSError):
        if niceness := limits.get("niceness"):
            os.setpriority(os.PRIO_PROCESS, pid, niceness)
        with open(f"/proc/{pid}/oom_score_adj", "w") as score:  # short of memory, the kernel picks it and not us
            score.write("1000")


def reached(exit_code: int | None, stderr: str) -> str | None:
    """Which limit a command seems to have run into."""
    if exit_code == 137 or re.search(r"\d+ Killed  ", stderr):
        return "memory" if _new_oom_kills() else None
    return next((name for name, sign in SIGNS.items() if exit_code != 0 and re.search(sign, stderr)), None)


def _count_oom_kills() -> int:
    with suppress(OSError, IndexError), open("/proc/vmstat") as counters:
        return int(counters.read().split("oom_kill ")[1].split()[0])
    return 0


_oom_kills = _count_oom_kills()


def _new_oom_kills() -> bool:
    global _oom_kills
    before, _oom_kills = _oom_kills, _count_oom_kills()
    return _oom_kills > before
