"""What every use case on a session stands on: finding it for a user, and changing it in one transaction."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from sqlalchemy import Connection

from boatyard.accounts.users import User
from boatyard.api import Session
from boatyard.errors import Conflict, Invalid, NotFound
from boatyard.events.types import StatusChanged
from boatyard.events.values import ACTIVE
from boatyard.models.catalogue import Models
from boatyard.sessions.family import Family
from boatyard.sessions.queue import TurnQueue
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


def require_event(standing: Standing, seq: int) -> None:
    if seq > standing.last_seq:
        raise Invalid(f"Session {standing.id} has no event {seq}; its last is {standing.last_seq}.")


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
