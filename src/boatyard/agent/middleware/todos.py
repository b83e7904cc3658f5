"""A reply that only announces the next step is not the end of the work."""

from boatyard.agent.render import checklist
from boatyard.agent.turn import Turn
from boatyard.events.types import Notice


async def at_end(turn: Turn) -> Notice | None:
    state = turn.state
    if state.is_cut_short or state.adopting or state.planning or state.nudges["todos"]:
        return None
    if not (still_open := [todo for todo in state.todos if todo.status != "done"]):
        return None
    text = f"These to-dos are still open. Do them, or update the list and say why not.\n{checklist(still_open)}"
    return Notice(topic="todos", audience="model", needs_reply=True, text=text)
