"""Starting, reaping and ending processes.

The guest is the sandbox's init, so it reaps every child in one place, which rules out `subprocess`.
"""

import os
import signal
import time
from _queue import SimpleQueue
from _thread import start_new_thread
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from threading import Event, Lock

GRACE_SECONDS = 1.0
IDLE_THREADS = 4

Inbox = SimpleQueue[tuple[Callable[..., object], tuple[object, ...]]]
_idle: list[Inbox] = []
_children: dict[int, "Process"] = {}
_spawning = Lock()


def in_background(work: Callable[..., object], *arguments: object) -> None:
    """On a thread that is idle, or else a new one. Unlike `Thread.start`, this does not wait for it to be scheduled."""
    try:
        inbox = _idle.pop()
    except IndexError:
        start_new_thread(_work, (inbox := SimpleQueue(),))
    inbox.put((work, arguments))


def _work(inbox: Inbox) -> None:
    while True:
        work, arguments = inbox.get()
        work(*arguments)
        del work, arguments
        if len(_idle) >= IDLE_THREADS:
            return
        _idle.append(inbox)


class Process:
    """A program in a session of its own, with no terminal."""

    def __init__(self, argv: list[str], env: Mapping[str, str], stdio: Sequence[int]) -> None:
        self.exited = Event()
        self.exit_code: int | None = None
        with _spawning:
            self.pid = os.posix_spawnp(
                argv[0],
                argv,
                env,
                file_actions=[(os.POSIX_SPAWN_DUP2, source, target) for target, source in enumerate(stdio)],
                setsid=True,
                setsigdef=(signal.SIGPIPE, signal.SIGXFSZ),
                setsigmask=(),
            )
            _children[self.pid] = self


def reap() -> None:
    with _spawning, suppress(ChildProcessError):
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if process := _children.pop(ended[0], None):
                code = os.waitstatus_to_exitcode(ended[1])
                process.exit_code = code if code >= 0 else 128 - code
                process.exited.set()


def terminate(find: Callable[[], set[int]]) -> None:
    """Ask the processes that `find` names to end, then make them. Asking first lets git drop its locks."""
    start = time.monotonic()
    _signal(find(), signal.SIGTERM)
    while (left := find()) and (waited := time.monotonic() - start) < 10 * GRACE_SECONDS:
        if waited > GRACE_SECONDS:
            _signal(left, signal.SIGKILL)
        time.sleep(0.01)


def _signal(pids: set[int], number: int) -> None:
    for pid in pids:
        for target in (-pid, pid):  # a whole group at once is the only way to outrun a fork bomb
            with suppress(ProcessLookupError, PermissionError):
                os.kill(target, number)


def family(leader: int, mark: bytes | None = None) -> set[int]:
    """The living processes in `leader`'s session or with `mark` in their environment, and all their descendants.

    The mark finds those that left with `setsid` and were orphaned.
    """
    parents, found, groups = {}, set(), set()
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        with suppress(OSError, ValueError), open(f"/proc/{pid}/stat", "rb") as stat:
            state, parent, group, session, *_ = stat.read().rpartition(b")")[2].split()
            if state == b"Z":
                continue
            parents[pid] = int(parent)
            if leader in (pid, int(session)) or (mark and mark in _environment(pid)):
                found.add(pid)
                groups.add(int(group))
    while children := {pid for pid, parent in parents.items() if parent in found} - found:
        found |= children
    return (found | groups) - {0, 1, os.getpid(), os.getpgrp()}


def _environment(pid: int) -> list[bytes]:
    with open(f"/proc/{pid}/environ", "rb") as file:
        return file.read().split(b"\0")
