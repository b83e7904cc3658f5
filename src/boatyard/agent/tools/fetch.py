import shlex
from typing import Annotated

from pydantic import Field

from boatyard.agent.calls import ToolContext
from boatyard.agent.tool import repeatable
from boatyard.events.results import CommandResult, ErrorResult, Result, TextResult

TRY_AGAIN = 75


@repeatable
async def fetch(context: ToolContext, url: str, offset: Annotated[int, Field(ge=0)] = 0) -> Result:
    """Read a web page as text, from the character at offset."""
    if not url.lower().startswith(("http://", "https://")):
        return ErrorResult(message="The address has to start with http:// or https://.")
    command = f'"$BOATYARD_PYTHON" -I -S -X utf8 "$BOATYARD_GUEST/fetch_page.py" {shlex.quote(url)} {offset}'
    result = await context.in_sandbox("run", command=command, timeout=90, fresh=True)
    if not isinstance(result, CommandResult):
        return result
    if result.exit_code != 0:
        return ErrorResult(message=result.stderr.strip() or "It timed out.", retry=result.exit_code == TRY_AGAIN)
    return TextResult(text=result.stdout.strip())
