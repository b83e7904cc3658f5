"""A turn's changes are committed and reach the session's branch, whether or not the model thought of it."""

import textwrap

from boatyard.agent.endings import shortcomings
from boatyard.agent.middleware.approvals import refusal_of, rule_for
from boatyard.agent.turn import Turn
from boatyard.events.state import SessionState
from boatyard.events.types import Event, Notice, StatusChanged

CHANCES = 2


async def at_end(turn: Turn) -> Event | None:
    state, workspace = turn.state, turn.workspace
    if workspace.state.has_uncommitted_work and (
        refusal := await workspace.commit(turn.driver, state.seq, _message(state))
    ):
        if state.stop or state.nudges["commit"] >= CHANCES:
            return StatusChanged(
                status="failed", reason=f"The work is kept but could not be committed. {refusal[-1000:]}"
            )
        text = f"Your work could not be committed. Mend the cause, without bypassing any hook.\n{refusal}"
        return Notice(topic="commit", audience="model", needs_reply=True, text=text)
    if (
        workspace.record.publishes
        and workspace.record.repo
        and workspace.state.is_ahead_of_branch
        and await _may_publish(turn)
    ):
        await workspace.publish(turn.driver)
    return None


async def _may_publish(turn: Turn) -> bool:
    if turn.state.stop:  # nobody can be asked
        return await rule_for(turn, "publish") == "allow"
    workspace = turn.workspace
    return not await refusal_of(turn, f"push {workspace.state.commit} to {workspace.record.branch}", "publish")


def _message(state: SessionState) -> str:
    """The request as the subject, and the agent's report as the body."""
    if state.rewound:
        return f"Restore the files as they were at step {state.rewound.to}"
    if state.adopting and state.attempt and state.attempt.actor != "system":
        return f"Take the work of the attempt {state.attempt.session}"
    request = (state.request.text if state.request else "Save the work so far").strip().splitlines()[0]
    subject = textwrap.shorten(request[:200], 72, placeholder="...").removeprefix("...") or request[:72]
    report = "The turn was stopped before it finished." if state.stop or not state.steps else state.steps[-1].reply.text
    return f"{subject[:1].upper()}{subject[1:]}\n\n{report[:10_000]}\n\n{shortcomings(state) or ''}"
