"""What a person can do with sessions. Every interface comes through here, and is authorised here."""

import asyncio
import re
from collections.abc import AsyncIterator, Collection, Sequence

from sqlalchemy import Connection

from boatyard.accounts.users import User
from boatyard.api import NewMessage, Session, SessionPage, Spending
from boatyard.errors import Conflict, Invalid
from boatyard.events.types import BudgetChanged, Event, Live, StatusChanged, StopRequested, UserMessage
from boatyard.events.values import ACTIVE, FINISHED, Status
from boatyard.sessions.queue import STOPS
from boatyard.sessions.starting import Starting
from boatyard.store import sessions, spending
from boatyard.store.log import Transaction
from boatyard.store.sessions import Standing

HEARTBEAT_SECONDS = 10


class Sessions(Starting):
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

    async def children(self, user: User, session_id: str) -> list[Session]:
        await self._standing(user, session_id)
        return await self._log.database.read(lambda sql: sessions.children(sql, session_id))

    async def send(self, user: User, session_id: str, message: NewMessage) -> Session:
        """A running turn cannot end without hearing the message; any other session gets a new turn."""
        model, addressed = (
            message.model and await self._usable(user, message.model),
            await self._standing(user, session_id),
        )
        asker = await self._log.database.read(lambda sql: _asker(sql, addressed))
        said = UserMessage(
            actor=user.id, text=message.text, model=model, attachments=await self._attach(asker, message.attachments)
        )

        def send(transaction: Transaction, standing: Standing) -> None:
            if standing.parent_id and standing.status in FINISHED:
                raise Conflict(f"Session {asker} has finished its part; write to {standing.root_id} instead.")
            transaction.append(asker, said)
            self._go_on(transaction, user, standing)

        session = await self._command(user, asker, send)
        return session if asker == session_id else await self.get(user, session_id)

    async def stop(self, user: User, session_id: str, *, archive: bool = False) -> Session:
        """End the turn and its command, and publish what there is. The session says `running` until that is done."""

        def stop(transaction: Transaction, standing: Standing) -> None:
            family = [standing, *sessions.descendants(transaction.connection, session_id)]
            due = [each for each in family if each.status not in FINISHED]
            if standing.status == "failed" and not (archive or standing.parent_id):
                due.insert(0, standing)
            elif archive and standing.status in ("idle", "failed"):
                transaction.append(session_id, StatusChanged(actor=user.id, status="archived"))
            for each in due:
                transaction.append(each.id, StopRequested(actor=user.id, archive=archive and each is standing))
                if each.status != "running":
                    self._queue.add(
                        transaction, each.id, StatusChanged(actor=user.id, status="queued", reason="Stopping."), STOPS
                    )
                elif each.awaits_children:
                    self._queue.add(transaction, each.id, None, STOPS)

        return await self._command(user, session_id, stop)

    async def pause(self, user: User, session_id: str) -> Session:
        """Take no further step. A running command goes on, and its result is fetched on resuming."""
        if (session := await self._hold(user, session_id)).status != "paused":
            raise Conflict(f"Session {session_id} is {session.status}, so there is nothing to pause.")
        return session

    async def resume(self, user: User, session_id: str) -> Session:
        def resume(transaction: Transaction, standing: Standing) -> None:
            if standing.status == "idle" or (standing.parent_id and standing.status in FINISHED):
                raise Conflict(f"Session {session_id} is {standing.status}, with nothing to resume; send a message.")
            if standing.status == "waiting":
                raise Conflict(f"Session {session_id} is waiting for an answer; send it one as a message.")
            self._go_on(transaction, user, standing)

        return await self._command(user, session_id, resume)

    async def set_budget(self, user: User, session_id: str, usd: float) -> Session:
        """A session that its budget has paused goes on."""
        await self._root(user, session_id, "set the budget of")

        def set_budget(transaction: Transaction, standing: Standing) -> None:
            sessions.change(transaction.connection, session_id, budget_usd=usd or None)
            transaction.append(session_id, BudgetChanged(actor=user.id, usd=usd))
            for each in (standing, *sessions.descendants(transaction.connection, session_id)):
                if each.limit_reached == "budget":
                    self._queue_again(transaction, user, each)

        session = await self._command(user, session_id, set_budget)
        self._worker.reread_budget(session_id)
        return session

    async def spending(self, user: User, month: str, by: spending.Grouping) -> list[Spending]:
        return await self._log.database.read(
            lambda sql: spending.report(sql, month, by, None if user.is_admin else user.id)
        )

    async def delete(self, user: User, session_id: str) -> None:
        """Remove the session with its children, sandboxes and checkpoints. A branch that it published stays."""
        await self._root(user, session_id, "delete")
        await self._hold(user, session_id)
        children = await self._log.database.read(lambda sql: sessions.descendants(sql, session_id))
        for workspace_id in [*(child.id for child in reversed(children) if child.workspace_id == child.id), session_id]:
            await self._workspaces.delete(workspace_id)
        for each in (session_id, *(child.id for child in children)):
            await asyncio.to_thread(self._log.blobs.delete_all, each)
            self._log.feed.publish(each, Live(type="alert", text=f"Session {each} has been deleted."))

    async def events(
        self, user: User, session_id: str, after: int, limit: int | None, types: Collection[str]
    ) -> list[Event]:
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

    def _go_on(self, transaction: Transaction, user: User, standing: Standing) -> None:
        """Queue the session unless it is at work, and with it the children that are paused."""
        if standing.status not in ACTIVE:
            spending.renew_tokens(transaction.connection, standing.root_id, self._settings.token_limit)
            self._queue.add(transaction, standing.id, StatusChanged(actor=user.id, status="queued"))
        for child in sessions.descendants(transaction.connection, standing.id):
            if child.status == "paused":
                self._queue_again(transaction, user, child)

    def _queue_again(self, transaction: Transaction, user: User, standing: Standing) -> None:
        """A child has to wait for a place beside its siblings."""
        queued = StatusChanged(actor=user.id, status="queued")
        if standing.parent_id:
            sessions.change(transaction.connection, standing.id, turn_id=None, awaits_children=False)
            transaction.append(standing.id, queued)
            self._family.admit(transaction, standing.parent_id)
        else:
            self._queue.add(transaction, standing.id, queued)


def _asker(sql: Connection, standing: Standing) -> str:
    """The session itself, or the subagent whose question it has put."""
    child = sessions.standing(sql, standing.asks_for) if standing.asks_for else None
    return _asker(sql, child) if child else standing.id
