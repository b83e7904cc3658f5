"""What a person can do with a session's files and sandbox."""

import asyncio
from dataclasses import replace

from boatyard.accounts.users import User
from boatyard.api import NetworkRequest, Session
from boatyard.errors import Conflict, Invalid
from boatyard.events.results import ErrorResult, ImageResult
from boatyard.events.state import SessionState
from boatyard.events.types import (
    Action,
    AttemptChosen,
    Checkpoint,
    Event,
    Forked,
    Notice,
    Observation,
    Rewound,
    StatusChanged,
    UserMessage,
)
from boatyard.events.values import FINISHED, HeldBack, listed
from boatyard.guest.masking import Mask
from boatyard.sessions.commands import Commands, find
from boatyard.sessions.history import History
from boatyard.sessions.names import branch_name, new_id
from boatyard.store import network, sessions
from boatyard.store.log import Transaction
from boatyard.store.sessions import Standing

NOT_RUN = ErrorResult(message="The user went back to just before this call, so it has not run.", skipped=True)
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
            if step:
                patch = await history.step_diff(*await self._span(session_id, step, standing))
            elif until or held_back:
                patch = await history.diff(since, until)
            else:
                return await workspace.publishable_diff(since)
            return Mask(await workspace.masked_secrets()).whole(patch)

    async def rewind(self, user: User, session_id: str, at: int, *, force: bool) -> Session:
        """A rewind can itself be rewound. The branch gets a commit that restores the files."""
        standing = await self._root(user, session_id, "rewind")
        past = await self._past(session_id, at, standing.last_seq)
        async with self._workspaces.using(standing.workspace_id) as workspace:
            await workspace.settle()
            if not force and (
                unsaved := [each for each in workspace.state.left_out if each.reason.startswith("over ")]
            ):
                raise Conflict(
                    f"A rewind may overwrite {listed(unsaved)}, which no checkpoint holds; pass --force to go on."
                )
            restoring = await _as_it_was(workspace.history, past, workspace.state.left_out)
        return await self._replace_files(
            user,
            standing,
            lambda transaction: transaction.append(session_id, Rewound(actor=user.id, to=len(past)), *restoring),
        )

    async def choose(self, user: User, session_id: str, attempt_id: str, *, force: bool) -> Session:
        """Take the files of another attempt than the one that was ranked first."""
        standing = await self._root(user, session_id, "choose in")
        state = SessionState.of(await self._log.read(session_id))
        children = (await self._log.database.read(lambda sql: sessions.children(sql, session_id)))[
            : len(state.created.attempts)
        ]
        if not (chosen := [child for child in children if child.id.startswith(attempt_id)]) or len(chosen) > 1:
            raise Invalid(
                f"{attempt_id} is not one of the attempts of {session_id}; `boatyard show {session_id}` lists them."
            )
        if state.status not in FINISHED:
            raise Conflict(f"Session {session_id} is {state.status}; let it finish, or stop it, before you choose.")
        if state.replies and not state.adopting and not force:
            raise Conflict("That would replace the work of the turns since the attempts; pass --force to go on.")
        ranked = [*chosen, *(child for child in children if child not in chosen)]
        attempts = [each.as_attempt() for each in ranked]
        choice = AttemptChosen(actor=user.id, session=chosen[0].id, reason="A person chose it.", attempts=attempts)
        events = await self._family.adoption(session_id, choice)
        return await self._replace_files(user, standing, lambda transaction: transaction.append(session_id, *events))

    async def fork(self, user: User, session_id: str, at: int) -> Session:
        """The new session gets its own sandbox and branch with its first turn."""
        original, standing = await self.get(user, session_id), await self._root(user, session_id, "fork")
        past, fork_id = await self._past(session_id, at, standing.last_seq), new_id()
        async with self._workspaces.using(standing.workspace_id) as workspace:
            await workspace.settle()
            history, restoring = workspace.history, await _as_it_was(workspace.history, past, [])
        # A step's checkpoint is taken while the next one begins, so it can come later in the log than `at`.
        late = [saved for saved in history.state.checkpoints if saved.seq > len(past) >= (saved.cause or saved.seq)]
        record = replace(history.record, id=fork_id, owner_id=user.id, branch=branch_name(original.title, fork_id))
        blobs = {record.uncommitted_blob, *(blob for event in (*past, *late) for blob in blobs_of(event))}
        await asyncio.to_thread(self._log.blobs.share, session_id, list(filter(None, blobs)), fork_id)

        def fork(transaction: Transaction) -> Session:
            model = SessionState.of(past).chosen_model
            sessions.add_workspace(transaction.connection, record)
            columns = original.model_dump(include={"title", "agent", "budget_usd"})
            sessions.create(transaction.connection, fork_id, record, model=model, **columns)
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

    async def discard_sandbox(self, user: User, session_id: str, *, force: bool) -> Session:
        await (await self._workspaces.get((await self._standing(user, session_id)).workspace_id)).discard(force=force)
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

    async def _span(self, session_id: str, seq: int, standing: Standing) -> tuple[int, int]:
        """For an action or its result: the event after which it began, and its result."""
        _require_event(session_id, seq, standing.last_seq)
        if standing.workspace_id != session_id:
            raise Conflict(f"Session {session_id} shares its files, so ask {standing.workspace_id} for the diff.")
        results = await self._log.read(session_id, max(seq - 1000, 0), 2000, types=["observation"])
        if not (result := next((each for each in results if seq in (each.seq, each.cause)), None)):
            return seq - 1, seq
        return max([result.cause or 0, *(each.seq for each in results if each.seq < result.seq)]), result.seq


def _require_event(session_id: str, seq: int, last_seq: int) -> None:
    if seq > last_seq:
        raise Invalid(f"Session {session_id} has no event {seq}; its last is {last_seq}.")


async def _as_it_was(history: History, past: list[Event], left_out: list[HeldBack]) -> list[Event]:
    """The events that close the conversation's open calls and bring back the files."""
    snapshot, head = await history.commits_of(history.state.checkpoint_at(len(past)))
    results = [
        Observation(cause=action.seq, tool=action.tool, result=NOT_RUN) for action in SessionState.of(past).pending
    ]
    return [
        *results,
        Checkpoint(snapshot=snapshot, head=head, left_out=left_out),
        Notice(topic="sandbox", audience="model", text=RESTORED),
    ]


def blobs_of(event: Event) -> list[str | None]:
    if isinstance(event, UserMessage):
        return [attachment.blob for attachment in event.attachments]
    if isinstance(event, Observation) and isinstance(event.result, ImageResult):
        return [event.result.blob]
    return [event.pack] if isinstance(event, Checkpoint) else []
