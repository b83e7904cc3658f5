"""What a person can do with sessions. Every interface comes through here, and is authorised here."""

import asyncio
import re
import secrets
from base64 import b64decode
from collections.abc import AsyncIterator, Callable, Collection, Sequence
from typing import TypeVar

from sqlalchemy import Connection

from boatyard.accounts.users import User
from boatyard.agent.definition import DEFAULT, agent_named
from boatyard.api import NewMessage, NewSession, Session, SessionPage
from boatyard.errors import Conflict, Forbidden, Invalid, NotFound
from boatyard.events.types import Event, Live, SessionCreated, StatusChanged, StopRequested, UserMessage
from boatyard.events.values import ACTIVE, Status
from boatyard.models.catalogue import Models
from boatyard.repos.source import BRANCH_PREFIX, find_base
from boatyard.sessions.queue import STOPS, TURNS, TurnQueue
from boatyard.sessions.worker import Worker
from boatyard.sessions.workspaces import Workspaces
from boatyard.settings import Settings
from boatyard.store import sessions
from boatyard.store.log import Log, Transaction
from boatyard.store.sessions import Standing, WorkspaceRecord

T = TypeVar("T")

HEARTBEAT_SECONDS = 10
ID_LETTERS = "abcdefghjkmnpqrstuvwxyz23456789"


