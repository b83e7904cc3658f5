"""What every use case on a session stands on: finding it for a user, and changing it in one transaction."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

from sqlalchemy import Connection

from boatyard.accounts.users import User
from boatyard.api import Session
from boatyard.errors import Conflict, NotFound
from boatyard.events.types import Event, StatusChanged
from boatyard.events.values import ACTIVE, FINISHED
from boatyard.models.catalogue import Models
from boatyard.sessions.family import Family
from boatyard.sessions.queue import STOPS, TurnQueue
from boatyard.sessions.worker import Worker
from boatyard.sessions.workspaces import Workspaces
from boatyard.settings import Settings
from boatyard.store import sessions
from boatyard.store.log import Log, Transaction
from boatyard.store.sessions import Standing

T = TypeVar("T")


@dataclass
class Commands:
    _log: Log
    _queue: TurnQueue
    _worker: Worker
    _workspaces: Workspaces
    _family: Family
    _models: Models
    _settings: Settings

    async def get(self, user: User, session_id: str) -> Session:
        return await self._log.database.read(lambda sql: find(sql, user, session_id))

    async def _standing(self, user: User, session_id: str) -> Standing:
        return await self._log.database.read(lambda sql: _standing(sql, user, session_id))

    async def _root(self, user: User, session_id: str, verb: str) -> Standing:
        if (standing := await self._standing(user, session_id)).parent_id:
            raise Conflict(f"Session {session_id} is part of {standing.root_id}; {verb} that one.")
        return standing

    async def _settled(self, user: User, session_id: str) -> Session:
        """The session once it is no longer at work, or as it is after a minute."""
        with suppress(TimeoutError):
            async with asyncio.timeout(60):
                async for _ in self._log.follow(session_id, (await self._standing(user, session_id)).last_seq - 1, 1):
                    if (await self._standing(user, session_id)).status not in ACTIVE:
                        break
        return await self.get(user, session_id)

    async def _command(self, user: User, session_id: str, change: Callable[[Transaction, Standing], None]) -> Session:
        def command(transaction: Transaction) -> Session:
            change(transaction, _standing(transaction.connection, user, session_id))
            return find(transaction.connection, user, session_id)

        return await self._log.transact(command)

    async def _hold(self, user: User, session_id: str) -> Session:
        """Pause the session and its children, where they are at work."""
        held: list[Standing] = []

        def pause(transaction: Transaction, standing: Standing) -> None:
            for each in (standing, *sessions.descendants(transaction.connection, session_id)):
                if each.status in ACTIVE:
                    sessions.depose_driver(transaction.connection, each.id)
                    transaction.append(each.id, StatusChanged(actor=user.id, status="paused"))
                    held.append(each)

        session = await self._command(user, session_id, pause)
        for each in held:
            self._worker.interrupt(each.id, each.turn_id)
        return session

    async def _replace_files(
        self, user: User, standing: Standing, events: Callable[[Transaction], list[Event]]
    ) -> Session:
        """End all work, append `events`, and have a turn with no model call commit and publish the outcome."""
        await self._hold(user, standing.id)
        deposed: list[Standing] = []

        def change(transaction: Transaction) -> list[Event]:
            sql = transaction.connection
            deposed.extend([_standing(sql, user, standing.id), *sessions.descendants(sql, standing.id)])
            for each in deposed:
                sessions.depose_driver(sql, each.id)
                if each.parent_id and each.status not in FINISHED:
                    transaction.append(
                        each.id, StatusChanged(actor=user.id, status="failed", reason="Its parent no longer needs it.")
                    )
            appended = events(transaction)
            self._queue.add(transaction, standing.id, StatusChanged(actor=user.id, status="queued"), STOPS)
            return appended

        async with self._workspaces.using(standing.workspace_id) as workspace:
            await workspace.while_asleep(change)
            for each in deposed:
                self._worker.interrupt(each.id, each.turn_id)
        return await self._settled(user, standing.id)


def find(sql: Connection, user: User, session_id: str) -> Session:
    session = sessions.find(sql, session_id)
    return _visible(session if session and user.may_use(session.owner) else None, session_id)


def _standing(sql: Connection, user: User, session_id: str) -> Standing:
    standing = sessions.standing(sql, session_id)
    return _visible(standing if standing and user.may_use(standing.owner_id) else None, session_id)


def _visible(found: T | None, session_id: str) -> T:
    """Another person's session looks just like one that does not exist."""
    if found is None:
        raise NotFound(f"There is no session {session_id}; `boatyard list` shows the ones there are.")
    return found
