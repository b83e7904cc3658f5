"""One call to the model, as events."""

import json
from typing import Any
from uuid import uuid4

from boatyard.agent.turn import Turn
from boatyard.events.types import Action, AgentMessage, Event, ModelFailed
from boatyard.events.values import Part
from boatyard.models.failures import ModelError
from boatyard.models.interface import Call, Reply

MAX_NESTING = 50


async def consult_model(turn: Turn) -> list[Event]:
    name = turn.state.model
    model = await turn.models.get(name)
    request, seen = await turn.context.request(turn.state)
    try:
        reply = await model.reply(request, turn.show)
    except ModelError as error:
        return [ModelFailed(cause=seen, failure=error.failure, message=str(error), retry_after=error.retry_after)]
    if not reply.calls and not any(part.kind == "text" and part.text.strip() for part in reply.parts):
        return [ModelFailed(cause=seen, failure="empty", message=f"{name} gave an empty reply.", usage=reply.usage)]

    parts = _sendable(reply, turn.context.call_ids)
    call_ids = [part.call_id for part in parts if part.call_id]
    return [
        AgentMessage(cause=seen, model=name, parts=parts, usage=reply.usage, cut_off=reply.cut_off),
        *(_action(call_id, call, reply.cut_off) for call_id, call in zip(call_ids, reply.calls, strict=True)),
    ]


def _sendable(reply: Reply, used_ids: set[str]) -> list[Part]:
    """The parts as providers will take them back: no blank text, and each call with an id of its own."""
    parts, ours = [], set()
    for part in reply.parts:
        if part.kind == "call":
            if not part.call_id or part.call_id in used_ids or part.call_id in ours:
                part = part.model_copy(update={"call_id": f"call_{uuid4().hex[:24]}"})
            ours.add(part.call_id)
        if part.kind != "text" or part.text.strip():
            parts.append(part)
    return parts


def _action(call_id: str, call: Call, cut_off: bool) -> Action:
    tool = call.tool or "unnamed"
    try:
        arguments = json.loads(call.arguments or ("" if cut_off else "{}"), parse_constant=str)
        if isinstance(arguments, dict) and _is_shallow(arguments, MAX_NESTING):
            return Action(call_id=call_id, tool=tool, arguments=arguments)
        problem = f"The arguments must be a JSON object, nested at most {MAX_NESTING} deep."
    except (ValueError, RecursionError) as error:
        problem = f"The arguments are not valid JSON ({error})."
        if cut_off:
            problem = "Your reply reached the output limit in the middle of this call. Do it in smaller pieces."
    return Action(call_id=call_id, tool=tool, arguments={}, malformed=problem)


def _is_shallow(value: Any, levels: int) -> bool:
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return levels > 0 and all(_is_shallow(item, levels - 1) for item in inner)
