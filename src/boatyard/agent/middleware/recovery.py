"""What to do when a model call fails: wait, leave something out, or give up and say why. Each is bounded."""

import asyncio
import random
from datetime import UTC, datetime, timedelta

from boatyard.agent.turn import Turn
from boatyard.events.results import ImageResult
from boatyard.events.state import SessionState
from boatyard.events.types import ContextTrimmed, Event, ModelFailed, Notice, Omission, StatusChanged

ATTEMPTS = {"passing": 8, "empty": 3, "overflow": 3, "image": 2, "signature": 2}
LONGEST_WAIT_SECONDS = 600
CONTINUATIONS = 3


async def before_model(turn: Turn) -> Event | None:
    state = turn.state
    if not state.failures:
        return None
    failed = state.failures[-1]
    attempts = sum(earlier.failure == failed.failure for earlier in state.failures)
    if failed.failure == "quota" or (failed.retry_after or 0) > LONGEST_WAIT_SECONDS:
        return StatusChanged(status="paused", reason=failed.message, cause=failed.seq)
    if attempts >= ATTEMPTS.get(failed.failure, 1):
        tries = f" (tried {attempts} times)" if attempts > 1 else ""
        return StatusChanged(status="failed", reason=failed.message + tries, cause=failed.seq)
    if failed.failure == "passing":
        await _wait(turn, failed, failed.retry_after or min(2 ** (attempts - 1), 30) * random.uniform(0.75, 1.25))
    elif failed.failure != "empty" and state.trimmed_at < failed.seq:
        return _trim(state, failed) or StatusChanged(status="failed", reason=failed.message, cause=failed.seq)
    return None


async def at_end(turn: Turn) -> Event | None:
    """A reply that the output limit cut off is not a finished one."""
    state = turn.state
    if state.stop or not state.steps or not state.steps[-1].reply.cut_off:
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
    if failed.failure == "image":
        omit, seqs = "images", [o.seq for s in state.steps for o in s.observations if isinstance(o.result, ImageResult)]
    elif failed.failure == "signature":
        omit, seqs = "thinking", [step.reply.seq for step in state.steps if any(p.native for p in step.reply.parts)]
    else:
        omit, seqs = "history", [step.reply.seq for step in state.steps]
    if not (sent := [seq for seq in seqs if seq > state.trimmed.get(omit, 0)]):
        return None
    return ContextTrimmed(cause=failed.seq, omit=omit, through=sent[(len(sent) - 1) // 2 if omit == "history" else -1])
