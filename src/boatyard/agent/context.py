"""What the model is shown: a view of the log, in which each step is rendered once and then stays the same."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass

from pydantic_core import to_json

from boatyard.agent.render import render, spoken
from boatyard.events.results import ImageResult
from boatyard.events.state import Input, SessionState, Step
from boatyard.events.types import Action, Observation, Omission, UserMessage
from boatyard.models.interface import AnsweredCall, Exchange, Image, Message, Preamble, Prompt
from boatyard.store.blobs import Blobs

BYTES_PER_TOKEN, IMAGE_TOKENS, CALL_TOKENS = 3.5, 1600, 50
BULKY_CHARACTERS, KEPT_CHARACTERS = 600, 200


@dataclass(frozen=True)
class Weight:
    """Roughly, in tokens."""

    whole: float
    bulky: float
    """The part that masking would free."""


class Context:
    def __init__(self, preamble: Preamble, session_id: str, blobs: Blobs) -> None:
        self.preamble, self._session_id, self._blobs = preamble, session_id, blobs
        self._rules: tuple[str, dict[Omission, int]] | None = None
        self._messages: list[Message] = []
        self._tokens = 0.0
        self.weights: list[Weight] = []
        """Of each step in the state."""
        self.call_ids: set[str] = set()

    async def update(self, state: SessionState) -> None:
        model, trimmed = state.model, state.trimmed
        if self._rules != (model, trimmed):
            self._rules, self._messages, self.weights, self.call_ids = None, [], [], set()
            await self._say(self._messages, state.earlier, trimmed)
            if state.summary:
                _add(self._messages, Prompt(f"<notice>{state.summary}</notice>"))
            self._rules, self._tokens = (model, trimmed), _tokens(self.preamble) + sum(map(_tokens, self._messages))
        for step in state.steps[len(self.weights) :]:
            prompts: list[Message] = []
            await self._say(prompts, step.inputs, trimmed)
            exchange = await self._exchange(step, model, trimmed)
            for message in (*prompts, exchange):
                _add(self._messages, message)
            bulky = sum(
                _tokens(call) for call in exchange.calls.values() if call.image or len(call.result) > BULKY_CHARACTERS
            )
            self.weights.append(Weight(sum(map(_tokens, (*prompts, exchange))), bulky))
            self._tokens += self.weights[-1].whole
            self.call_ids.update(exchange.calls)

    def tokens(self, state: SessionState) -> float:
        """The size of the next request, by our own estimate or the provider's last count, whichever is more."""
        reply = state.last_reply
        counted = reply.usage.input_tokens + self.weights[-1].whole if reply and reply.seq > state.trimmed_at else 0
        return max(self._tokens, counted) + sum(_tokens(item.text) for item in state.inbox)

    async def messages(self, state: SessionState) -> tuple[list[Message], int]:
        """For the next request, with the seq of the last event that they take into account."""
        seen, inbox = state.seq, list(state.inbox)
        await self.update(state)
        await self._say(messages := self._messages.copy(), inbox, state.trimmed)
        return messages, seen

    async def _say(self, messages: list[Message], inputs: Sequence[Input], trimmed: dict[Omission, int]) -> None:
        for item in inputs:
            if not isinstance(item, UserMessage):
                _add(messages, Prompt(f"<notice>{item.text}</notice>"))
                continue
            attached = item.attachments if item.seq > max(trimmed.get("images", 0), trimmed.get("history", 0)) else []
            images = [await self._image(each.image_type, each.blob) for each in attached if each.image_type]
            _add(messages, Prompt(spoken(item), images))

    async def _exchange(self, step: Step, model: str, trimmed: dict[Omission, int]) -> Exchange:
        parts = step.reply.parts
        if step.reply.model != model or step.reply.seq <= trimmed.get("thinking", 0):
            # Thinking and signatures mean something only to the model that made them.
            parts = [part.model_copy(update={"native": {}}) for part in parts if part.kind != "thinking"]
        calls = [await self._answered(*pair, trimmed) for pair in zip(step.actions, step.observations, strict=True)]
        return Exchange(parts, {call.id: call for call in calls})

    async def _answered(self, action: Action, observation: Observation, trimmed: dict[Omission, int]) -> AnsweredCall:
        result, image = observation.result, None
        text = render(result)
        if observation.seq <= trimmed.get("output", 0):
            if len(text) > BULKY_CHARACTERS or isinstance(result, ImageResult):
                text = f"{text[:KEPT_CHARACTERS]}\n[The rest is left out to save room.]"
        elif isinstance(result, ImageResult) and observation.seq <= trimmed.get("images", 0):
            text += " It is left out, because the model's provider refused it."
        elif isinstance(result, ImageResult):
            image = await self._image(result.media_type, result.blob)
        # Providers check the names of past calls too, and a model can invent any.
        return AnsweredCall(
            action.call_id, re.sub(r"[^a-zA-Z0-9_-]", "_", action.tool[:64]), action.arguments, text, image
        )

    async def _image(self, media_type: str, blob: str) -> Image:
        return Image(media_type, await asyncio.to_thread(self._blobs.get, self._session_id, blob))


def _add(messages: list[Message], message: Message) -> None:
    """Some chat templates refuse two user messages in a row, so those are joined."""
    if isinstance(message, Prompt) and messages and isinstance(last := messages[-1], Prompt):
        messages[-1] = Prompt(f"{last.text}\n\n{message.text}", [*last.images, *message.images])
    else:
        messages.append(message)


def _tokens(item: str | Preamble | Message | AnsweredCall) -> float:
    match item:
        case str():
            return len(item.encode()) / BYTES_PER_TOKEN
        case Preamble():
            return len(to_json(item)) / BYTES_PER_TOKEN
        case Prompt():
            return _tokens(item.text) + IMAGE_TOKENS * len(item.images)
        case AnsweredCall():
            return _tokens(item.result) + IMAGE_TOKENS * bool(item.image)
        case Exchange():
            said = sum(_tokens(part.text) for part in item.parts)
            return said + sum(
                _tokens(call) + len(to_json(call.arguments)) / BYTES_PER_TOKEN + CALL_TOKENS
                for call in item.calls.values()
            )
