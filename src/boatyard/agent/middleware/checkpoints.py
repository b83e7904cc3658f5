"""The sandbox never holds the only copy: files are saved while the model thinks, and before anything else runs."""

from boatyard.agent.middleware import Run
from boatyard.agent.turn import Turn
from boatyard.events.results import Result
from boatyard.events.types import Action, Notice
from boatyard.sandbox.guest import GuestError


async def before_model(turn: Turn) -> None:
    turn.workspace.begin_checkpoint(turn.driver, turn.state.last_result)


async def around_tool(turn: Turn, action: Action, run: Run) -> Result:
    try:
        await turn.workspace.checkpoint(turn.driver, turn.state.last_result)
    except GuestError as error:  # the action still runs, since the agent may need it to mend this
        await turn.record(Notice(topic="checkpoint", audience="model", text=f"Your files are not backed up. {error}"))
    return await run()


async def at_end(turn: Turn) -> None:
    await turn.workspace.checkpoint(
        turn.driver, turn.state.last_result if turn.state.stop else turn.state.seq, rescan=True
    )
