"""The fold from a session's events to its state. It does no I/O, so the same log always gives the same state."""

from collections import Counter
from dataclasses import dataclass, field

from boatyard.events.types import (
    Action,
    AgentMessage,
    Checkpoint,
    Committed,
    ContextTrimmed,
    Event,
    ModelFailed,
    Notice,
    Observation,
    Omission,
    Published,
    SandboxChanged,
    SessionCreated,
    StatusChanged,
    StopRequested,
    UserMessage,
)
from boatyard.events.values import SandboxStatus, Status

Input = UserMessage | Notice


@dataclass(eq=False)
class Step:
    """One model call: what was new to the model, its reply, and each call with its result.

    History is cut only between steps, so a call can never be parted from its result.
    """

    inputs: list[Input]
    reply: AgentMessage
    actions: list[Action] = field(default_factory=list)
    observations: list[Observation] = field(default_factory=list)


@dataclass
class SessionState:
    seq: int = 0
    status: Status = "queued"
    created: SessionCreated | None = None
    model: str = ""
    steps: list[Step] = field(default_factory=list)
    inbox: list[Input] = field(default_factory=list)
    """What the model has not been shown yet."""
    needs_reply: bool = False
    stop: StopRequested | None = None
    """The stop that this turn has to honour, unless a message has come since."""
    abandoned: int = 0
    """Actions up to this seq were overtaken by a stop."""
    sandbox_ready: bool = False
    in_doubt: Action | None = None
    """The action that may have been running when the sandbox went away."""
    failures: list[ModelFailed] = field(default_factory=list)
    """Since the last reply, or since a person last stepped in."""
    nudges: Counter[str] = field(default_factory=Counter)
    """How often each topic has sent the model back to work since a person last stepped in."""
    trimmed: dict[Omission, int] = field(default_factory=dict)
    trimmed_at: int = 0
    steps_spent: int = 0
    tokens_spent: int = 0

    @property
    def pending(self) -> list[Action]:
        """Actions without an observation. They run in order, so only the first can have started."""
        return self.steps[-1].actions[len(self.steps[-1].observations) :] if self.steps else []

    def apply(self, event: Event) -> None:
        self.seq = event.seq
        match event:
            case SessionCreated():
                self.created, self.model = event, event.model
            case StatusChanged():
                self._change_status(event)
            case UserMessage():
                self.inbox.append(event)
                self.needs_reply, self.stop, self.model = True, None, event.model or self.model
            case Notice(audience="model"):
                self.inbox.append(event)
                if event.needs_reply and not self.stop:
                    self.needs_reply = True
                    self.nudges[event.topic] += 1
            case StopRequested():
                self.stop, self.abandoned, self.needs_reply = event, event.seq, False
            case AgentMessage():
                self._add_step(event)
            case Action():
                self.steps[-1].actions.append(event)
                self.needs_reply = not self.stop
                if (self.steps[-1].reply.cause or 0) < self.abandoned:  # the reply was on its way when the stop came
                    self.abandoned = event.seq
            case Observation():
                self.steps[-1].observations.append(event)
            case ModelFailed():
                self.failures.append(event)
                self.tokens_spent += event.usage.input_tokens + event.usage.output_tokens
            case ContextTrimmed():
                self.trimmed, self.trimmed_at = {**self.trimmed, event.omit: event.through}, event.seq
            case SandboxChanged():
                if self.sandbox_ready and self.pending:
                    self.in_doubt = self.pending[0]
                self.sandbox_ready = event.status == "ready"

    def _change_status(self, event: StatusChanged) -> None:
        self.status = event.status
        if event.status in ("idle", "failed", "archived"):
            self.stop = None
        if event.status == "queued":
            self.failures, self.nudges = [], Counter()
        if event.renews_limits:
            self.steps_spent = self.tokens_spent = 0

    def _add_step(self, reply: AgentMessage) -> None:
        shown = [item for item in self.inbox if item.seq <= (reply.cause or 0)]
        self.inbox = self.inbox[len(shown) :]
        self.steps.append(Step(shown, reply))
        self.needs_reply = not self.stop and any(isinstance(item, UserMessage) for item in self.inbox)
        self.failures = []
        self.steps_spent += 1
        self.tokens_spent += reply.usage.input_tokens + reply.usage.output_tokens


WORKSPACE_EVENTS = ("sandbox", "checkpoint", "committed", "published")


@dataclass
class WorkspaceState:
    """Folded from the events above in the log of the workspace's root session."""

    sandbox: SandboxStatus = "none"
    has_files: bool = False
    """Whether the provider holds a finished checkout, running or not."""
    checkpoints: list[Checkpoint] = field(default_factory=list)
    commits: list[Committed] = field(default_factory=list)
    published: Published | None = None

    @property
    def commit(self) -> str | None:
        return self.commits[-1].commit if self.commits else None

    @property
    def has_uncommitted_work(self) -> bool:
        return bool(self.checkpoints) and self.checkpoints[-1].seq > (self.commits[-1].seq if self.commits else 0)

    def apply(self, event: Event) -> None:
        match event:
            case SandboxChanged():
                self.sandbox = event.status
                self.has_files = event.status == "ready" or (self.has_files and event.status != "none")
            case Checkpoint():
                self.checkpoints.append(event)
            case Committed():
                self.commits.append(event)
            case Published():
                self.published = event
