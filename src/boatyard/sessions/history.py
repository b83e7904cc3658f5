"""A workspace's work as the host knows it: commits, checkpoints and the diffs between them. It needs no sandbox."""

import asyncio
from pathlib import Path

from boatyard.events.state import WORKSPACE_EVENTS, WorkspaceState
from boatyard.guest import holdback
from boatyard.repos.mirror import Mirror
from boatyard.repos.source import Base
from boatyard.store.log import Log
from boatyard.store.sessions import WorkspaceRecord


class History:
    def __init__(self, record: WorkspaceRecord, state: WorkspaceState, log: Log, home: Path) -> None:
        self.record, self.state, self._blobs = record, state, log.blobs
        self.mirror = Mirror(home, record.id, Base(record.repo, record.base_branch, record.base_commit))
        self._start: tuple[str | None] | None = None

    @classmethod
    async def load(cls, record: WorkspaceRecord, log: Log, home: Path) -> "History":
        state = WorkspaceState()
        for event in await log.read(record.id, types=WORKSPACE_EVENTS):
            state.apply(event)
        return cls(record, state, log, home)

    async def start(self) -> str | None:
        """The commit that the agent started from. None in a repository that had none."""
        if self._start is None:
            blob = self.record.uncommitted_blob
            patch = await asyncio.to_thread(self._blobs.get, self.record.id, blob) if blob else None
            self._start = (await self.mirror.prepare(patch),)
        return self._start[0]

    async def latest(self) -> tuple[str | None, str | None]:
        """The commit of the files, and the agent's HEAD, as last saved."""
        if self.state.checkpoints:
            return self.state.checkpoints[-1].snapshot, self.state.checkpoints[-1].head
        return (start := await self.start()), start

    async def update_mirror(self) -> Mirror:
        await self.start()
        for checkpoint in self.state.checkpoints:
            await self.mirror.absorb(checkpoint.pack, self._blobs.stream(self.record.id, checkpoint.pack))
        return self.mirror

    async def diff(self, since: str | None, until: str | None, *, held_back: bool) -> bytes:
        """The work so far. Unless `held_back` is asked for, that is what the branch has or is about to get."""
        mirror, state = await self.update_mirror(), self.state
        since = since or await self.start()
        snapshot, _ = await self.latest()
        if until or held_back:
            return await mirror.diff(since, until or snapshot)
        if not state.has_uncommitted_work:
            return await mirror.diff(since, state.commit or await self.start())
        withheld = {held[0] for path in await mirror.added(since, snapshot) if (held := holdback.by_name(path))}
        withheld |= {held.path for committed in state.commits[-1:] for held in committed.held_back}
        return await mirror.diff(since, snapshot, without=sorted(withheld)[:1000])
