"""What the model is shown: a view of the log, in which each step is rendered once and then stays the same."""

import asyncio
import re
from collections.abc import Sequence

from boatyard.agent.render import render
from boatyard.events.results import ImageResult
from boatyard.events.state import Input, SessionState, Step
from boatyard.events.types import Action, Observation, Omission, UserMessage
from boatyard.models.interface import AnsweredCall, Exchange, Image, Message, Preamble, Prompt, Request
from boatyard.store.blobs import Blobs

DROPPED = (
    "<notice>Your earlier steps were dropped here to fit the context window. The files keep your changes.</notice>"
)


class Context:
    def __init__(self, preamble: Preamble, session_id: str, blobs: Blobs) -> None:
        self._preamble, self._session_id, self._blobs = preamble, session_id, blobs
        self._rules: tuple[str, dict[Omission, int]] | None = None
        self._messages: list[Message] = []
        self._steps_rendered = 0
        self.call_ids: set[str] = set()

    async def request(self, state: SessionState) -> tuple[Request, int]:
        """The next request, and the seq of the last event that it takes into account."""
        seen, inbox, model, trimmed = state.seq, list(state.inbox), state.model, state.trimmed
        if self._rules != (model, trimmed):
            self._rules, self._messages, self._steps_rendered = (model, trimmed), [], 0
        for step in state.steps[self._steps_rendered :]:
            dropped = step.reply.seq <= trimmed.get("history", 0)
            exchange = None if dropped else await self._exchange(step, model, trimmed)
            _say(self._messages, [item for item in step.inputs if not dropped or isinstance(item, UserMessage)])
            if exchange:
                self._messages.append(exchange)
            elif not (isinstance(last := self._messages[-1], Prompt) and last.text.endswith(DROPPED)):
                _add_text(self._messages, DROPPED)
            self.call_ids.update(action.call_id for action in step.actions)
            self._steps_rendered += 1
        messages = self._messages.copy()
        _say(messages, inbox)
        return Request(self._preamble, messages, len(state.steps)), seen

    async def _exchange(self, step: Step, model: str, trimmed: dict[Omission, int]) -> Exchange:
        parts = step.reply.parts
        if step.reply.model != model or step.reply.seq <= trimmed.get("thinking", 0):
            # Thinking and signatures mean something only to the model that made them.
            parts = [part.model_copy(update={"native": {}}) for part in parts if part.kind != "thinking"]
        calls = [
            await self._answered(action, observation, with_image=observation.seq > trimmed.get("images", 0))
            for action, observation in zip(step.actions, step.observations, strict=True)
        ]
        return Exchange(parts, {call.id: call for call in calls})

    async def _answered(self, action: Action, observation: Observation, *, with_image: bool) -> AnsweredCall:
        result, image = observation.result, None
        text = render(result)
        if isinstance(result, ImageResult) and with_image:
            image = Image(result.media_type, await asyncio.to_thread(self._blobs.get, self._session_id, result.blob))
        elif isinstance(result, ImageResult):
            text += " It is left out, because the model's provider refused it."
        # Providers check the names of past calls too, and a model can invent any.
        return AnsweredCall(
            action.call_id, re.sub(r"[^a-zA-Z0-9_-]", "_", action.tool[:64]), action.arguments, text, image
        )


def _say(messages: list[Message], inputs: Sequence[Input]) -> None:
    for item in inputs:
        _add_text(messages, item.text if isinstance(item, UserMessage) else f"<notice>{item.text}</notice>")


def _add_text(messages: list[Message], text: str) -> None:
    """Some chat templates refuse two user messages in a row, so those are joined."""
    if messages and isinstance(last := messages[-1], Prompt):
        messages[-1] = Prompt(f"{last.text}\n\n{text}")
    else:
        messages.append(Prompt(text))