class Sessions:
    def __init__(
        self, log: Log, queue: TurnQueue, worker: Worker, workspaces: Workspaces, models: Models, settings: Settings
    ) -> None:
        self._log, self._queue, self._worker = log, queue, worker
        self._workspaces, self._models, self._settings = workspaces, models, settings

    async def create(self, user: User, new: NewSession) -> Session:
        if new.repo and not user.is_admin:
            raise Forbidden("Only administrators may use the server's own files and git identity.")
        agent = agent_named(new.agent or DEFAULT).name
        base = await find_base(new.repo, new.base_branch)
        model = await self._usable(user, new.model or self._models.default())
        await asyncio.shield(self._workspaces.try_sandbox())

        session_id = "".join(secrets.choice(ID_LETTERS) for _ in range(12))
        title = new.prompt.strip().splitlines()[0][:120]
        branch = f"{BRANCH_PREFIX}/{'-'.join([*re.findall('[a-z0-9]{1,16}', title.lower())[:5], session_id[:6]])}"
        patch = new.uncommitted and await asyncio.to_thread(self._log.blobs.put, session_id, _patch(new.uncommitted))
        workspace = WorkspaceRecord(
            session_id, base.repo, base.branch, base.commit, branch, self._settings.sandbox, patch or None
        )

        def create(transaction: Transaction) -> Session:
            sessions.create(transaction.connection, workspace, owner_id=user.id, title=title, agent=agent, model=model)
            created = SessionCreated(actor=user.id, agent=agent, model=model, repo=base.repo, base_branch=base.branch)
            transaction.append(session_id, created, UserMessage(actor=user.id, text=new.prompt))
            self._queue.add(transaction, session_id, StatusChanged(actor=user.id, status="queued"))
            return _find(transaction.connection, user, session_id)

        session = await self._log.transact(create)
        self._queue.wake()
        return session

    async def get(self, user: User, session_id: str) -> Session:
        return await self._log.database.read(lambda sql: _find(sql, user, session_id))

    async def page(self, user: User, statuses: Collection[Status], before: str | None, limit: int) -> SessionPage:
        if before and not re.fullmatch(r"\d+\.\d+_\w+", before):
            raise Invalid("`before` must be the `next` of an earlier page.")
        key = (float(before.split("_")[0]), before.split("_")[1]) if before else None
        owner_id = None if user.is_admin else user.id
        rows = await self._log.database.read(
            lambda sql: sessions.page(sql, owner_id=owner_id, statuses=statuses, before=key, limit=limit + 1)
        )
        following = "{!r}_{}".format(*rows[limit - 1][1]) if len(rows) > limit else None
        return SessionPage(sessions=[session for session, _ in rows[:limit]], next=following)

    async def send(self, user: User, session_id: str, message: NewMessage) -> Session:
        """A running turn cannot end without hearing the message; any other session gets a new turn."""
        model = message.model and await self._usable(user, message.model)

        def send(transaction: Transaction, standing: Standing) -> None:
            transaction.append(session_id, UserMessage(actor=user.id, text=message.text, model=model))
            if standing.status not in ACTIVE:
                self._queue.add(transaction, session_id, StatusChanged(actor=user.id, status="queued"))

        return await self._command(user, session_id, send)

    async def stop(self, user: User, session_id: str, *, archive: bool = False) -> Session:
        """End the turn and its command, and publish what there is. The session says `running` until that is done."""

        def stop(transaction: Transaction, standing: Standing) -> None:
            if standing.status in ("idle", "failed", "archived"):
                if archive and standing.status != "archived":
                    transaction.append(session_id, StatusChanged(actor=user.id, status="archived"))
                return
            transaction.append(session_id, StopRequested(actor=user.id, archive=archive))
            if standing.status != "running":
                self._queue.add(
                    transaction, session_id, StatusChanged(actor=user.id, status="queued", reason="Stopping."), STOPS
                )

        return await self._command(user, session_id, stop, STOPS)

    async def pause(self, user: User, session_id: str) -> Session:
        """Take no further step. A running command goes on, and its result is fetched on resuming."""
        return await self._pause(user, session_id, strict=True)

    async def resume(self, user: User, session_id: str) -> Session:
        def resume(transaction: Transaction, standing: Standing) -> None:
            if standing.status == "idle":
                raise Conflict(f"Session {session_id} is idle, with nothing to resume; send it a message.")
            if standing.status not in ACTIVE:
                self._queue.add(transaction, session_id, StatusChanged(actor=user.id, status="queued"))

        return await self._command(user, session_id, resume)

    async def delete(self, user: User, session_id: str) -> None:
        """Remove the session, its sandbox and its checkpoints. A branch that it published stays."""
        await self._pause(user, session_id, strict=False)
        workspace_id = (await self._standing(user, session_id)).workspace_id
        async with self._workspaces.using(workspace_id) as workspace:
            await workspace.destroy()  # first, so that a crash cannot leave a sandbox that nothing owns
            await self._log.database.write(lambda sql: sessions.remove(sql, workspace_id))
            await workspace.destroy()  # in case a message started it again meanwhile
        await asyncio.to_thread(workspace.history.mirror.delete)
        await asyncio.to_thread(self._log.blobs.delete_all, session_id)
        self._log.feed.publish(session_id, Live(type="alert", text=f"Session {session_id} has been deleted."))

    async def events(self, user: User, session_id: str, after: int, limit: int, types: Collection[str]) -> list[Event]:
        await self._standing(user, session_id)
        return await self._log.read(session_id, after, limit, types)

    async def follow(self, user: User, session_id: str, after: int) -> AsyncIterator[Sequence[Event | Live]]:
        """Batches of events and live items, for as long as the user may see the session."""
        async for batch in self._log.follow(session_id, after, HEARTBEAT_SECONDS):
            if not batch:
                await self._standing(user, session_id)
            yield batch

    async def diff(
        self, user: User, session_id: str, since: str | None, until: str | None, *, held_back: bool
    ) -> bytes:
        history = await self._workspaces.history((await self._standing(user, session_id)).workspace_id)
        if unknown := {since, until} - {None, *(committed.commit for committed in history.state.commits)}:
            raise Invalid(f"{unknown.pop()} is not one of the commits that session {session_id} recorded.")
        return await history.diff(since, until, held_back=held_back)

    async def blob(self, user: User, session_id: str, name: str) -> bytes:
        await self._standing(user, session_id)
        return await asyncio.to_thread(self._log.blobs.get, session_id, name)

    async def _pause(self, user: User, session_id: str, *, strict: bool) -> Session:
        turns: list[str | None] = []

        def pause(transaction: Transaction, standing: Standing) -> None:
            if standing.status in ACTIVE:
                sessions.depose_driver(transaction.connection, session_id)
                transaction.append(session_id, StatusChanged(actor=user.id, status="paused"))
                turns.append(standing.turn_id)
            elif strict and standing.status != "paused":
                raise Conflict(f"Session {session_id} is {standing.status}, so there is nothing to pause.")

        session = await self._command(user, session_id, pause)
        for turn_id in turns:
            self._worker.interrupt(session_id, turn_id)
        return session

    async def _command(
        self, user: User, session_id: str, change: Callable[[Transaction, Standing], None], queue: str = TURNS
    ) -> Session:
        def command(transaction: Transaction) -> Session:
            change(transaction, _standing(transaction.connection, user, session_id))
            return _find(transaction.connection, user, session_id)

        session = await self._log.transact(command)
        if session.status == "queued":
            self._queue.wake(queue)
        return session

    async def _standing(self, user: User, session_id: str) -> Standing:
        return await self._log.database.read(lambda sql: _standing(sql, user, session_id))

    async def _usable(self, user: User, model: str) -> str:
        if model.startswith("script:") and not user.is_admin:
            raise Forbidden("Only administrators may name files on the server.")
        await self._models.get(model)
        return model


def _standing(sql: Connection, user: User, session_id: str) -> Standing:
    standing = sessions.standing(sql, session_id)
    return _visible(standing if standing and user.may_use(standing.owner_id) else None, session_id)


def _find(sql: Connection, user: User, session_id: str) -> Session:
    session = sessions.find(sql, session_id)
    return _visible(session if session and user.may_use(session.owner) else None, session_id)


def _visible(found: T | None, session_id: str) -> T:
    """Another person's session looks just like one that does not exist."""
    if found is None:
        raise NotFound(f"There is no session {session_id}; `boatyard list` shows the ones there are.")
    return found


def _patch(encoded: str) -> bytes:
    try:
        return b64decode(encoded, validate=True)
    except ValueError:
        raise Invalid("`uncommitted` must be a git patch in base64.") from None
