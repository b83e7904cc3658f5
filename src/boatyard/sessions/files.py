"""What a person can do with a session's files and sandbox."""

from boatyard.accounts.users import User
from boatyard.api import NetworkRequest, Session
from boatyard.errors import Conflict, Invalid
from boatyard.guest.masking import Mask
from boatyard.sessions.commands import Commands, require_event
from boatyard.store import network
from boatyard.store.sessions import Standing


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

    async def _span(self, session_id: str, seq: int, standing: Standing) -> tuple[int, int]:
        """For an action or its result: the event after which it began, and its result."""
        require_event(standing, seq)
        if standing.workspace_id != session_id:
            raise Conflict(f"Session {session_id} shares its files, so ask {standing.workspace_id} for the diff.")
        results = await self._log.read(session_id, max(seq - 1000, 0), 2000, types=["observation"])
        if not (result := next((each for each in results if seq in (each.seq, each.cause)), None)):
            return seq - 1, seq
        return max([result.cause or 0, *(each.seq for each in results if each.seq < result.seq)]), result.seq
