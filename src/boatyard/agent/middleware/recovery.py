"""What to do when a model call fails: wait, leave something out, fall back, or give up and say why. Each is bounded."""

import asyncio
import random
from datetime import UTC, datetime, timedelta

from boatyard.agent.turn import Turn
from boatyard.events.results import ImageResult
from boatyard.events.state import SessionState
from boatyard.events.types import (
    ContextTrimmed,
    Event,
    FellBack,
    ModelFailed,
    Notice,
    Omission,
    StatusChanged,
    UserMessage,
)

ATTEMPTS = {"passing": 8, "empty": 3, "overflow": 6, "image": 2, "signature": 2}
ATTEMPTS_BEFORE_FALLBACK = {"passing": 2, "empty": 2}
FRUITLESS_OVERFLOWS = 2
LONGEST_WAIT_SECONDS, LONGEST_WAIT_WITH_FALLBACK = 600, 10
CONTINUATIONS = 3


async def before_model(turn: Turn) -> Event | None:
    state = turn.state
    if not state.failures:
        return None
    failed = state.failures[-1]
    attempts = sum(earlier.failure == failed.failure for earlier in state.failures)
    spare = next(
        (name for name in turn.settings.fallback_models if name not in (state.chosen_model, *state.fallbacks)), None
    )
    allowed = (ATTEMPTS | ATTEMPTS_BEFORE_FALLBACK if spare else ATTEMPTS).get(failed.failure, 1)
    must_wait = failed.failure == "quota" or (failed.retry_after or 0) > (
        LONGEST_WAIT_WITH_FALLBACK if spare else LONGEST_WAIT_SECONDS
    )
    fruitless = sum(earlier.failure == "overflow" and earlier.seq > state.trimmed_at for earlier in state.failures)
    if not must_wait and attempts < allowed and fruitless <= FRUITLESS_OVERFLOWS:
        if failed.failure == "passing":
            await _wait(turn, failed, failed.retry_after or min(2 ** (attempts - 1), 30) * random.uniform(0.75, 1.25))
        if failed.failure not in ("image", "signature") or state.trimmed_at > failed.seq:
            return None  # after an overflow, the condensers make room
        if trimmed := _trim(state, failed):
            return trimmed
    if spare:
        return FellBack(cause=failed.seq, model=spare)
    tries = f" (tried {attempts} times)" if attempts > 1 and not must_wait else ""
    return StatusChanged(status="paused" if must_wait else "failed", reason=failed.message + tries, cause=failed.seq)


async def at_end(turn: Turn) -> Event | None:
    """A reply that the output limit cut off is not a finished one."""
    state = turn.state
    if state.is_cut_short or not state.last_reply or not state.last_reply.cut_off:
        return None
    if state.nudges["cut_off"] >= CONTINUATIONS:
        return StatusChanged(status="failed", reason=f"{state.model} keeps running into its output limit.")
    text = "Your reply was cut off by the output limit. Go on from there, more briefly."
    return Notice(topic="cut_off", audience="model", needs_reply=True, text=text)


async def _wait(turn: Turn, failed: ModelFailed, seconds: float) -> None:
    remaining = (failed.time + timedelta(seconds=seconds) - datetime.now(UTC)).total_seconds()
    if remaining > 0:
        await turn.record(Notice(topic="retry", cause=failed.seq, text=f"Trying again in {max(remaining, 1):.0f} s."))
        await asyncio.sleep(min(remaining, seconds))


def _trim(state: SessionState, failed: ModelFailed) -> ContextTrimmed | None:
    """Leave out what the provider objects to, if there is any."""
    omit: Omission
    if failed.failure == "signature":
        omit, seqs = "thinking", [step.reply.seq for step in state.steps if any(p.native for p in step.reply.parts)]
    else:
        inputs = [*(item for step in state.steps for item in step.inputs), *state.inbox]
        omit, seqs = "images", [m.seq for m in inputs if isinstance(m, UserMessage) and m.attachments]
        seqs += [o.seq for step in state.steps for o in step.observations if isinstance(o.result, ImageResult)]
    is_sent = max(seqs, default=0) > state.trimmed.get(omit, 0)
    return ContextTrimmed(cause=failed.seq, omit=omit, through=max(seqs)) if is_sent else None
