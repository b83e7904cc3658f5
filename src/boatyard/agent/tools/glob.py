from boatyard.agent.calls import ToolContext
from boatyard.agent.tool import repeatable
from boatyard.events.results import Result


@repeatable
async def glob(context: ToolContext, pattern: str, path: str = ".") -> Result:
    """List the files under path that match a pattern such as *.py (at any depth) or src/**/test_*.ts."""
    return await context.in_sandbox("search", path=path, glob=pattern, pattern=None, around=0)
