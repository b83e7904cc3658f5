"""Running one action. Whatever goes wrong with a tool, the model gets a result."""

import asyncio
import codecs
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from boatyard.agent.turn import Turn
from boatyard.errors import BoatyardError, Unavailable, explained
from boatyard.events.results import ErrorResult, ImageResult, Result
from boatyard.events.types import Action, Live, Question, UserMessage
from boatyard.guest.protocol import LinkClosed, TooLong
from boatyard.sandbox.guest import Fenced, ImageData, Outcome, Unstarted
from boatyard.store.blobs import Blobs
from boatyard.store.log import Superseded

logger = logging.getLogger(__name__)

LINK_ATTEMPTS = 3
UNKNOWN = ErrorResult(
    message="The sandbox went away, so the outcome of this call is unknown: it may have run wholly, in part, or not "
    "at all. It was not repeated. Check before you run it again."
)
NOT_RUN = ErrorResult(message="The user stopped the turn, and this call did not run.", retry=True)


OVERTAKEN = ErrorResult(message="The user has written meanwhile, so they were not asked. Read that first.", retry=True)


class Unanswered(Exception):
    """Ends the turn. With the answer, the action runs again from its top."""

    def __init__(self, question: Question) -> None:
        self.question = question


@dataclass
class ToolContext:
    """What a tool can reach."""

    turn: Turn
    action: Action
    _asked: int = 0

    async def run(self) -> Result:
        action, tools = self.action, self.turn.agent.tools
        if action.malformed:
            return ErrorResult(message=f"{action.malformed} The call did not run.")
        if action.tool not in tools:
            return ErrorResult(message=f"There is no tool {action.tool}. The tools are {', '.join(tools)}.")
        try:
            return await tools[action.tool].call(self, action.arguments)
        except (BoatyardError, Fenced, Superseded, Unanswered):
            raise  # no sandbox to be had, no longer our turn, or a person is needed: the action stays to be done
        except Exception as error:
            if known := explained(error):
                raise known from error
            logger.exception("The tool %s failed", action.tool)
            return ErrorResult(message=f"The tool failed: {error}")

    def ask(self, topic: str, text: str, options: Sequence[str] = ()) -> UserMessage:
        """A person's answer. Until there is one, this does not return, and the session waits."""
        self._asked += 1
        if self._asked <= len(answers := self.turn.state.answers):
            return answers[self._asked - 1]
        raise Unanswered(Question(cause=self.action.seq, topic=topic, text=text, options=list(options)))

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
                return await as_result(turn.log.blobs, turn.driver.session, outcome)
        raise Unavailable(f"The link to the sandbox broke {LINK_ATTEMPTS} times in a row ({cause}).")


async def abandon(turn: Turn, action: Action) -> Result:
    """End an action that a stop has overtaken, and say how far it got."""
    outcome: Outcome = Unstarted(kind="unstarted")
    if turn.state.sandbox_ready:
        try:
            outcome = await (await turn.workspace.guest()).halt(turn.driver, str(action.seq))
        except LinkClosed:
            return UNKNOWN
    return UNKNOWN if turn.state.in_doubt is action else await as_result(turn.log.blobs, turn.driver.session, outcome)


async def as_result(blobs: Blobs, session_id: str, outcome: Outcome) -> Result:
    if isinstance(outcome, ImageData):
        blob = await asyncio.to_thread(blobs.put, session_id, outcome.data)
        return ImageResult(path=outcome.path, media_type=outcome.media_type, blob=blob)
    return NOT_RUN if isinstance(outcome, Unstarted) else outcome
