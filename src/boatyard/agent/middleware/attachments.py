"""What a person attached is in the sandbox before any tool runs, also after the sandbox has been rebuilt."""

from contextlib import suppress

from boatyard.agent.middleware import Run
from boatyard.agent.turn import Turn
from boatyard.events.results import Result
from boatyard.events.types import Action
from boatyard.guest.protocol import LinkClosed
from boatyard.sandbox.guest import GuestError


async def around_tool(turn: Turn, action: Action, run: Run) -> Result:
    for attachment in turn.state.attachments:
        with suppress(GuestError, LinkClosed):  # the tool will meet the same trouble, and report it
            await (await turn.workspace.guest()).put(
                attachment.path, turn.log.blobs.stream(turn.driver.session, attachment.blob)
            )
    return await run()
