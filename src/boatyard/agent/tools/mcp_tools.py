import json

from boatyard.agent.calls import ToolContext
from boatyard.agent.tool import repeatable
from boatyard.events.results import ErrorResult, Result, TextResult

MOST_IN_FULL, MAX_CHARACTERS = 5, 12_000


@repeatable
async def mcp_tools(context: ToolContext, server: str, search: str = "") -> Result:
    """List an MCP server's tools. Search by name or by words to narrow the list and get their arguments."""
    from boatyard.agent.mcp_clients import Connection, McpFailed

    if server not in (servers := (await context.turn.briefing()).mcp):
        return ErrorResult(message=f"There is no MCP server {server}. The servers are {', '.join(servers)}.")
    connection = Connection(context.turn, servers[server])
    try:
        tools = await connection.tools()
    except McpFailed as failure:
        return ErrorResult(message=f"The MCP server {server} failed: {failure}", retry=failure.may_pass)
    words = search.lower().split()
    found = (
        [tools[search]]
        if search in tools
        else [t for t in tools.values() if all(w in f"{t.name} {t.description}".lower() for w in words)]
    )
    if len(found) <= MOST_IN_FULL:
        text = "\n\n".join(
            f"{tool.name}: {tool.description}\nArguments: {json.dumps(tool.input_schema)}" for tool in found
        )
    else:
        lines = (
            f"{tool.name}: {' '.join((tool.description or '').split())[: MAX_CHARACTERS // 2 // len(found)]}"
            for tool in found
        )
        text = f"{len(found)} tools. Search for one to get its arguments.\n" + "\n".join(lines)
    return TextResult(text=connection.masked(text)[:MAX_CHARACTERS] or f"None of its {len(tools)} tools matches.")
