"""A session's events, for a person to read."""

import shlex
from collections import Counter

from rich.console import Console

from boatyard.api import Session
from boatyard.cli.text import count, printable
from boatyard.events.results import (
    CommandResult,
    EditResult,
    ErrorResult,
    FileResult,
    JobsResult,
    MatchesResult,
    Result,
    TextResult,
    WriteResult,
)
from boatyard.events.types import (
    Action,
    AgentMessage,
    Committed,
    ContextTrimmed,
    EnvironmentChosen,
    Event,
    Live,
    ModelFailed,
    Notice,
    Observation,
    Published,
    Question,
    Rewound,
    SandboxChanged,
    StatusChanged,
    UserMessage,
)
from boatyard.events.values import Usage

SHOWN_LINES, SHOWN_FILES = 12, 20
INDENT = "    "
ENDINGS = {"timeout": "timed out", "stop": "stopped"} | {
    limit: f"ran into the limit on {limit}" for limit in ("memory", "processes", "disk")
}


class Page:
    """Styled text that stays text: nothing in it is read as markup or as a terminal's escape code."""

    def __init__(self) -> None:
        self.console = Console(highlight=False, markup=False, emoji=False, soft_wrap=True)
        self._mid_line = False

    def write(self, text: str, style: str = "", indent: str = "") -> None:
        lines = printable(text).splitlines(keepends=True)
        indented = "".join(line if self._mid_line and not n else indent + line for n, line in enumerate(lines))
        self.console.out(indented, style=style or None, end="", highlight=False)
        self._mid_line = not indented.endswith("\n") if indented else self._mid_line

    def line(self, text: str = "", style: str = "", indent: str = "") -> None:
        self.end_line()
        self.write(text.rstrip("\n") + "\n", style, indent if text else "")

    def field(self, label: str, value: str | None) -> None:
        if value:
            self.line(f"{label:12}" + value.strip().replace("\n", "\n" + " " * 12))

    def end_line(self) -> None:
        if self._mid_line:
            self.write("\n")

    def patch(self, text: str, indent: str = "") -> None:
        styles = {"+": "green", "-": "red", "@": "cyan"}
        for line in text.removesuffix("\n").split("\n"):
            self.line(line, styles.get(line[:1], ""), indent)

    def work(self, committed: Committed) -> None:
        for file in committed.files[:SHOWN_FILES]:
            lines = "binary" if file.added is None else f"+{file.added} -{file.removed}"
            self.line(f"{file.path}  {lines}", indent="  ")
        if len(committed.files) > SHOWN_FILES:
            self.line("and more files", "dim", "  ")
        for held in committed.held_back:
            self.line(f"held back: {held.path} ({held.reason})", "dim" if held.reason == "junk" else "yellow", "  ")


