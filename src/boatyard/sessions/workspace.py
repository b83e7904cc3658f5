"""A workspace's sandbox through its life: started, saved, put to sleep, woken, lost and rebuilt."""

import asyncio
import logging
import tempfile
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TypeVar

from boatyard.errors import Unavailable
from boatyard.events.types import Checkpoint, Committed, Event, Notice, Published, SandboxChanged
from boatyard.guest.link import LinkClosed
from boatyard.sandbox.guest import Driver, Guest
from boatyard.sandbox.provider import Provider
from boatyard.sandbox.startup import await_guest, reach
from boatyard.sessions.history import History
from boatyard.store.log import Log

logger = logging.getLogger(__name__)
T = TypeVar("T")

RESTARTED = "Background jobs have ended, and the shell is back in /workspace with a fresh environment."
REBUILT = (
    "The sandbox was lost, and has been rebuilt from the last checkpoint. Changes since then are gone, and so are "
    "ignored files and everything outside /workspace."
)


class Workspace:
    def __init__(self, history: History, provider: Provider, log: Log, home: Path) -> None:
        self.history, self.state = history, history.state
        self._id, self._provider, self._log, self._home = history.record.id, provider, log, home
        self._guest: Guest | None = None
        self._lock = asyncio.Lock()
        self._tasks: set[asyncio.Task[object]] = set()
        self.users = 0

    @property
    def is_at_rest(self) -> bool:
        return not (self.users or self._tasks or self._guest)

    async def guest(self) -> Guest:
        if self._guest and self._guest.is_connected and not self._lock.locked():
            return self._guest
        return await self._in_turn(self._connect)

    async def wake(self) -> None:
        """Start getting the sandbox ready, without waiting for it.

        If it died while unused, that is recorded first, so that no doubt falls on the actions to come.
        """
        if self.state.sandbox == "ready":
            await self._in_turn(self._reconnect)
        self._begin(self._connect)

    def begin_checkpoint(self, driver: Driver, cause: int) -> None:
        if self._guest and self._guest.changed:
            self._begin(lambda: self._capture_if_changed(driver, cause))

    async def checkpoint(self, driver: Driver, cause: int, *, rescan: bool = False) -> None:
        if rescan and self.state.has_files:
            await self._in_turn(
                lambda: self._with_guest(lambda guest: self._capture(guest, driver, cause, rescan=True))
            )
        elif not rescan and (self._tasks or (self._guest and self._guest.changed)):
            await self._in_turn(lambda: self._capture_if_changed(driver, cause))

    async def commit(self, driver: Driver, cause: int, message: str) -> str | None:
        history = self.history
        start = await history.start()
        allowed = (await history.mirror.config()).always_publish

        async def commit_and_save(guest: Guest) -> str | None:
            parent = self.state.commit or start
            outcome = await guest.commit(
                driver, branch=history.record.branch, parent=parent, message=message, allowed=allowed
            )
            await self._capture(guest, driver, cause, rescan=False)
            if not outcome.refusal:
                _, head = await history.latest()
                files = await (await history.update_mirror()).changes(start, head)
                commit = None if head == start else head
                await self._record(Committed(commit=commit, files=files, held_back=outcome.held_back), by=driver)
            return outcome.refusal

        return await self._in_turn(lambda: self._with_guest(commit_and_save))

    async def publish(self, driver: Driver) -> None:
        record, commit = self.history.record, self.state.commit

        async def push(commit: str) -> None:
            await (await self.history.update_mirror()).push(commit, record.branch)
            events: list[Event] = [Published(branch=record.branch, commit=commit)]
            if not record.base_commit and not self.state.published:
                text = "The repository was empty, so this branch has no base to be compared or merged with."
                events.append(Notice(topic="no_base", text=text))
            await self._record(*events, by=driver)

        if record.repo and commit and commit != (self.state.published and self.state.published.commit):
            await self._in_turn(lambda: push(commit))

    async def hibernate(self) -> None:
        """Save the files and end every process, unless the sandbox is in use or a command's result is still due."""

        async def sleep() -> None:
            if self.users or self.state.sandbox not in ("starting", "ready"):
                return
            if not (guest := await self._reconnect()):
                return
            if (hello := await guest.hello()).busy:
                return
            await self._capture(guest, None, None, rescan=True)
            ended = f" These were running: {'; '.join(hello.jobs)}" if hello.jobs else ""
            notice = Notice(topic="sandbox", audience="model", text=f"The sandbox slept. {RESTARTED}{ended}")
            await self._disconnect(self._provider.suspend)
            await self._record(SandboxChanged(status="hibernated"), notice)

        await self._in_turn(sleep)

    async def destroy(self) -> None:
        if self._guest:
            self._guest.link.close()
        for task in self._tasks:
            task.cancel()
        await self._in_turn(lambda: self._disconnect(self._provider.destroy))

    def _begin(self, work: Callable[[], Awaitable[T]]) -> asyncio.Task[T]:
        """Do `work` after whatever is under way, and see it through even if whoever asked is stopped."""

        async def locked() -> T:
            async with self._lock:
                return await work()

        def forget(task: asyncio.Task[T]) -> None:
            self._tasks.discard(task)
            if not task.cancelled() and (error := task.exception()):  # whoever needs this done will meet it again
                logger.info("Workspace %s: %r", self._id, error)

        task = asyncio.create_task(locked())
        self._tasks.add(task)
        task.add_done_callback(forget)
        return task

    async def _in_turn(self, work: Callable[[], Awaitable[T]]) -> T:
        return await asyncio.shield(self._begin(work))

    async def _with_guest(self, work: Callable[[Guest], Awaitable[T]]) -> T:
        """For work that is safe to repeat, should the sandbox die under it."""
        try:
            return await work(await self._connect())
        except LinkClosed:
            try:
                return await work(await self._connect())
            except LinkClosed as error:
                raise Unavailable(f"The link to the sandbox keeps breaking ({error}).") from None

    async def _reconnect(self) -> Guest | None:
        """The guest that the log says is running. If it is not, the log is put right."""
        if not (self._guest and self._guest.is_connected):
            self._guest = await reach(self._provider, self._id) if self.state.sandbox == "ready" else None
        if not self._guest and self.state.sandbox in ("starting", "ready"):
            await self._provider.suspend(self._id)
            notice = Notice(topic="sandbox", audience="model", text=f"The sandbox stopped unexpectedly. {RESTARTED}")
            await self._record(SandboxChanged(status="lost"), *([notice] if self.state.sandbox == "ready" else []))
        return self._guest

    async def _connect(self) -> Guest:
        if guest := await self._reconnect():
            return guest
        await self._record(SandboxChanged(status="starting"))
        try:
            self._guest = await self._start()
        except Exception as error:
            await self._provider.suspend(self._id)
            await self._record(SandboxChanged(status="lost" if self.state.has_files else "none"))
            if isinstance(error, LinkClosed):
                raise Unavailable(f"The sandbox died while starting ({error}).") from None
            raise
        await self._record(SandboxChanged(status="ready"))
        return self._guest

    async def _start(self) -> Guest:
        if self.state.has_files:
            if await self._provider.start(self._id):
                return await await_guest(self._provider, self._id)
            notice = Notice(topic="sandbox", audience="model", text=REBUILT)
            await self._record(SandboxChanged(status="none"), notice, SandboxChanged(status="starting"))
        await self._provider.destroy(self._id)  # a checkout that was cut short is of no use
        await self._provider.start(self._id)
        history, record = self.history, self.history.record
        start, mirror = await history.start(), history.mirror  # fetched while the guest boots
        guest = await await_guest(self._provider, self._id)
        saved = (self._log.blobs.stream(self._id, checkpoint.pack) for checkpoint in self.state.checkpoints)
        for pack in (mirror.pack(start), *saved):
            await guest.receive(pack, mirror.object_format, mirror.shallow)
        refs = (
            {f"refs/heads/{record.base_branch}": record.base_commit}
            if record.base_branch and record.base_commit
            else {}
        )
        await guest.restore(*await history.latest(), record.branch, refs)
        return guest

    async def _disconnect(self, end: Callable[[str], Awaitable[None]]) -> None:
        if self._guest:
            self._guest.link.close()
        self._guest = None
        await end(self._id)

    async def _capture_if_changed(self, driver: Driver, cause: int) -> None:
        if self._guest and self._guest.changed:
            await self._with_guest(lambda guest: self._capture(guest, driver, cause, rescan=False))

    async def _capture(self, guest: Guest, driver: Driver | None, cause: int | None, *, rescan: bool) -> None:
        with tempfile.TemporaryFile(dir=self._home) as pack:
            captured = await guest.capture(*await self.history.latest(), pack, rescan=rescan)
            if captured.snapshot:
                pack.seek(0)
                blob = await asyncio.to_thread(self._log.blobs.put, self._id, pack)
                await self._record(
                    Checkpoint(cause=cause, snapshot=captured.snapshot, head=captured.head, pack=blob), by=driver
                )
        guest.changed = False

    async def _record(self, *events: Event, by: Driver | None = None) -> None:
        for event in await self._log.append(self._id, *events, epoch=by.epoch if by else None):
            self.state.apply(event)
