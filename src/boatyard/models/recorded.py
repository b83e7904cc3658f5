"""A model that gives the replies of an earlier session again."""

import json
from collections.abc import Callable, Sequence

from boatyard.events.state import not_taken_back
from boatyard.events.types import Action, Event, Live, SessionCreated
from boatyard.events.values import Part, Usage
from boatyard.models.interface import Call, Reply, Request

PREFIX = "replay:"
NOT_REPLAYED = ("ask_user", "request_access", "propose_note", "mcp_call")
"""These need a person, or reach beyond the sandbox."""


def replayed_actions(events: Sequence[Event]) -> list[Action]:
    """Those that were not taken back, and that really ran. What came before a plan was approved changed nothing."""
    standing = not_taken_back(events)
    kept = [event for event in events if event.seq in standing]
    if isinstance(created := events[0] if events else None, SessionCreated) and created.plan:
        kept = kept[
            max((at for at, e in enumerate(kept) if e.type == "question" and e.topic == "plan"), default=len(kept)) :
        ]
    skipped = {e.cause for e in kept if e.type == "observation" and e.result.kind == "error" and e.result.skipped}
    ended = {event.cause for event in kept if event.type == "observation"} - skipped
    return [
        e for e in kept if isinstance(e, Action) and e.seq in ended and e.tool not in NOT_REPLAYED and not e.malformed
    ]


class RecordedModel:
    """All the turns are played as one."""

    window: int | None = None
    is_priced = False

    def __init__(self, events: Sequence[Event]) -> None:
        by_reply: dict[int | None, list[Action]] = {}
        for action in replayed_actions(events):
            by_reply.setdefault(action.cause, []).append(action)
        self._replies = list(by_reply.values())

    async def reply(self, request: Request, show: Callable[[Live], None]) -> Reply:
        if not request.preamble.tools or request.replies_so_far >= len(self._replies):
            return Reply([Part(kind="text", text="That was the last recorded call.")], [], Usage())
        actions = self._replies[request.replies_so_far]
        calls = [Call(action.tool, json.dumps(action.arguments)) for action in actions]
        return Reply([Part(kind="call", call_id=action.call_id) for action in actions], calls, Usage())


def of_child(events: Sequence[Event], call_id: str) -> str:
    """The model that replays the subagent which this call started."""
    asked = {event.seq for event in events if isinstance(event, Action) and event.call_id == call_id}
    results = (event.result for event in events if event.type == "observation" and event.cause in asked)
    return PREFIX + next((result.session for result in results if result.kind == "task"), "")
