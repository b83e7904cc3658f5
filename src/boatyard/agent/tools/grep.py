from typing import Annotated

from pydantic import Field

from boatyard.agent.calls import ToolContext
from boatyard.agent.tool import repeatable
from boatyard.events.results import Result


@repeatable
async def grep(
    context: ToolContext,
    pattern: Annotated[str, Field(description="A ripgrep regular expression; start it with (?i) to ignore case")],
    path: str = ".",
    glob: Annotated[str | None, Field(description="Search only files that match, such as *.py")] = None,
    around: Annotated[int, Field(ge=0, le=20, description="Lines to show around each match")] = 0,
) -> Result:
    """Search the contents of files, except those that git ignores."""
    return await context.in_sandbox("search", path=path, glob=glob, pattern=pattern, around=around)
