"""Why a command starts once: each action is remembered by id, and asking again gives the same run.

The journal is in memory. If the guest dies, its commands die with it, and the worker's log tells the model so.
"""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable

from .link import Message, Stream

KEPT_PER_SESSION = 8
LIVE_SECONDS = 0.05
LIVE_BYTES = 8 << 10


class Entry:
    def __init__(self, work: Callable[["Entry"], Awaitable[Message]]) -> None:
        self._live = bytearray()
        self.delivered = False
        self.halted: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self.task = asyncio.ensure_future(work(self))

    def show(self, output: bytes) -> None:
        """Offer output to viewers. They get only the latest of a flood, and never slow the command."""
        self._live += output[-LIVE_BYTES:]
        del self._live[:-LIVE_BYTES]

    async def follow(self, stream: Stream) -> Message:
        while not (await asyncio.wait([self.task], timeout=LIVE_SECONDS))[0]:
            live, self._live = bytes(self._live), bytearray()
            await stream.send(live)
        self.delivered = True
        return self.task.result()


class Journal:
    def __init__(self) -> None:
        self._epochs: dict[str, int] = {}
        self._seen: set[tuple[str, str]] = set()
        self._recent: dict[str, deque[tuple[str, Entry]]] = {}

    def admit(self, session: str, epoch: int) -> bool:
        """Whether this is the session's newest driver so far."""
        self._epochs[session] = max(epoch, self._epochs.get(session, 0))
        return self._epochs[session] == epoch

    def once(self, session: str, action: str, work: Callable[[Entry], Awaitable[Message]]) -> Entry:
        if entry := self._find(session, action):
            return entry
        if (session, action) in self._seen:
            raise ValueError("This action is over, and its result is no longer kept.")
        self._seen.add((session, action))
        entry = Entry(work)
        self._recent.setdefault(session, deque(maxlen=KEPT_PER_SESSION)).append((action, entry))
        return entry

    async def halt(self, session: str, action: str) -> Message:
        """End the action if it is running, and see that it never starts if it is not."""
        self._seen.add((session, action))
        if not (entry := self._find(session, action)):
            return {"kind": "unstarted"}
        if not entry.halted.done():
            entry.halted.set_result(None)
        await asyncio.wait([entry.task])
        entry.delivered = True
        return entry.task.result()

    def owes_a_result(self) -> bool:
        return any(not recent[-1][1].delivered for recent in self._recent.values())

    def _find(self, session: str, action: str) -> Entry | None:
        return next((entry for name, entry in self._recent.get(session, ()) if name == action), None)
