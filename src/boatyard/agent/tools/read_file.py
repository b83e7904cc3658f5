from typing import Annotated

from pydantic import Field

from boatyard.agent.calls import ToolContext
from boatyard.agent.tool import repeatable
from boatyard.events.results import Result


@repeatable
async def read_file(
    context: ToolContext,
    path: str,
    offset: Annotated[int, Field(ge=0, description="First line, from 1")] = 1,
    limit: Annotated[int, Field(ge=1, description="Number of lines")] = 2000,
) -> Result:
    """Read a text file, with a line number and a tab before each line, or look at a PNG, JPEG, GIF or WebP image.
    In all file tools, a relative path starts from /workspace."""
    return await context.in_sandbox("read", path=path, offset=max(offset, 1), limit=limit)
