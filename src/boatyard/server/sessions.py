"""The routes under /api/v1/sessions. Their docstrings are the API reference."""

from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Header, Query, Request, Response
from fastapi.responses import StreamingResponse

from boatyard.accounts.users import User
from boatyard.api import EventPage, NewMessage, NewSession, Session, SessionPage
from boatyard.errors import NotFound
from boatyard.events.types import Event, Live
from boatyard.events.values import Status
from boatyard.sessions.usecases import Sessions

router = APIRouter(prefix="/api/v1/sessions")

MAX_SEQ = 2**31 - 1


async def _user(request: Request) -> User:
    user: User = request.user
    return user


async def _sessions(request: Request) -> Sessions:
    sessions: Sessions = request.app.state.sessions
    return sessions


Asking = Annotated[User, Depends(_user)]
UseCases = Annotated[Sessions, Depends(_sessions)]
After = Annotated[int, Query(ge=0, le=MAX_SEQ, description="Start after the event with this seq")]


def _produces(media_type: str) -> dict[str, Any]:
    return {"response_class": Response, "responses": {200: {"content": {media_type: {}}}}}


@router.post("", status_code=201)
async def create_session(sessions: UseCases, user: Asking, body: NewSession) -> Session:
    """Start a task. The repository, branch, model and sandbox are checked before anything is stored."""
    return await sessions.create(user, body)


@router.get("")
async def list_sessions(
    sessions: UseCases,
    user: Asking,
    status: Annotated[list[Status] | None, Query(description="Repeatable; by default, all but archived")] = None,
    before: Annotated[str | None, Query(description="The `next` of the page before")] = None,
    limit: Annotated[int, Query(ge=1, le=500)] = 50,
) -> SessionPage:
    """Sessions, newest first."""
    return await sessions.page(user, status or (), before, limit)


@router.get("/{id}")
async def get_session(sessions: UseCases, user: Asking, id: str) -> Session:
    """One session, as it stands."""
    return await sessions.get(user, id)


@router.delete("/{id}", status_code=204)
async def delete_session(sessions: UseCases, user: Asking, id: str) -> None:
    """Remove the session with its sandbox, events and checkpoints. A branch that it published stays."""
    await sessions.delete(user, id)


@router.post("/{id}/messages")
async def send_message(sessions: UseCases, user: Asking, id: str, body: NewMessage) -> Session:
    """Steer the running turn, or start another. The session is `queued` or `running` when this answers."""
    return await sessions.send(user, id, body)


@router.post("/{id}/stop")
async def stop(sessions: UseCases, user: Asking, id: str) -> Session:
    """End the turn and its running command. The session becomes `idle` once its work is published."""
    return await sessions.stop(user, id)


@router.post("/{id}/pause")
async def pause(sessions: UseCases, user: Asking, id: str) -> Session:
    """Take no further step. A running command goes on, and its result is fetched on resuming."""
    return await sessions.pause(user, id)


@router.post("/{id}/resume")
async def resume(sessions: UseCases, user: Asking, id: str) -> Session:
    """Go on with a paused, failed or archived session from where it was."""
    return await sessions.resume(user, id)


@router.post("/{id}/archive")
async def archive(sessions: UseCases, user: Asking, id: str) -> Session:
    """Stop the session, put its sandbox to sleep, and leave it out of listings."""
    return await sessions.stop(user, id, archive=True)


@router.get("/{id}/events")
async def list_events(
    sessions: UseCases,
    user: Asking,
    id: str,
    after: After = 0,
    limit: Annotated[int, Query(ge=1, le=10_000)] = 1000,
    type: Annotated[list[str] | None, Query(max_length=50, description="Only events of this type; repeatable")] = None,
) -> EventPage:
    """A page of the session's log, in order."""
    return EventPage(events=await sessions.events(user, id, after, limit, type or ()))


@router.get("/{id}/stream", **_produces("text/event-stream"))
async def stream_events(
    sessions: UseCases,
    user: Asking,
    id: str,
    after: After = 0,
    live: Annotated[bool, Query(description="Also send pieces of replies and output, as `event: live`")] = False,
    last_event_id: Annotated[int | None, Header(ge=0, le=MAX_SEQ, description="Overrides `after`")] = None,
) -> Response:
    """The log as server-sent events, each with its seq as its id. It stays open for what comes next."""
    await sessions.get(user, id)

    async def lines() -> AsyncIterator[str]:
        yield "retry: 1000\n\n"
        with suppress(NotFound):
            async for batch in sessions.follow(user, id, after if last_event_id is None else last_event_id):
                yield "".join(_frame(item) for item in batch if live or not isinstance(item, Live)) or ":\n\n"

    headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
    return StreamingResponse(lines(), headers=headers, media_type="text/event-stream")


def _frame(item: Event | Live) -> str:
    return f"{'event: live' if isinstance(item, Live) else f'id: {item.seq}'}\ndata: {item.model_dump_json()}\n\n"


@router.get("/{id}/diff", **_produces("text/x-diff"))
async def get_diff(
    sessions: UseCases,
    user: Asking,
    id: str,
    since: Annotated[str | None, Query(description="The commit of a `committed` event, in place of the base")] = None,
    until: Annotated[str | None, Query(description="Likewise, in place of the latest work")] = None,
    held_back: Annotated[bool, Query(description="Include files that are held back from the branch")] = False,
) -> Response:
    """The work so far, as a patch against the base that `git apply` takes."""
    return Response(await sessions.diff(user, id, since, until, held_back=held_back), media_type="text/x-diff")


@router.get("/{id}/blobs/{name}", **_produces("application/octet-stream"))
async def get_blob(sessions: UseCases, user: Asking, id: str, name: str) -> Response:
    """A blob that an event names, such as an image that the agent looked at."""
    return Response(await sessions.blob(user, id, name), media_type="application/octet-stream")
