"""A tool that is safe to repeat is tried again after a passing failure, which spares the model a step."""

import asyncio

from boatyard.agent.middleware import Run
from boatyard.agent.turn import Turn
from boatyard.events.results import ErrorResult, Result
from boatyard.events.types import Action

PAUSES = (0.5, 2)


async def around_tool(turn: Turn, action: Action, run: Run) -> Result:
    """Only such a tool says `retry`."""
    for pause in PAUSES:
        if not (isinstance(result := await run(), ErrorResult) and result.retry):
            return result
        await asyncio.sleep(pause)
    return await run()
