import asyncio
import json
from base64 import b64decode
from typing import TYPE_CHECKING, Any, get_args

from boatyard.agent.calls import ToolContext
from boatyard.agent.middleware.approvals import refusal_of
from boatyard.events.results import ErrorResult, ImageResult, Result, TextResult
from boatyard.events.values import ImageType
from boatyard.guest.files import MAX_IMAGE_BYTES
from boatyard.guest.output import Clip

if TYPE_CHECKING:
    from mcp_types import CallToolResult

    from boatyard.agent.mcp_clients import Connection

UNKNOWN = "Its outcome is unknown, and it was not repeated. Check before you call it again."


async def mcp_call(context: ToolContext, server: str, tool: str, arguments: dict[str, Any] | None = None) -> Result:
    """Call a tool that mcp_tools has listed."""
    from boatyard.agent.mcp_clients import Connection, McpFailed

    turn, is_safe, has_begun = context.turn, False, False
    if server not in (servers := (await turn.briefing()).mcp):
        return ErrorResult(message=f"There is no MCP server {server}. The servers are {', '.join(servers)}.")
    connection = Connection(turn, servers[server])
    try:
        if not (listed := (await connection.tools()).get(tool)):
            return ErrorResult(message=f"{server} has no tool {tool} that may be used. List them with mcp_tools.")
        reads_only = bool(listed.annotations and listed.annotations.read_only_hint)
        is_safe = reads_only or bool(listed.annotations and listed.annotations.idempotent_hint)
        acts_outside = bool(servers[server].url) and not reads_only
        if acts_outside and turn.is_read_only:
            return ErrorResult(
                message=f"Nothing may be changed now, and {tool} does not say that it only reads.", skipped=True
            )
        if refusal := await refusal_of(
            turn, context.action, f"mcp:{server}.{tool}", "ask" if acts_outside else "allow"
        ):
            return ErrorResult(message=f"{refusal} The call did not run.", skipped=True)
        if not (has_begun := await context.begin_once()) and not is_safe:
            return ErrorResult(message=f"The call was cut off. {UNKNOWN}")
        return await _result(context, connection, await connection.call(tool, arguments or {}))
    except McpFailed as failure:
        in_doubt = has_begun and failure.may_pass and not is_safe
        return ErrorResult(
            message=f"The MCP server {server} failed: {failure} {UNKNOWN * in_doubt}".strip(),
            retry=failure.may_pass and not in_doubt,
        )


async def _result(context: ToolContext, connection: "Connection", result: "CallToolResult") -> Result:
    images = [part for part in result.content if part.type == "image" and part.mime_type in get_args(ImageType)]
    images = [image for image in images if len(image.data) <= MAX_IMAGE_BYTES * 4 / 3][:1]
    texts = [_text(part) for part in result.content if part not in images]
    (clip := Clip()).add(
        connection.masked("\n".join(texts or ([] if images else [json.dumps(result.structured_content)]))).encode()
    )
    if result.is_error:
        return ErrorResult(message=str(clip))
    if not images:
        return TextResult(text=str(clip))
    blob = await asyncio.to_thread(context.turn.log.blobs.put, context.turn.driver.session, b64decode(images[0].data))
    return ImageResult.model_validate(
        {"path": f"{clip}\nThe result".strip(), "media_type": images[0].mime_type, "blob": blob}
    )


def _text(part: Any) -> str:
    inner = getattr(part, "resource", part)
    return str(getattr(inner, "text", None) or f"[{part.type} {getattr(inner, 'uri', 'left out')}]")
