"""Starting a session. Whatever can be checked is checked before anything is stored."""

import asyncio
import re
from base64 import b64decode
from dataclasses import replace
from itertools import cycle, islice

from boatyard.accounts.users import User
from boatyard.agent.definition import DEFAULT
from boatyard.api import NewAttachment, NewSession, Session
from boatyard.errors import Invalid
from boatyard.events.types import SessionCreated, StatusChanged, UserMessage, blobs_of
from boatyard.events.values import Attachment
from boatyard.guest.files import MAX_IMAGE_BYTES, image_type
from boatyard.models import recorded
from boatyard.repos.source import find_base
from boatyard.sessions.commands import Commands, find
from boatyard.sessions.names import branch_name, new_id, title_of
from boatyard.store import sessions
from boatyard.store.log import Transaction
from boatyard.store.sessions import WorkspaceRecord


class Starting(Commands):
    async def create(self, user: User, new: NewSession) -> Session:
        if new.repo:
            user.require_admin("use the server's own files and git identity")
        if (agent := new.agent or DEFAULT) != DEFAULT:
            raise Invalid(f"There is no agent {agent} to start a session with; the agents are {DEFAULT}.")
        if new.plan and new.attempts > 1:
            raise Invalid("Plan mode does not go with several attempts.")
        if len(new.attempt_models) > new.attempts or (new.attempt_models and new.attempts == 1):
            raise Invalid("There are more models than attempts to run them in; ask for more attempts.")
        base = await find_base(new.repo, new.base_branch, new.base_commit)
        model = await self._usable(user, new.model or next(iter(new.attempt_models), None) or self._models.default())
        models = [await self._usable(user, name) for name in new.attempt_models] or [model]
        provider, session_id = await self._workspaces.providers.working(), new_id()

        patch = (
            await asyncio.to_thread(self._log.blobs.put, session_id, _patch(new.uncommitted))
            if new.uncommitted
            else None
        )
        branch = branch_name(title_of(new.prompt), session_id)
        workspace = WorkspaceRecord(
            session_id,
            user.id,
            base.repo,
            base.branch,
            base.commit,
            branch,
            provider.name,
            patch,
            base.is_pinned,
            new.publish,
        )
        attempts = list(islice(cycle(models), new.attempts)) if new.attempts > 1 else []
        created = SessionCreated(
            actor=user.id,
            agent=agent,
            model=model,
            repo=base.repo,
            base_branch=base.branch,
            plan=new.plan,
            attempts=attempts,
        )
        message = UserMessage(
            actor=user.id, text=new.prompt, attachments=await self._attach(session_id, new.attachments)
        )
        budget = self._settings.budget_usd if new.budget_usd is None else new.budget_usd
        return await self._start(user, workspace, created, message, budget)

    async def replay(self, user: User, session_id: str) -> Session:
        """A new session that makes the same calls from the same commit. It calls no model and publishes nothing."""
        original, replay_id = await self.get(user, session_id), new_id()
        if original.parent and original.agent != DEFAULT:
            raise Invalid(f"Session {session_id} is a subagent; replay its parent, {original.parent}.")
        if attempts := [
            child.id
            for child in await self._log.database.read(lambda sql: sessions.children(sql, session_id))
            if child.agent == DEFAULT
        ]:
            raise Invalid(f"The work of {session_id} was done in attempts; replay one of {', '.join(attempts)}.")
        record = (await self._workspaces.get(session_id)).record
        said = [
            event
            for event in await self._log.read(session_id, types=["user_message"])
            if isinstance(event, UserMessage)
        ]
        blobs = {record.uncommitted_blob, *blobs_of(said)}
        await asyncio.to_thread(self._log.blobs.share, session_id, list(filter(None, blobs)), replay_id)
        model = recorded.PREFIX + session_id
        created = SessionCreated(
            actor=user.id, agent=original.agent, model=model, repo=record.repo, base_branch=record.base_branch
        )
        attachments = [attachment for message in said for attachment in message.attachments]
        message = UserMessage(actor=user.id, text=f"Replay of {session_id}: {original.title}", attachments=attachments)
        return await self._start(
            user, replace(record, id=replay_id, owner_id=user.id, publishes=False), created, message, 0
        )

    async def _start(
        self, user: User, workspace: WorkspaceRecord, created: SessionCreated, message: UserMessage, budget: float
    ) -> Session:
        def start(transaction: Transaction) -> Session:
            sql, columns = (
                transaction.connection,
                {"title": title_of(message.text), "agent": created.agent, "model": created.model},
            )
            sessions.add_workspace(sql, workspace)
            sessions.create(sql, workspace.id, workspace, budget_usd=budget or None, **columns)
            transaction.append(workspace.id, created, message)
            self._queue.add(transaction, workspace.id, StatusChanged(actor=user.id, status="queued"))
            return find(sql, user, workspace.id)

        return await self._log.transact(start)

    async def _usable(self, user: User, model: str) -> str:
        if model.startswith(("script:", recorded.PREFIX)):
            user.require_admin("name files and sessions on the server as models")
        await self._models.get(model)
        return model

    async def _attach(self, session_id: str, attachments: list[NewAttachment]) -> list[Attachment]:
        """An image that is too large for providers is still there as a file."""
        stored = []
        for name, data in [(each.name, _decoded(each.content, f"The attachment {each.name}")) for each in attachments]:
            blob = await asyncio.to_thread(self._log.blobs.put, session_id, data)
            kind = image_type(data) if len(data) <= MAX_IMAGE_BYTES else None
            stored.append(
                Attachment.model_validate({"name": name, "image_type": kind, "size": len(data), "blob": blob})
            )
        return stored


def _patch(encoded: str) -> bytes:
    if not re.search(rb"^diff --git ", patch := _decoded(encoded, "`uncommitted`"), re.MULTILINE):
        raise Invalid("`uncommitted` must be a git patch in base64.")
    return patch


def _decoded(encoded: str, what: str) -> bytes:
    try:
        return b64decode("".join(encoded.split()), validate=True)
    except ValueError:
        raise Invalid(f"{what} must be in base64.") from None
