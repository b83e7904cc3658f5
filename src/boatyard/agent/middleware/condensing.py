"""Keeping the context within the model's window, and a step's cost flat however long the session is.

Any change to the past breaks the provider's cache. So nothing changes until the context is full, and then a condenser
acts only if it frees a good part of it. They are tried in order, the least lossy first.
"""

import json
from contextlib import suppress
from dataclasses import dataclass

from boatyard.agent.context import BYTES_PER_TOKEN, Weight
from boatyard.agent.render import checklist, render
from boatyard.agent.replies import consult_aside
from boatyard.agent.turn import Turn
from boatyard.errors import Invalid
from boatyard.events.state import Step
from boatyard.events.types import ContextTrimmed
from boatyard.events.values import Usage

FULL = 0.8
MOST_STEPS, MOST_RECENT_STEPS = 200, 40
MAX_SUMMARY_CHARACTERS = 12_000


@dataclass(frozen=True)
class Pressure:
    room: float
    weights: list[Weight]
    is_too_large: bool
    """If not, it only has too many steps."""
    has_overflowed: bool

    @property
    def old(self) -> int:
        """How many steps come before the recent ones, which are the last and those that fit a quarter of the room."""
        count, kept = len(self.weights) - 1, self.weights[-1].whole
        while (
            count > max(len(self.weights) - MOST_RECENT_STEPS, 0)
            and (kept := kept + self.weights[count - 1].whole) <= self.room / 4
        ):
            count -= 1
        return count


async def before_model(turn: Turn) -> ContextTrimmed | None:
    state, context = turn.state, (await turn.briefing()).context
    if not state.steps:
        return None
    await context.update(state)
    room, failures = await _room(turn, state.model), state.failures
    is_too_large = context.tokens(state) > room
    if is_too_large or len(state.steps) > MOST_STEPS:
        has_overflowed = bool(failures) and failures[-1].failure == "overflow" and failures[-1].seq > state.trimmed_at
        pressure = Pressure(room, context.weights, is_too_large, has_overflowed)
        for condenser in (mask_old_output, summarise_old_steps, mask_all_output, summarise_all_steps):
            if trimmed := await condenser(turn, pressure):
                return trimmed
    return None


async def mask_old_output(turn: Turn, pressure: Pressure) -> ContextTrimmed | None:
    if pressure.is_too_large and sum(weight.bulky for weight in pressure.weights[: pressure.old]) >= pressure.room / 3:
        return ContextTrimmed(omit="output", through=turn.state.steps[pressure.old].reply.seq)
    return None


async def summarise_old_steps(turn: Turn, pressure: Pressure) -> ContextTrimmed | None:
    freed = sum(weight.whole for weight in pressure.weights[: pressure.old])
    if pressure.old and (freed >= pressure.room / 4 or pressure.has_overflowed or not pressure.is_too_large):
        return await _summarise(turn, turn.state.steps[: pressure.old])
    return None


async def mask_all_output(turn: Turn, pressure: Pressure) -> ContextTrimmed | None:
    freed = sum(weight.bulky for weight in pressure.weights)
    if freed and (freed >= pressure.room / 2 or pressure.has_overflowed):
        return ContextTrimmed(omit="output", through=turn.state.seq)
    return None


async def summarise_all_steps(turn: Turn, pressure: Pressure) -> ContextTrimmed | None:
    return await _summarise(turn, turn.state.steps) if pressure.has_overflowed else None


async def _room(turn: Turn, model: str) -> float:
    window = turn.state.windows.get(model)
    with suppress(Invalid):  # the call itself will say so
        window = window or (await turn.models.get(model)).window
    return min(FULL * window, turn.settings.context_tokens) if window else turn.settings.context_tokens


async def _summarise(turn: Turn, steps: list[Step]) -> ContextTrimmed:
    """If no model can write it, the summary is a list of the calls that were made."""
    state, story = turn.state, "\n\n".join(map(_told, steps))
    most = int(min(await _room(turn, state.model) * BYTES_PER_TOKEN / 5, MAX_SUMMARY_CHARACTERS))
    notes, usage, model = "", Usage(), state.model
    for model in dict.fromkeys((turn.settings.summary_model or state.model, state.model)):
        fits = int(await _room(turn, model) * BYTES_PER_TOKEN * 0.6)
        earlier = f"# Earlier notes\n\n{state.summary}\n\n" if state.summary else ""
        notes, usage = await consult_aside(turn, model, "summary.md", f"{earlier}# Steps\n\n{_clipped(story, fits)}")
        if notes:
            break
    calls = "\n".join(
        f"{action.tool} {json.dumps(action.arguments)[:120]}" for step in steps for action in step.actions
    )
    notes = notes or f"{state.summary or ''}\nNo notes could be made of these calls:\n{calls}".strip()
    todos = f"\n\nYour to-do list:\n{checklist(state.todos)}" if state.todos else ""
    summary = f"Your earlier steps were condensed into these notes.\n\n{_clipped(notes, most)}{todos}"
    return ContextTrimmed(omit="history", through=steps[-1].reply.seq, summary=summary, model=model, usage=usage)


def _told(step: Step) -> str:
    lines = [
        f"{'User' if item.type == 'user_message' else 'Notice'}: {_clipped(item.text, 8000)}" for item in step.inputs
    ]
    lines += [f"Agent: {step.reply.text}"] if step.reply.text else []
    for action, observation in zip(step.actions, step.observations, strict=True):
        lines.append(f"Call: {action.tool} {_clipped(json.dumps(action.arguments, ensure_ascii=False), 1000)}")
        lines.append(f"Result: {_clipped(render(observation.result), 1500)}")
    return "\n".join(lines)


def _clipped(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most // 3]}\n[...]\n{text[-(most * 2 // 3 or 1) :]}"
