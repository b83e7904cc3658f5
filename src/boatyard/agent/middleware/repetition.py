"""An agent that makes the same calls and gets the same results is warned, and then stopped."""

from boatyard.agent.turn import Turn
from boatyard.events.results import CommandResult
from boatyard.events.state import SessionState, Step
from boatyard.events.types import Event, Notice, StatusChanged

CYCLES = {1: 4, 2: 4, 3: 6}
"""For a cycle of so many steps, how many steps of it earn a warning. As many again end the turn."""
WARNING = "You are repeating the same calls and getting the same results. Try another way, or report what blocks you."


async def before_model(turn: Turn) -> Event | None:
    state = turn.state
    for period, enough in CYCLES.items():
        if (length := _cycling(state, period, 2 * enough)) < enough:
            continue
        heard = [state.inbox, *(step.inputs for step in reversed(state.steps[-length:]))]
        since_warning = next(
            (at for at, inputs in enumerate(heard) if any(item.text == WARNING for item in inputs)), None
        )
        if since_warning is None:
            return Notice(topic="repetition", audience="model", needs_reply=True, text=WARNING)
        if since_warning >= enough:
            reason = f"The agent made no progress for {length} steps: it kept repeating itself, despite a warning."
            return StatusChanged(status="failed" if state.created.parent else "paused", reason=reason, limit="progress")
        break
    return None


def _cycling(state: SessionState, period: int, most: int) -> int:
    """How many of the latest steps form a cycle, since a person last stepped in."""
    recent = [step for step in reversed(state.steps[-most:]) if step.reply.seq > state.person_at]
    differing = (at for at in range(period, len(recent)) if not _same(recent[at], recent[at - period]))
    return next(differing, len(recent))


def _same(one: Step, other: Step) -> bool:
    calls = [[(action.tool, action.arguments) for action in step.actions] for step in (one, other)]
    return bool(one.actions) and calls[0] == calls[1] and _results(one) == _results(other)


def _results(step: Step) -> list[object]:
    """Waiting for a job that still runs is not going in circles, and where its output was saved is no news."""
    results: list[object] = []
    for action, observation in zip(step.actions, step.observations, strict=True):
        if not isinstance(result := observation.result, CommandResult):
            results.append(result)
        elif result.exit_code is None and action.arguments.get("wait"):
            results.append(observation.seq)
        else:
            results.append((result.exit_code, result.stdout, result.stderr))
    return results
