"""One driver's hold on one session: the state, and the means to add to it."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Protocol

from boatyard.agent.context import Context
from boatyard.agent.definition import Agent
from boatyard.events.state import SessionState
from boatyard.events.types import Event, Live, StopRequested
from boatyard.events.workspace import WorkspaceState
from boatyard.models.catalogue import Models
from boatyard.repos.recipe import Recipe
from boatyard.sandbox.guest import Driver, Guest
from boatyard.settings import Settings
from boatyard.store import sessions
from boatyard.store.log import Log, Transaction
from boatyard.store.sessions import WorkspaceRecord


class Workspace(Protocol):
    """The sandbox, checkpoints and branch that a session works in."""

    record: WorkspaceRecord
    state: WorkspaceState

    async def recipe(self) -> Recipe: ...

    async def guest(self) -> Guest:
        """The sandbox's guest, after starting, waking or rebuilding the sandbox if need be."""

    def begin_checkpoint(self, driver: Driver, cause: int | None) -> None:
        """Start saving what has changed, if anything has."""

    async def checkpoint(self, driver: Driver, cause: int | None, *, rescan: bool = False) -> None:
        """Return once all changes are saved outside the sandbox."""

    async def commit(self, driver: Driver, cause: int, message: str) -> str | None:
        """Commit the work. If the repository refuses, say why."""

    async def publish(self, driver: Driver) -> None:
        """Bring the session's branch up to the last commit."""


@dataclass
class Turn:
    driver: Driver
    state: SessionState
    """Always current: whoever runs the turn passes each new event to `hear`."""
    agent: Agent
    workspace: Workspace
    models: Models
    log: Log
    settings: Settings
    context: Context = field(init=False)
    _stoppable: asyncio.Timeout | None = None

    def __post_init__(self) -> None:
        self.context = Context(self.agent.preamble, self.driver.session, self.log.blobs)

    def hear(self, item: Event | Live) -> None:
        if not isinstance(item, Live) and item.seq > self.state.seq:
            self.state.apply(item)
        if isinstance(item, StopRequested) and self._stoppable:
            self._stoppable.reschedule(0)
            self._stoppable = None

    def show(self, item: Live) -> None:
        self.log.feed.publish(self.driver.session, item)

    async def record(self, *events: Event) -> None:
        await self.log.append(self.driver.session, *events, epoch=self.driver.epoch)

    async def record_unless_overtaken(self, event: Event) -> None:
        """Record `event` only if the log holds nothing that we have not heard, such as a message just sent."""
        heard = self.state.seq

        def append(transaction: Transaction) -> None:
            standing = sessions.standing(transaction.connection, self.driver.session)
            if not standing or standing.last_seq == heard or standing.epoch != self.driver.epoch:
                transaction.append(self.driver.session, event, epoch=self.driver.epoch)

        await self.log.transact(append)

    @asynccontextmanager
    async def stoppable(self) -> AsyncIterator[None]:
        """A block that is left early if a person asks to stop."""
        scope = self._stoppable = asyncio.timeout(None)
        try:
            async with scope:
                yield
        except TimeoutError:
            if not scope.expired():
                raise
            await self.log.database.settle()  # the block may have been about to record something
        finally:
            self._stoppable = None
