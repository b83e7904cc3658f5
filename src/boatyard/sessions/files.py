"""What a person can do with a session's files and sandbox."""

import asyncio
from dataclasses import replace

from boatyard.accounts.users import User
from boatyard.api import NetworkRequest, Session
from boatyard.errors import Conflict, Invalid
from boatyard.events.results import ErrorResult, ImageResult
from boatyard.events.state import SessionState
from boatyard.events.types import Action, Checkpoint, Event, Forked, Notice, Observation, Rewound, StatusChanged
from boatyard.guest.masking import Mask
from boatyard.sessions.commands import Commands, branch_name, find, new_id
from boatyard.sessions.history import History
from boatyard.sessions.queue import STOPS
from boatyard.store import network, sessions
from boatyard.store.log import Transaction

NOT_RUN = ErrorResult(message="The user went back to just before this call, so it has not run.", retry=True)
RESTORED = (
    "The user went back to this point, and the files in /workspace are as they were then. Background jobs have ended. "
    "Ignored files and everything outside /workspace may differ from what you remember."
)


class Files(Commands):
    async def diff(
        self, user: User, session_id: str, since: str | None, until: str | None, step: int | None, *, held_back: bool
    ) -> bytes:
        standing = await self._standing(user, session_id)
        async with self._workspaces.using(standing.workspace_id) as workspace:
            history = workspace.history
            if unknown := {since, until} - {None, *(committed.commit for committed in history.state.commits)}:
                raise Invalid(f"{unknown.pop()} is not one of the commits that session {session_id} recorded.")
            secrets = await self._log.database.read(workspace.sandbox.gate.secrets)
            exposed = [secret.value.encode() for secret in secrets if not secret.host]
            if step:
                patch = await history.step_diff(await self._end_of_step(session_id, step, standing.last_seq))
            elif until or held_back:
                patch = await history.diff(since, until)
            else:
                return await history.publishable_diff(since, (await workspace.recipe()).config.always_publish, exposed)
        return Mask(exposed).whole(patch)

    async def rewind(self, user: User, session_id: str, at: int) -> Session:
        """Nothing is erased, so a rewind can itself be rewound. The branch gets a commit that restores the files."""
        standing = await self._standing(user, session_id)
        past = await self._past(session_id, at, standing.last_seq)
        await self._hold(user, session_id)
        async with self._workspaces.using(standing.workspace_id) as workspace:
            await workspace.settle()
            restoring = await _as_it_was(workspace.history, past)
            deposed: list[str | None] = []

            def rewind(transaction: Transaction) -> list[Event]:
                deposed.append((sessions.standing(transaction.connection, session_id) or standing).turn_id)
                sessions.depose_driver(transaction.connection, session_id)
                events = transaction.append(session_id, Rewound(actor=user.id, to=len(past)))
                events += transaction.append(
                    session_id, *(e.model_copy(update={"cause": e.cause or events[0].seq}) for e in restoring)
                )
                self._queue.add(
                    transaction, session_id, StatusChanged(actor=user.id, status="queued", reason="Rewinding."), STOPS
                )
                return events

            await workspace.while_asleep(rewind)
            self._worker.interrupt(session_id, deposed[0])
        self._queue.wake(STOPS)
        return await self._settled(user, session_id)

    async def fork(self, user: User, session_id: str, at: int) -> Session:
        """The new session gets its own sandbox and branch with its first turn."""
        original, standing = await self.get(user, session_id), await self._standing(user, session_id)
        past, fork_id = await self._past(session_id, at, standing.last_seq), new_id()
        async with self._workspaces.using(standing.workspace_id) as workspace:
            await workspace.settle()
            history, restoring = workspace.history, await _as_it_was(workspace.history, past)
        # A step's checkpoint is taken while the next one begins, so it can come later in the log than `at`.
        late = [saved for saved in history.state.checkpoints if saved.seq > len(past) >= (saved.cause or saved.seq)]
        record = replace(history.record, id=fork_id, owner_id=user.id, branch=branch_name(original.title, fork_id))
        blobs = {record.uncommitted_blob, *map(_blob_of, (*past, *late))}
        await asyncio.to_thread(self._log.blobs.share, session_id, list(filter(None, blobs)), fork_id)

        def fork(transaction: Transaction) -> Session:
            model = SessionState.of(past).model
            sessions.create(transaction.connection, record, title=original.title, agent=original.agent, model=model)
            transaction.inherit(fork_id, past)
            forked = Forked(actor=user.id, session=session_id, at=len(past))
            transaction.append(fork_id, *late, forked, *restoring, StatusChanged(actor=user.id, status="idle"))
            return find(transaction.connection, user, fork_id)

        return await self._log.transact(fork)

    async def hibernate(self, user: User, session_id: str) -> Session:
        workspace = await self._workspaces.get((await self._standing(user, session_id)).workspace_id)
        if not await workspace.hibernate():
            raise Conflict(f"Session {session_id} is in the middle of a turn or a command; stop it first.")
        return await self.get(user, session_id)

    async def discard_sandbox(self, user: User, session_id: str) -> Session:
        await (await self._workspaces.get((await self._standing(user, session_id)).workspace_id)).discard()
        return await self.get(user, session_id)

    async def requests(self, user: User, session_id: str, after: int, limit: int) -> list[NetworkRequest]:
        workspace_id = (await self._standing(user, session_id)).workspace_id
        (await self._workspaces.get(workspace_id)).sandbox.gate.flush()
        await self._log.database.settle()
        return await self._log.database.read(lambda sql: network.logged_requests(sql, workspace_id, after, limit))

    async def _past(self, session_id: str, at: int, last_seq: int) -> list[Event]:
        """The log up to `at`. A reply is never parted from its calls."""
        _require_event(session_id, at, last_seq)
        events = await self._log.read(session_id)
        while at < len(events) and isinstance(events[at], Action):
            at += 1
        return events[:at]

    async def _end_of_step(self, session_id: str, seq: int, last_seq: int) -> int:
        """For an action, the seq of its result."""
        _require_event(session_id, seq, last_seq)
        results = await self._log.read(session_id, seq, 1000, types=["observation"])
        return next((result.seq for result in results if result.cause == seq), seq)


def _require_event(session_id: str, seq: int, last_seq: int) -> None:
    if seq > last_seq:
        raise Invalid(f"Session {session_id} has no event {seq}; its last is {last_seq}.")


async def _as_it_was(history: History, past: list[Event]) -> list[Event]:
    """The events that close the conversation's open calls and bring back the files."""
    snapshot, head = await history.commits_of(history.state.checkpoint_at(len(past)))
    results = [
        Observation(cause=action.seq, tool=action.tool, result=NOT_RUN) for action in SessionState.of(past).pending
    ]
    return [
        *results,
        Checkpoint(snapshot=snapshot, head=head),
        Notice(topic="sandbox", audience="model", text=RESTORED),
    ]


def _blob_of(event: Event) -> str | None:
    if isinstance(event, Observation) and isinstance(event.result, ImageResult):
        return event.result.blob
    return event.pack if isinstance(event, Checkpoint) else None
