"""The workspaces that this process has in hand: one object for each, for as long as it is used or awake."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache

from boatyard.errors import NotFound
from boatyard.sandbox.provider import Provider
from boatyard.sandbox.providers import provider_named
from boatyard.sandbox.startup import try_sandbox
from boatyard.sessions.history import History
from boatyard.sessions.workspace import Workspace
from boatyard.settings import Settings
from boatyard.store import sessions
from boatyard.store.log import Log

logger = logging.getLogger(__name__)


class Workspaces:
    def __init__(self, log: Log, settings: Settings) -> None:
        self._log, self._settings = log, settings
        self._provider_named = cache(lambda name: provider_named(name, settings.home))
        self._provider: Provider = self._provider_named(settings.sandbox)
        self._in_hand: dict[str, Workspace] = {}
        self._trial: asyncio.Task[str] | None = None

    def try_sandbox(self) -> asyncio.Task[str]:
        """Fails, with the fix, unless sandboxes work here. Once they have, that is not tried again."""
        if not self._trial or (self._trial.done() and self._trial.exception()):
            self._trial = asyncio.create_task(try_sandbox(self._provider, "true"))
        return self._trial

    async def history(self, workspace_id: str) -> History:
        if not (record := await self._log.database.read(lambda sql: sessions.workspace(sql, workspace_id))):
            raise NotFound(f"The workspace {workspace_id} has been deleted.")
        return await History.load(record, self._log, self._settings.home)

    @asynccontextmanager
    async def using(self, workspace_id: str) -> AsyncIterator[Workspace]:
        """The workspace, which will not be put to sleep inside this block."""
        workspace = await self._get(workspace_id)
        workspace.users += 1
        try:
            yield workspace
        finally:
            workspace.users -= 1

    async def hibernate_unused(self, seconds: float) -> None:
        drowsy = await self._log.database.read(lambda sql: sessions.drowsy_workspaces(sql, time.time() - seconds))
        for outcome in await asyncio.gather(*map(self._hibernate, drowsy), return_exceptions=True):
            if outcome:
                logger.warning("A sandbox could not be put to sleep: %r", outcome)
        self._in_hand = {key: workspace for key, workspace in self._in_hand.items() if not workspace.is_at_rest}

    async def _hibernate(self, workspace_id: str) -> None:
        await (await self._get(workspace_id)).hibernate()

    async def _get(self, workspace_id: str) -> Workspace:
        if workspace_id in self._in_hand:
            return self._in_hand[workspace_id]
        history = await self.history(workspace_id)
        workspace = Workspace(history, self._provider_named(history.record.provider), self._log, self._settings.home)
        return self._in_hand.setdefault(workspace_id, workspace)
