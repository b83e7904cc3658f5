"""What a person can do with sessions. Every interface comes through here, and is authorised here."""

import asyncio
import re
from base64 import b64decode
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import suppress

from boatyard.accounts.users import User
from boatyard.agent.definition import DEFAULT, agent_named
from boatyard.api import NewMessage, NewSession, Session, SessionPage
from boatyard.errors import Conflict, Invalid
from boatyard.events.types import Event, Live, SessionCreated, StatusChanged, StopRequested, UserMessage
from boatyard.events.values import ACTIVE, Status
from boatyard.models.catalogue import Models
from boatyard.repos.source import find_base
from boatyard.sessions.commands import Commands, branch_name, find, new_id
from boatyard.sessions.queue import STOPS, TurnQueue
from boatyard.sessions.worker import Worker
from boatyard.sessions.workspaces import Workspaces
from boatyard.store import sessions
from boatyard.store.log import Log, Transaction
from boatyard.store.sessions import Standing, WorkspaceRecord

HEARTBEAT_SECONDS = 10


class Sessions(Commands):
    def __init__(self, log: Log, queue: TurnQueue, worker: Worker, workspaces: Workspaces, models: Models) -> None:
        super().__init__(log, queue, worker, workspaces)
        self._models = models

    async def create(self, user: User, new: NewSession) -> Session:
        if new.repo:
            user.require_admin("use the server's own files and git identity")
        agent = agent_named(new.agent or DEFAULT).name
        base = await find_base(new.repo, new.base_branch)
        model = await self._usable(user, new.model or self._models.default())
        provider = await self._workspaces.providers.working()

        session_id, title = new_id(), new.prompt.strip().splitlines()[0][:120]
        patch = new.uncommitted and await asyncio.to_thread(self._log.blobs.put, session_id, _patch(new.uncommitted))
        workspace = WorkspaceRecord(
            session_id,
            user.id,
            base.repo,
            base.branch,
            base.commit,
            branch_name(title, session_id),
            provider.name,
            patch or None,
        )

        def create(transaction: Transaction) -> Session:
            sessions.create(transaction.connection, workspace, title=title, agent=agent, model=model)
            created = SessionCreated(actor=user.id, agent=agent, model=model, repo=base.repo, base_branch=base.branch)
            transaction.append(session_id, created, UserMessage(actor=user.id, text=new.prompt))
            self._queue.add(transaction, session_id, StatusChanged(actor=user.id, status="queued"))
            return find(transaction.connection, user, session_id)

        session = await self._log.transact(create)
        self._queue.wake()
        return session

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
            if standing.status in ("idle", "archived") or (archive and standing.status == "failed"):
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
        if (session := await self._hold(user, session_id)).status != "paused":
            raise Conflict(f"Session {session_id} is {session.status}, so there is nothing to pause.")
        return session

    async def resume(self, user: User, session_id: str) -> Session:
        def resume(transaction: Transaction, standing: Standing) -> None:
            if standing.status == "idle":
                raise Conflict(f"Session {session_id} is idle, with nothing to resume; send it a message.")
            if standing.status == "waiting":
                raise Conflict(f"Session {session_id} is waiting for an answer; send it one as a message.")
            if standing.status not in ACTIVE:
                self._queue.add(transaction, session_id, StatusChanged(actor=user.id, status="queued"))

        return await self._command(user, session_id, resume)

    async def delete(self, user: User, session_id: str) -> None:
        """Remove the session, its sandbox and its checkpoints. A branch that it published stays."""
        await self._hold(user, session_id)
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

    async def blob(self, user: User, session_id: str, name: str) -> bytes:
        await self._standing(user, session_id)
        return await asyncio.to_thread(self._log.blobs.get, session_id, name)

    async def _usable(self, user: User, model: str) -> str:
        if model.startswith("script:"):
            user.require_admin("name files on the server")
        await self._models.get(model)
        return model


def _patch(encoded: str) -> bytes:
    with suppress(ValueError):
        if re.search(rb"^diff --git ", patch := b64decode(encoded, validate=True), re.MULTILINE):
            return patch
    raise Invalid("`uncommitted` must be a git patch in base64.")
