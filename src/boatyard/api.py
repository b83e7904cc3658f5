"""The bodies of HTTP requests and responses, shared by the server and the client."""

from datetime import datetime
from typing import Annotated

from pydantic import AfterValidator, ConfigDict, Field

from boatyard.events.types import Event
from boatyard.events.values import SandboxStatus, Status, Text, Usage, Value

MAX_MESSAGE_CHARACTERS = 1_000_000
MAX_BODY_BYTES = 32 << 20


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be blank")
    return text


Message = Annotated[Text, Field(max_length=MAX_MESSAGE_CHARACTERS), AfterValidator(_not_blank)]
Name = Annotated[str, Field(min_length=1, max_length=4096, pattern=r"^[^\x00-\x1f]*$")]


class Body(Value):
    model_config = ConfigDict(extra="forbid", defer_build=False, use_attribute_docstrings=True)


class NewSession(Body):
    prompt: Message
    repo: Name | None = None
    """A git URL, or an absolute path on the server. Without one, the agent starts in an empty repository."""
    base_branch: Name | None = None
    """Defaults to the repository's HEAD."""
    model: Name | None = None
    """`provider:name`. Defaults to the server's."""
    agent: Name | None = None
    uncommitted: str | None = None
    """A git patch in base64, committed on top of the base before the agent starts."""


class NewMessage(Body):
    text: Message
    model: Name | None = None
    """Switches the session to this model."""


class Session(Value):
    id: str
    title: str
    owner: str
    status: Status
    reason: str | None
    """Why the session has this status, where that needs saying."""
    queue_position: int | None
    """1 for the next session to run; null unless queued."""
    sandbox_status: SandboxStatus
    agent: str
    model: str
    repo: str | None
    base_branch: str | None
    branch: str | None
    """Null until there is work on it."""
    pull_request_url: str | None = None
    usage: Usage
    last_seq: int
    created_at: datetime
    updated_at: datetime


class SessionPage(Value):
    sessions: list[Session]
    next: str | None
    """Pass as `before` for the next page; null on the last."""


class EventPage(Value):
    events: list[Event]


class Problem(Value):
    """An error, as in RFC 9457."""

    type: str = "about:blank"
    title: str
    status: int
    detail: str
