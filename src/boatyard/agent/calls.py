"""Running one action. Whatever goes wrong with a tool, the model gets a result."""

import asyncio
import codecs
import logging
from dataclasses import dataclass
from typing import Any

from boatyard.agent.turn import Turn
from boatyard.errors import BoatyardError, Unavailable, explained
from boatyard.events.results import ErrorResult, ImageResult, Result
from boatyard.events.types import Action, Live
from boatyard.guest.link import LinkClosed, TooLong
from boatyard.sandbox.guest import Fenced, ImageData, Outcome, Unstarted

logger = logging.getLogger(__name__)

LINK_ATTEMPTS = 3
UNKNOWN = ErrorResult(
    message="The sandbox went away, so the outcome of this call is unknown: it may have run wholly, in part, or not "
    "at all. It was not repeated. Check before you run it again."
)
NOT_RUN = ErrorResult(message="The user stopped the turn, and this call did not run.", retry=True)


@dataclass
class ToolContext:
    """What a tool can reach."""

    turn: Turn
    action: Action

    async def run(self) -> Result:
        action, tools = self.action, self.turn.agent.tools
        if action.malformed:
            return ErrorResult(message=f"{action.malformed} The call did not run.")
        if action.tool not in tools:
            return ErrorResult(message=f"There is no tool {action.tool}. The tools are {', '.join(tools)}.")
        try:
            return await tools[action.tool].call(self, action.arguments)
        except (BoatyardError, Fenced):
            raise  # no sandbox to be had, or no longer our turn: the action stays to be done
        except Exception as error:
            if known := explained(error):
                raise known from error
            logger.exception("The tool %s failed", action.tool)
            return ErrorResult(message=f"The tool failed: {error}")

    async def in_sandbox(self, do: str, **arguments: Any) -> Result:
        """Have the guest do this action's work, exactly once however often the link or the worker breaks."""
        turn, decoder = self.turn, codecs.getincrementaldecoder("utf-8")("replace")

        def show(output: bytes) -> None:
            turn.show(Live(type="output", text=decoder.decode(output)))

        for _ in range(LINK_ATTEMPTS):
            guest = await turn.workspace.guest()
            if turn.state.in_doubt is self.action:
                return UNKNOWN
            try:
                outcome = await guest.act(turn.driver, str(self.action.seq), {"do": do, **arguments}, show)
            except LinkClosed as error:
                cause = error
            except TooLong as error:
                return ErrorResult(message=f"{error} The call did not run.")
            else:
                return await _as_result(turn, outcome)
        raise Unavailable(f"The link to the sandbox broke {LINK_ATTEMPTS} times in a row ({cause}).")


async def abandon(turn: Turn, action: Action) -> Result:
    """End an action that a stop has overtaken, and say how far it got."""
    outcome: Outcome = Unstarted(kind="unstarted")
    if turn.state.sandbox_ready:
        try:
            outcome = await (await turn.workspace.guest()).halt(turn.driver, str(action.seq))
        except LinkClosed:
            return UNKNOWN
    return UNKNOWN if turn.state.in_doubt is action else await _as_result(turn, outcome)


async def _as_result(turn: Turn, outcome: Outcome) -> Result:
    if isinstance(outcome, ImageData):
        blob = await asyncio.to_thread(turn.log.blobs.put, turn.driver.session, outcome.data)
        return ImageResult(path=outcome.path, media_type=outcome.media_type, blob=blob)
    return NOT_RUN if isinstance(outcome, Unstarted) else outcome
