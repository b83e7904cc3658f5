"""The bodies of HTTP requests and responses, shared by the server and the client."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, ConfigDict, Field

from boatyard.events.types import Attempt, Event
from boatyard.events.values import Checks, Limit, SandboxStatus, Status, Text, Usage, Value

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


Dollars = Annotated[float, Field(ge=0, le=1e9)]


class NewAttachment(Body):
    name: str = Field(max_length=200, pattern=r"^[^/\x00-\x1f]*[^/.\x00-\x1f][^/\x00-\x1f]*$")
    content: str
    """In base64."""


Attachments = Annotated[list[NewAttachment], Field(max_length=20)]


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
    base_commit: str | None = Field(default=None, pattern=r"^([0-9a-f]{40}|[0-9a-f]{64})$")
    """Start from this commit, and see nothing later: the sandbox gets no origin."""
    publish: bool = True
    """Without it, the work is only a diff."""
    budget_usd: Dollars | None = None
    """For the session and all its children. 0 lifts it. Defaults to the server's."""
    plan: bool = False
    """Change nothing until a person has approved a plan."""
    attempts: int = Field(default=1, ge=1, le=10)
    attempt_models: list[Name] = Field(default_factory=list, max_length=10)
    """The attempts take these in turn. By default, all have the session's model."""
    attachments: Attachments = Field(default_factory=list)


class NewMessage(Body):
    text: Message
    model: Name | None = None
    """Switches the session to this model."""
    attachments: Attachments = Field(default_factory=list)


class NewBudget(Body):
    usd: Dollars


class Choice(Body):
    attempt: Name
    """The id of the attempt's session."""
    force: bool = False
    """Go on even if that replaces the work of later turns."""


class NewNote(Body):
    repo: Name
    text: Annotated[Message, Field(max_length=2000)]


class Moment(Body):
    at: int = Field(ge=1)
    """The seq of an event. The conversation and the files will be as they were just after it."""


class Rewind(Moment):
    force: bool = False
    """Go on even if that may overwrite a file that is too large for any checkpoint to hold."""


class NewSecret(Body):
    value: str = Field(min_length=1, max_length=65_536, pattern=r"^[^\x00]*$", repr=False)
    host: Name | None = None
    """The host that the proxy adds it for. The sandbox sees a placeholder."""
    exposed: bool = False
    """In place of `host`: the sandbox gets the value itself, and it is masked in output."""
    repo: Name | None = None
    """Without one, the secret is yours, for all your sessions."""


class NewGrant(Body):
    host: Name
    repo: Name | None = None
    """Without one, the host is open to every session."""


class RepoSettings(Body):
    repo: Name
    toml: Text = Field(max_length=1 << 20)
    """As in `.boatyard/config.toml`, whose keys it overrides. Empty removes them."""


class NewBuild(Body):
    repo: Name
    base_branch: Name | None = None
    purpose: Literal["test", "rebuild"]
    """A test also starts the services and runs the checks, and keeps nothing."""
    toml: Text | None = Field(default=None, max_length=1 << 20)
    """For a test: settings to try, in place of the branch's file and the server's."""


class Session(Value):
    id: str
    title: str
    owner: str
    status: Status
    reason: str | None
    """Why the session has this status, where that needs saying."""
    limit_reached: Limit | None
    """What a paused session ran out of."""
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
    parent: str | None
    checks: Checks | None
    """How the repository's checks ended on the latest work. Null if there are none, or no work."""
    usage: Usage
    """Of this session alone."""
    spent_usd: float | None
    """With its children, if it is the first of its family."""
    budget_usd: float | None
    last_seq: int
    created_at: datetime
    updated_at: datetime

    def as_attempt(self) -> Attempt:
        return Attempt(session=self.id, model=self.model, status=self.status, reason=self.reason, checks=self.checks)


class SessionPage(Value):
    sessions: list[Session]
    next: str | None
    """Pass as `before` for the next page; null on the last."""


class EventPage(Value):
    events: list[Event]


class NetworkRequest(Value):
    number: int = 0
    time: datetime
    phase: Literal["setup", "agent"]
    method: Text
    url: Text
    """Without its query, which may hold a credential."""
    status: int | None
    refusal: Text | None
    secrets: list[Text]
    """The names of those that the proxy added."""
    sent_bytes: int
    received_bytes: int


class NetworkPage(Value):
    requests: list[NetworkRequest]


class SecretInfo(Value):
    scope: str
    name: str
    host: str | None
    """Null if it is exposed."""
    updated_at: datetime


class SecretPage(Value):
    secrets: list[SecretInfo]


class Grant(Value):
    scope: str
    host: str
    granted_by: str
    granted_at: datetime


class GrantPage(Value):
    grants: list[Grant]


class EnvironmentInfo(Value):
    repo: str
    commit: str | None
    stored_toml: str
    """The settings that the server holds for the repository."""
    setup: str | None
    setup_is_inferred: bool
    services: list[str]
    checks: list[str]
    always_publish: list[str]
    image: str | None
    toolchains: list[str]
    built_at: datetime | None
    """Null if the next session will have to build it, or there is nothing to build."""
    hosts: list[str]
    warnings: list[str]


class BuildEnded(Value):
    type: Literal["ended"] = "ended"
    failure: Text | None = None
    warnings: list[Text] = Field(default_factory=list)
    hosts: list[Text] = Field(default_factory=list)


class Note(Value):
    id: str
    scope: str
    text: str
    session: str | None
    """The one whose agent proposed it."""
    accepted: bool


class NotePage(Value):
    notes: list[Note]


class Spending(Value):
    key: str
    calls: int
    usage: Usage


class SpendingPage(Value):
    month: str
    rows: list[Spending]


class Collected(Value):
    sandboxes: int = 0
    environments: int = 0
    repositories: int = 0
    blob_folders: int = 0


class Problem(Value):
    """An error, as in RFC 9457."""

    type: str = "about:blank"
    title: str
    status: int
    detail: str
