import re
from typing import Annotated, Literal

from pydantic import Field

from boatyard.agent.calls import ToolContext
from boatyard.events.results import Result, TodoResult
from boatyard.events.values import Todo

STATUSES: dict[str, Literal["doing", "done"]] = {">": "doing", "~": "doing", "x": "done"}


async def todo(context: ToolContext, items: Annotated[list[str], Field(max_length=100)]) -> Result:
    """Replace your to-do list, for work of several steps. Start items with [ ], [>] while at it, or [x] once done."""
    marked = (re.fullmatch(r"[-* ]*(?:\[(.?)\])?\s*(.*)", item, re.DOTALL) for item in items)
    return TodoResult(
        todos=[Todo(text=m[2][:500], status=STATUSES.get((m[1] or "").lower(), "open")) for m in marked if m and m[2]]
    )
