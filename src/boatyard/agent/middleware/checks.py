"""When the agent says that it has finished, the repository's checks run. Failures go back to it, a few times."""

from contextlib import suppress
from functools import partial

from boatyard.agent.render import render
from boatyard.agent.turn import Turn
from boatyard.errors import Unavailable
from boatyard.events.results import CommandResult
from boatyard.events.types import Check, Checked, Event, Live, Notice
from boatyard.guest.protocol import LinkClosed

CHANCES = 3


async def at_end(turn: Turn) -> Event | None:
    state, checked = turn.state, turn.state.checked
    reply = state.last_reply.seq if state.last_reply else None
    is_due = turn.workspace.state.has_uncommitted_work or state.nudges["checks"] or (checked and not checked.checks)
    if not is_due or not (config := (await turn.workspace.recipe()).config).checks:
        return None
    if not checked or (checked.cause != reply and not state.adopting):
        checks = [] if state.is_cut_short else await _run_all(turn, reply, config.checks, config.check_timeout)
        return Checked(cause=reply, checks=checks)
    failed = [check for check in checked.checks if not check.passed]
    if not failed or state.is_cut_short or state.adopting or state.nudges["checks"] >= CHANCES:
        return None
    reports = "\n\n".join(f"$ {check.command}\n{render(check.result)}" for check in failed[:3])
    text = f"The repository's checks fail. Mend the cause without weakening them, or say why you cannot.\n\n{reports}"
    return Notice(topic="checks", audience="model", needs_reply=True, text=text)


async def _run_all(turn: Turn, reply: int | None, commands: list[str], seconds: float) -> list[Check]:
    """Each is named after the reply, so that a worker that comes back joins the run. A stop leaves none."""
    checks, name = [], ""
    async with turn.stoppable():
        for number, command in enumerate(commands):
            name = f"check-{reply}-{number}"
            turn.show(Live(type="check", text=command))
            checks.append(Check(command=command, result=await _run(turn, name, command, seconds)))
        return checks
    with suppress(LinkClosed):
        await (await turn.workspace.guest()).halt(turn.driver, name)
    return []


async def _run(turn: Turn, name: str, command: str, seconds: float) -> CommandResult:
    """In a fresh shell, so that nothing the agent has exported can sway it."""
    call = {"do": "run", "command": command, "timeout": seconds, "fresh": True}
    for _ in range(2):
        with suppress(LinkClosed):
            outcome = await (await turn.workspace.guest()).act(turn.driver, name, call, partial(_show, turn))
            failure = CommandResult(exit_code=126, stdout="", stderr=getattr(outcome, "message", ""))
            return outcome if isinstance(outcome, CommandResult) else failure
    raise Unavailable(f"The sandbox keeps dying during the check `{command}`.")


def _show(turn: Turn, output: bytes) -> None:
    turn.show(Live(type="output", text=output.decode(errors="replace")))
