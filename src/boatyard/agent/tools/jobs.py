from typing import Annotated, Literal

from pydantic import Field

from boatyard.agent.calls import ToolContext
from boatyard.events.results import ErrorResult, Result


async def jobs(
    context: ToolContext,
    action: Literal["list", "read", "stop"] = "list",
    job: int | None = None,
    wait: Annotated[float, Field(ge=0, le=7200, description="Seconds to wait for the job to end before reading")] = 0,
) -> Result:
    """List the background jobs, read what one has printed since you last looked, or stop one."""
    if action == "list":
        return await context.in_sandbox("list_jobs")
    if job is None:
        return ErrorResult(message=f"Say which job to {action}.")
    return await context.in_sandbox("read_job", job=job, stop=action == "stop", wait=wait)
