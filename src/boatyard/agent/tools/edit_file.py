from boatyard.agent.calls import ToolContext
from boatyard.events.results import Result


async def edit_file(context: ToolContext, path: str, old: str, new: str, replace_all: bool = False) -> Result:
    """Replace old with new in a file. old must match exactly, whitespace included and line numbers left off,
    and must occur once unless replace_all is set."""
    return await context.in_sandbox("edit", path=path, old=old, new=new, replace_all=replace_all)
