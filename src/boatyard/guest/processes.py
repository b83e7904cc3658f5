"""Starting, reaping and ending processes.

The guest is the sandbox's init, so it reaps every child in one place, which rules out `subprocess`.
"""

import asyncio
import os
import signal
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

GRACE_SECONDS = 1.0

_exits: dict[int, asyncio.Future[int]] = {}


def spawn(argv: list[str], env: Mapping[str, str], stdio: Sequence[int]) -> tuple[int, asyncio.Future[int]]:
    """Start a program in a session of its own, with no terminal. Gives its pid and its exit code to come."""
    pid = os.posix_spawnp(
        argv[0],
        argv,
        env,
        file_actions=[(os.POSIX_SPAWN_DUP2, source, target) for target, source in enumerate(stdio)],
        setsid=True,
        setsigdef=(signal.SIGPIPE, signal.SIGXFSZ),
    )
    _exits[pid] = asyncio.get_running_loop().create_future()
    return pid, _exits[pid]


def reap() -> None:
    with suppress(ChildProcessError):
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if (waiter := _exits.pop(ended[0], None)) and not waiter.done():
                code = os.waitstatus_to_exitcode(ended[1])
                waiter.set_result(code if code >= 0 else 128 - code)


async def terminate(find: Callable[[], set[int]]) -> None:
    """Ask the processes that `find` names to end, then make them. Asking first lets git drop its locks."""
    for request in (signal.SIGTERM, signal.SIGKILL, signal.SIGKILL):
        for pid in find():
            with suppress(ProcessLookupError, PermissionError):
                os.kill(pid, request)
        deadline = asyncio.get_running_loop().time() + GRACE_SECONDS
        while find() and asyncio.get_running_loop().time() < deadline:
            await asyncio.sleep(0.01)


def family(leader: int, mark: bytes | None = None) -> set[int]:
    """The living processes in `leader`'s session or with `mark` in their environment, and all their descendants.

    The mark finds those that left with `setsid` and were orphaned.
    """
    parents, found = {}, set()
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        with suppress(OSError, ValueError), open(f"/proc/{pid}/stat", "rb") as stat:
            state, parent, _, session, *_ = stat.read().rpartition(b")")[2].split()
            if state == b"Z":
                continue
            parents[pid] = int(parent)
            if leader in (pid, int(session)) or (mark and mark in _environment(pid)):
                found.add(pid)
    while children := {pid for pid, parent in parents.items() if parent in found} - found:
        found |= children
    return found - {os.getpid()}


def _environment(pid: int) -> list[bytes]:
    with open(f"/proc/{pid}/environ", "rb") as file:
        return file.read().split(b"\0")
