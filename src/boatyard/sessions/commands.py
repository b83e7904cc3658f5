"""What every use case on a session stands on: finding it for a user, and changing it in one transaction."""

import asyncio
import re
import secrets
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from sqlalchemy import Connection

from boatyard.accounts.users import User
from boatyard.api import Session
from boatyard.errors import NotFound
from boatyard.events.types import StatusChanged
from boatyard.events.values import ACTIVE
from boatyard.repos.source import BRANCH_PREFIX
from boatyard.sessions.queue import TURNS, TurnQueue
from boatyard.sessions.worker import Worker
from boatyard.sessions.workspaces import Workspaces
from boatyard.store import sessions
from boatyard.store.log import Log, Transaction
from boatyard.store.sessions import Standing

T = TypeVar("T")

ID_LETTERS = "abcdefghjkmnpqrstuvwxyz23456789"


class Commands:
    def __init__(self, log: Log, queue: TurnQueue, worker: Worker, workspaces: Workspaces) -> None:
        self._log, self._queue, self._worker, self._workspaces = log, queue, worker, workspaces

    async def get(self, user: User, session_id: str) -> Session:
        return await self._log.database.read(lambda sql: find(sql, user, session_id))

    async def _standing(self, user: User, session_id: str) -> Standing:
        return await self._log.database.read(lambda sql: _standing(sql, user, session_id))

    async def _settled(self, user: User, session_id: str) -> Session:
        """The session once it is no longer at work, or as it is after a minute."""
        with suppress(TimeoutError):
            async with asyncio.timeout(60):
                async for _ in self._log.follow(session_id, (await self._standing(user, session_id)).last_seq - 1, 1):
                    if (await self._standing(user, session_id)).status not in ACTIVE:
                        break
        return await self.get(user, session_id)

    async def _command(
        self, user: User, session_id: str, change: Callable[[Transaction, Standing], None], queue: str = TURNS
    ) -> Session:
        def command(transaction: Transaction) -> Session:
            change(transaction, _standing(transaction.connection, user, session_id))
            return find(transaction.connection, user, session_id)

        session = await self._log.transact(command)
        if session.status == "queued":
            self._queue.wake(queue)
        return session

    async def _hold(self, user: User, session_id: str) -> Session:
        """Pause the session if it is at work."""
        turns: list[str | None] = []

        def pause(transaction: Transaction, standing: Standing) -> None:
            if standing.status in ACTIVE:
                sessions.depose_driver(transaction.connection, session_id)
                transaction.append(session_id, StatusChanged(actor=user.id, status="paused"))
                turns.append(standing.turn_id)

        session = await self._command(user, session_id, pause)
        for turn_id in turns:
            self._worker.interrupt(session_id, turn_id)
        return session


def new_id() -> str:
    return "".join(secrets.choice(ID_LETTERS) for _ in range(12))


def branch_name(title: str, session_id: str) -> str:
    return f"{BRANCH_PREFIX}/{'-'.join([*re.findall('[a-z0-9]{1,16}', title.lower())[:5], session_id[:6]])}"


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
