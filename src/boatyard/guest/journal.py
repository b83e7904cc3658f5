"""Why a command starts once: each action is remembered by id, and asking again gives the same run.

The journal is in memory. If the guest dies, its commands die with it, and the worker's log tells the model so.
"""

from collections import deque
from collections.abc import Callable
from threading import Event, Lock

from .link import Stream
from .processes import in_background
from .protocol import Message

KEPT_PER_SESSION = 48
"""Enough for a worker that comes back to find every check of a turn."""
LIVE_SECONDS = 0.05
LIVE_BYTES = 8 << 10


class Entry:
    def __init__(self, work: Callable[["Entry"], Message]) -> None:
        self._live, self._showing = b"", Lock()
        self.done = Event()
        self.halted = Event()
        in_background(self._run, work)  # apart from its follower, whom a frozen worker can hold up

    def show(self, output: bytes) -> None:
        """Offer output to viewers. They get only the latest of a flood, and never slow the command."""
        with self._showing:
            self._live = (self._live + output[-LIVE_BYTES:])[-LIVE_BYTES:]

    def follow(self, stream: Stream) -> Message:
        while not self.done.wait(LIVE_SECONDS):
            if stream.abandoned:
                return {}
            stream.send(self.unshown())
        return self._result

    def unshown(self) -> bytes:
        with self._showing:
            live, self._live = self._live, b""
        return live

    def _run(self, work: Callable[["Entry"], Message]) -> None:
        self._result = work(self)
        self.done.set()


class Journal:
    def __init__(self) -> None:
        self._lock = Lock()
        self._epochs: dict[str, int] = {}
        self._seen: set[tuple[str, str]] = set()
        self._recent: dict[str, deque[tuple[str, Entry]]] = {}

    def admit(self, session: str, epoch: int) -> bool:
        """Whether this is the session's newest driver so far."""
        with self._lock:
            self._epochs[session] = max(epoch, self._epochs.get(session, 0))
            return self._epochs[session] == epoch

    def once(self, session: str, action: str, work: Callable[[Entry], Message]) -> Entry:
        with self._lock:
            if entry := self._find(session, action):
                return entry
            if (session, action) in self._seen:
                raise ValueError("This action is over, and its result is no longer kept.")
            self._seen.add((session, action))
            entry = Entry(work)
            self._recent.setdefault(session, deque(maxlen=KEPT_PER_SESSION)).append((action, entry))
            return entry

    def halt(self, session: str, action: str) -> Entry | None:
        """End the action if it is running, and see that it never starts if it is not."""
        with self._lock:
            self._seen.add((session, action))
            if entry := self._find(session, action):
                entry.halted.set()
            return entry

    def standing(self) -> Message:
        """Whether an action is running, and each session's last, whose result may not have been stored."""
        with self._lock:
            latest = [(session, *recent[-1]) for session, recent in self._recent.items()]
        owed = [(session, action) for session, action, _ in latest]
        return {"busy": not all(entry.done.is_set() for *_, entry in latest), "owed": owed}

    def _find(self, session: str, action: str) -> Entry | None:
        return next((entry for name, entry in self._recent.get(session, ()) if name == action), None)
