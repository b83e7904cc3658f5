"""What routes ask for: the user, and the use cases."""

from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends, Query, Request, Response

from boatyard.accounts.users import User
from boatyard.sessions.administration import Administration
from boatyard.sessions.files import Files
from boatyard.sessions.timeline import Timeline
from boatyard.sessions.usecases import Sessions

MAX_SEQ = 2**31 - 1
STREAM_HEADERS = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}


@dataclass(frozen=True)
class UseCases:
    sessions: Sessions
    files: Files
    timeline: Timeline
    administration: Administration


async def _user(request: Request) -> User:
    user: User = request.user
    return user


async def _use_cases(request: Request) -> UseCases:
    use_cases: UseCases = request.app.state.use_cases
    return use_cases


Asking = Annotated[User, Depends(_user)]
Use = Annotated[UseCases, Depends(_use_cases)]
After = Annotated[int, Query(ge=0, le=MAX_SEQ, description="Start after the one with this number")]
Limit = Annotated[int, Query(ge=1, le=10_000)]


def produces(media_type: str) -> dict[str, Any]:
    return {"response_class": Response, "responses": {200: {"content": {media_type: {}}}}}
