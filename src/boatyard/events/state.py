"""The fold from a session's events to its state. It does no I/O, so the same log always gives the same state."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from boatyard.events.types import (
    Action,
    AgentMessage,
    ContextTrimmed,
    Event,
    Forked,
    ModelFailed,
    Notice,
    Observation,
    Omission,
    Question,
    Rewound,
    SandboxChanged,
    SessionCreated,
    StatusChanged,
    StopRequested,
    UserMessage,
)
from boatyard.events.values import Status

Input = UserMessage | Notice
Conversation = Input | AgentMessage | Action | Observation | Question | StopRequested | ContextTrimmed | ModelFailed
"""The events that a rewind takes back."""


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
    last_result: int | None = None
    """The seq of the observation to which changes in the files are put down, while the turn that made it lasts."""
    question: Question | None = None
    answers: list[UserMessage] = field(default_factory=list)
    """To the questions of the first pending action, in order."""
    rewound: Rewound | None = None
    """Until the model next replies."""
    failures: list[ModelFailed] = field(default_factory=list)
    """Since the last reply, in this turn."""
    request: UserMessage | None = None
    """The message that set this work going, as against those that steered it."""
    nudges: Counter[str] = field(default_factory=Counter)
    """How often each topic has sent the model back to work in this turn."""
    trimmed: dict[Omission, int] = field(default_factory=dict)
    trimmed_at: int = 0
    steps_spent: int = 0
    tokens_spent: int = 0

    @classmethod
    def of(cls, events: Sequence[Event]) -> "SessionState":
        """The state after a log, or the start of one. Rewinds come only between turns, so `apply` alone meets none."""
        state, standing = cls(), not_taken_back(events)
        for event in events:
            if event.seq in standing or not isinstance(event, Conversation):
                state.apply(event)
        state.seq = len(events)
        return state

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
            case Question():
                self.question = None if self.stop else event
            case UserMessage() if self.question:
                self.answers.append(event)
                self.question, self.model = None, event.model or self.model
            case Rewound() | Forked():
                self.needs_reply, self.stop, self.question, self.in_doubt = False, None, None, None
                self.sandbox_ready, self.rewound = False, event if isinstance(event, Rewound) else None
            case UserMessage():
                self.inbox.append(event)
                self.request = self.request or event
                self.needs_reply, self.stop, self.model = True, None, event.model or self.model
            case Notice(audience="model"):
                self.inbox.append(event)
                if event.needs_reply and not self.stop:
                    self.needs_reply = True
                    self.nudges[event.topic] += 1
            case StopRequested():
                self.stop, self.abandoned, self.needs_reply, self.question = event, event.seq, False, None
            case AgentMessage():
                self._add_step(event)
            case Action():
                self.steps[-1].actions.append(event)
                self.needs_reply = not self.stop
                if (self.steps[-1].reply.cause or 0) < self.abandoned:  # the reply was on its way when the stop came
                    self.abandoned = event.seq
            case Observation():
                self.steps[-1].observations.append(event)
                self.answers, self.last_result = [], event.seq
            case ModelFailed():
                self.failures.append(event)
                self.tokens_spent += event.usage.input_tokens + event.usage.output_tokens
            case ContextTrimmed():
                self.trimmed, self.trimmed_at = {**self.trimmed, event.omit: event.through}, event.seq
            case SandboxChanged():
                if self.sandbox_ready and self.pending and not self.question:
                    self.in_doubt = self.pending[0]
                self.sandbox_ready = event.status == "ready"

    def _change_status(self, event: StatusChanged) -> None:
        self.status = event.status
        if event.status in ("idle", "failed", "archived"):
            self.stop = self.last_result = None
        if event.status in ("idle", "archived"):
            self.request = None
        if event.status == "queued":
            self.failures, self.nudges = [], Counter()
        if event.renews_limits:
            self.steps_spent = self.tokens_spent = 0

    def _add_step(self, reply: AgentMessage) -> None:
        shown = [item for item in self.inbox if item.seq <= (reply.cause or 0)]
        self.inbox = self.inbox[len(shown) :]
        self.steps.append(Step(shown, reply))
        self.needs_reply = not self.stop and any(isinstance(item, UserMessage) for item in self.inbox)
        self.failures, self.rewound = [], None
        self.steps_spent += 1
        self.tokens_spent += reply.usage.input_tokens + reply.usage.output_tokens


def not_taken_back(events: Sequence[Event]) -> set[int]:
    """Walks back from the end, and jumps wherever a rewind points. That may be into what another one took back."""
    standing, seq = set(), len(events)
    while seq:
        standing.add(seq)
        seq = event.to if isinstance(event := events[seq - 1], Rewound) else seq - 1
    return standing
