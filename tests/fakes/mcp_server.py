"""An MCP server on the official SDK, over HTTP on loopback. It refuses a request without its token."""

import socket
import threading

import uvicorn
from mcp.server import MCPServer
from mcp_types import ToolAnnotations
from starlette.responses import Response

from tests.support.server import until

TOKEN = "mcp-canary-0123456789"


class Tracker:
    def __init__(self):
        self.filed, self.outages, self.may_answer = [], 0, threading.Event()
        self.may_answer.set()
        tools = MCPServer("tracker", log_level="ERROR")

        @tools.tool(annotations=ToolAnnotations(read_only_hint=True))
        def count_issues() -> str:
            """Count the open issues."""
            return f"{len(self.filed)}, for {TOKEN}"

        @tools.tool()
        def file_issue(title: str) -> str:
            """File an issue."""
            self.filed.append(title)
            self.may_answer.wait(60)
            return "Filed."

        for number in range(300):
            tools.add_tool(lambda: "unused", name=f"report_{number}", description="Gives one of many reports. " * 20)
        tools.add_tool(lambda: "gone", name="delete_everything")
        app = tools.streamable_http_app()

        async def guarded(scope, receive, send):
            if scope["type"] == "http" and (b"authorization", f"Bearer {TOKEN}".encode()) not in scope["headers"]:
                return await Response(status_code=401)(scope, receive, send)
            if scope["type"] == "http" and self.outages and (b"mcp-method", b"tools/call") in scope["headers"]:
                self.outages -= 1
                return await Response(status_code=503)(scope, receive, send)
            return await app(scope, receive, send)

        listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        self._server = uvicorn.Server(uvicorn.Config(guarded, log_config=None, ws="none", interface="asgi3"))
        self._thread = threading.Thread(target=self._server.run, args=[[listener]], daemon=True)
        self._thread.start()
        until(lambda: self._server.started)

    def close(self):
        self.may_answer.set()
        self._server.should_exit = True
        self._thread.join(10)
