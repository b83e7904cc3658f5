from boatyard.agent.calls import ToolContext
from boatyard.events.results import Result


async def write_file(context: ToolContext, path: str, content: str) -> Result:
    """Create a file, with any missing folders, or replace all of one. To change part of a file, use edit_file."""
    return await context.in_sandbox("write", path=path, content=content)
