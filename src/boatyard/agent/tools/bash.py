from typing import Annotated

from pydantic import Field

from boatyard.agent.calls import ToolContext
from boatyard.events.results import Result


async def bash(
    context: ToolContext,
    command: str,
    timeout: Annotated[float, Field(gt=0, le=7200, description="Seconds")] = 120,
    background: bool = False,
) -> Result:
    """Run a bash command. The working directory and exported variables carry over from one call to the next.
    There is no terminal and no input. Long output keeps its start and end, and the rest is saved in a file.
    Set background for servers and watchers: you get a job number at once, for the jobs tool."""
    if background:
        return await context.in_sandbox("start_job", command=command)
    return await context.in_sandbox("run", command=command, timeout=timeout)