class Transcript:
    def __init__(self, session: Session) -> None:
        self._page = Page()
        self._session = session
        self._pending: list[Action] = []
        self._streamed = {"text": "", "thinking": "", "output": "", "setup": ""}
        """What has been shown live of the reply or the command under way."""
        self._committed: Committed | None = None
        self._published = False
        self._page.line(f"Session {session.id} · {session.model} · {session.repo or 'no repository'}", "dim")

    def show(self, item: Event | Live) -> None:
        page = self._page
        match item:
            case Live():
                self._stream(item)
            case UserMessage():
                page.line()
                page.line(item.text, "bold", "> ")
            case AgentMessage():
                for kind in ("thinking", "text"):
                    self._rest(kind, "".join(part.text for part in item.parts if part.kind == kind))
            case Action():
                self._pending.append(item)
                if len(self._pending) == 1:
                    self._announce(item)
            case Observation():
                self._result(item.result)
                self._pending = self._pending[1:]
                if self._pending:
                    self._announce(self._pending[0])
            case ModelFailed() if item.failure not in ("refused", "quota"):  # those end the turn, which says why
                self._streamed |= {"text": "", "thinking": ""}
                page.line(item.message, "yellow")
            case Notice() if item.audience == "person" or item.needs_reply:
                page.line(item.text, "yellow")
            case ContextTrimmed():
                page.line(f"Trying again with earlier {item.omit} left out.", "yellow")
            case SandboxChanged(status="lost"):
                page.line("The sandbox stopped unexpectedly.", "yellow")
            case StatusChanged(status="queued") if (
                item.seq == self._session.last_seq and (self._session.queue_position or 0) > 1
            ):
                page.line(f"Queued, at place {self._session.queue_position}.", "dim")
            case EnvironmentChosen():
                for warning in item.warnings:
                    page.line(warning, "yellow")
            case Question():
                page.line(item.text, "bold yellow")
                for number, option in enumerate(item.options, 1):
                    page.line(f"{number}. {option}", indent="  ")
            case Rewound():
                self._pending = []
                page.line(f"Rewound to step {item.to}.", "yellow")
            case Published():
                self._published = True
            case Committed():
                self._committed = item

    def conclude(self, session: Session) -> None:
        page = self._page
        page.line()
        if session.status in ("idle", "archived"):
            changed = bool(self._committed and self._committed.files)
            if self._published:
                outcome = f"The work is on the branch {session.branch}"
            else:
                outcome = f"`boatyard apply {session.id}` brings you the work" if changed else "Nothing new to publish."
            page.line(f"{session.reason or 'Done.'} {outcome}", "bold green")
        if self._committed:
            page.work(self._committed)
        if session.usage.input_tokens:
            page.line(describe_usage(session.usage), "dim")
        if self._committed and self._committed.files:
            page.line(f"Next: boatyard diff {session.id}, or apply it, or send a follow-up.", "dim")

    def _stream(self, live: Live) -> None:
        if not self._streamed[live.type]:
            self._page.end_line() if live.type == "output" else self._page.line(
                "Setting up, once for this repository:" * (live.type == "setup"), "dim"
            )
        self._streamed[live.type] = (self._streamed[live.type] + live.text)[-1_000_000:]
        self._page.write(live.text, "" if live.type == "text" else "dim", INDENT * (live.type in ("output", "setup")))

    def _rest(self, kind: str, whole: str) -> None:
        """Show what streaming did not. If we joined half way, that is all of it."""
        rest = whole.removeprefix(self._streamed[kind]) if whole.strip() != self._streamed[kind].strip() else ""
        if rest.strip():
            self._stream(Live.model_validate({"type": kind, "text": rest}))
        self._streamed[kind] = ""

    def _announce(self, action: Action) -> None:
        self._page.line(_shortened(heading(action)), "cyan", "  ")

    def _result(self, result: Result) -> None:
        page, streamed = self._page, self._streamed["output"]
        self._streamed["output"] = ""
        match result:
            case CommandResult():
                if rest := _unseen(result, streamed):
                    page.line(_shortened(rest), "dim", INDENT)
                if result.ended_by or result.exit_code:
                    ending = ENDINGS.get(result.ended_by or result.limit or "")
                    page.line(ending or f"exit code {result.exit_code}", "red", INDENT)
            case EditResult():
                page.patch(_shortened(result.diff, 40), INDENT)
            case ErrorResult():
                page.line(_shortened(result.message), "red", INDENT)
            case TextResult():
                page.line(_shortened(result.text), "dim", INDENT)
            case FileResult():
                page.line(count(result.total_lines, "line"), "dim", INDENT)
            case WriteResult():
                page.line(count(result.size, "byte"), "dim", INDENT)
            case MatchesResult():
                page.line(_shortened("\n".join(result.lines), 6) or "no matches", "dim", INDENT)
            case JobsResult():
                page.line(count(len(result.jobs), "job"), "dim", INDENT)


def heading(action: Action) -> str:
    arguments = action.arguments
    if action.tool == "bash":
        return f"$ {arguments.get('command', '')}{'  (in the background)' if arguments.get('background') else ''}"
    named = (str(arguments[name]) for name in ("action", "job", "pattern", "path", "host") if name in arguments)
    return f"{action.tool} {shlex.join(named)}"


def describe_usage(usage: Usage) -> str:
    cached = f" ({usage.cache_read_tokens:,} from cache)" if usage.cache_read_tokens else ""
    cost = "price unknown" if usage.cost_usd is None else f"${usage.cost_usd:.{2 if usage.cost_usd >= 0.1 else 4}f}"
    return f"{usage.input_tokens:,} tokens in{cached}, {usage.output_tokens:,} out, {cost}"


def _unseen(result: CommandResult, streamed: str) -> str:
    """The lines of the output that were not shown live, where the two streams came mixed."""
    seen = Counter(streamed.splitlines())
    unseen = []
    for line in result.stdout.splitlines() + result.stderr.splitlines():
        seen[line] -= 1
        if seen[line] < 0:
            unseen.append(line)
    return "\n".join(unseen).strip("\n")


def _shortened(text: str, most: int = SHOWN_LINES) -> str:
    lines = [line if len(line) <= 400 else f"{line[:400]}..." for line in text.splitlines()]
    if len(lines) > most + 1:
        lines[most // 3 : -(most - most // 3)] = [f"... {len(lines) - most} more lines"]
    return "\n".join(lines)
