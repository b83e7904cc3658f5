"""Everything that can happen in a session. These are stored: add fields with defaults, and never change a meaning."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Annotated, Literal

from pydantic import ConfigDict, Field, TypeAdapter, computed_field

from boatyard.events.results import Result
from boatyard.events.values import FileChange, HeldBack, Json, Part, SandboxStatus, Status, Text, Usage, Value

Failure = Literal[
    "passing",  # overload, a rate limit, a broken connection
    "empty",
    "quota",
    "overflow",
    "image",
    "signature",
    "refused",  # a wrong key or model name, or anything else that asking again cannot mend
]
Omission = Literal["history", "images", "thinking"]


class Envelope(Value):
    seq: int = 0
    """The event's place in its session's log, from 1, with no gaps."""
    time: datetime = Field(default_factory=lambda: datetime.now(UTC))
    actor: str = "system"
    """Who caused it: `agent`, `system`, or a user's id."""
    cause: int | None = None
    """The earlier event that this one answers."""


class SessionCreated(Envelope):
    type: Literal["session_created"] = "session_created"
    agent: str
    model: Text
    repo: Text | None
    base_branch: Text | None


class StatusChanged(Envelope):
    type: Literal["status"] = "status"
    status: Status
    reason: Text | None = None
    renews_limits: bool = False
    """A limit was reached, and whoever resumes the session grants it again."""


class UserMessage(Envelope):
    type: Literal["user_message"] = "user_message"
    text: Text
    model: Text | None = None
    """The model to use from here on."""


class Question(Envelope):
    """The action that is its cause waits for a person. Their next message answers it."""

    type: Literal["question"] = "question"
    actor: str = "agent"
    topic: str
    text: Text
    options: list[Text] = Field(default_factory=list)


def chosen(answer: str, options: Sequence[str]) -> str | None:
    """The option that an answer picks by its words or its number. A plain yes picks the first."""
    said = answer.strip().rstrip(".!").casefold()
    by_word = {"y": options[0], "yes": options[0], "allow": options[0]} if options else {}
    by_word |= {str(number): option for number, option in enumerate(options, 1)}
    return (by_word | {option.casefold(): option for option in options}).get(said)


class Rewound(Envelope):
    """The conversation goes on from where it was just after the event `to`."""

    type: Literal["rewound"] = "rewound"
    to: int


class Forked(Envelope):
    """The events before this one were copied from another session."""

    type: Literal["forked"] = "forked"
    session: str
    at: int


class StopRequested(Envelope):
    type: Literal["stop_requested"] = "stop_requested"
    archive: bool = False


class Notice(Envelope):
    """Something that Boatyard itself has to say."""

    type: Literal["notice"] = "notice"
    topic: str
    text: Text
    audience: Literal["person", "model"] = "person"
    needs_reply: bool = False


class AgentMessage(Envelope):
    """A model's reply. Its cause is the last event that the model had been shown."""

    type: Literal["agent_message"] = "agent_message"
    actor: str = "agent"
    model: Text
    parts: list[Part]
    usage: Usage = Field(default_factory=Usage)
    cut_off: bool = False

    @computed_field  # type: ignore[prop-decorator]
    @property
    def text(self) -> str:
        return "\n\n".join(part.text for part in self.parts if part.kind == "text")


class Action(Envelope):
    type: Literal["action"] = "action"
    actor: str = "agent"
    call_id: Text
    tool: Text
    arguments: Json
    malformed: Text | None = None
    """Why the model's arguments could not be read. Such an action is never run."""


class Observation(Envelope):
    """The result of the action that is its cause."""

    type: Literal["observation"] = "observation"
    tool: Text
    result: Result


class ModelFailed(Envelope):
    type: Literal["model_failed"] = "model_failed"
    failure: Failure
    message: Text
    retry_after: float | None = None
    usage: Usage = Field(default_factory=Usage)


class ContextTrimmed(Envelope):
    """From here on, the model is not sent this kind of content from events up to `through`."""

    type: Literal["context_trimmed"] = "context_trimmed"
    omit: Omission
    through: int


class SandboxChanged(Envelope):
    type: Literal["sandbox"] = "sandbox"
    status: SandboxStatus


class EnvironmentChosen(Envelope):
    """What a new sandbox is made from."""

    type: Literal["environment"] = "environment"
    id: str | None = None
    """Null if there was nothing worth preparing."""
    commit: str | None = None
    toolchains: list[Text] = Field(default_factory=list)
    hosts: list[Text] = Field(default_factory=list)
    """Those that setup used."""
    warnings: list[Text] = Field(default_factory=list)


class Checkpoint(Envelope):
    """The workspace as it was just after the event that is its cause, or else just now."""

    type: Literal["checkpoint"] = "checkpoint"
    snapshot: str | None
    """A commit of all the files, committed or not."""
    head: str | None
    pack: str | None = None
    """The blob with the objects that earlier checkpoints lack."""
    left_out: list[HeldBack] = Field(default_factory=list)
    """Work that only the sandbox has."""


class Committed(Envelope):
    type: Literal["committed"] = "committed"
    commit: str | None
    """Null if all the work so far was held back."""
    files: list[FileChange]
    """Against the base; the first 1,000."""
    held_back: list[HeldBack]


class Published(Envelope):
    type: Literal["published"] = "published"
    branch: str
    commit: str


Event = Annotated[
    SessionCreated
    | StatusChanged
    | UserMessage
    | Question
    | Rewound
    | Forked
    | StopRequested
    | Notice
    | AgentMessage
    | Action
    | Observation
    | ModelFailed
    | ContextTrimmed
    | SandboxChanged
    | EnvironmentChosen
    | Checkpoint
    | Committed
    | Published,
    Field(discriminator="type"),
]
EVENT: TypeAdapter[Event] = TypeAdapter(Event, config=ConfigDict(defer_build=True))


class Live(Value):
    """Goes to whoever is watching, and is not stored: a piece of a reply, or of a command's or setup's output.

    An `alert` is a failure that could not be stored, such as a full disk.
    """

    type: Literal["text", "thinking", "output", "setup", "alert"]
    text: Text
