"""What every request passes before any route: the Host and Origin checks, the token, and a limit on its size."""

import time
from collections.abc import Collection

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from boatyard.accounts.users import Accounts
from boatyard.api import MAX_BODY_BYTES
from boatyard.errors import BoatyardError, Forbidden, TooLarge
from boatyard.server.problems import problem

PUBLIC = ("/healthz", "/docs", "/openapi.json")
LOOPBACK = ("localhost", "127.0.0.1", "::1")
TOO_LARGE = f"A request may be at most {MAX_BODY_BYTES >> 20} MB."
HEADERS = [
    (b"x-content-type-options", b"nosniff"),
    (b"content-security-policy", b"default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'"),
]


class Guard:
    def __init__(self, app: ASGIApp, accounts: Accounts, hosts: Collection[str]) -> None:
        self._app, self._accounts = app, accounts
        self._hosts = {*LOOPBACK, *(host.lower() for host in hosts)}
        self._open_requests, self._last_request = 0, time.monotonic()

    @property
    def quiet_seconds(self) -> float:
        return 0 if self._open_requests else time.monotonic() - self._last_request

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        received = 0

        async def receive_within_limit() -> Message:
            nonlocal received
            message = await receive()
            if (received := received + len(message.get("body", b""))) > MAX_BODY_BYTES:
                raise HTTPException(413, TOO_LARGE)  # the one kind of error that FastAPI lets out of reading a body
            return message

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *HEADERS]
            await send(message)

        self._open_requests += 1
        try:
            await self._admit(scope)(scope, receive_within_limit, send_with_headers)
        finally:
            self._open_requests, self._last_request = self._open_requests - 1, time.monotonic()

    def _admit(self, scope: Scope) -> ASGIApp:
        headers = Headers(scope=scope)
        try:
            self._check_address(headers, arrived_at=scope["server"][0])
            if scope["path"] not in PUBLIC:
                scheme, _, token = headers.get("authorization", "").partition(" ")
                scope["user"] = self._accounts.authenticate(token.strip() if scheme.lower() == "bearer" else "")
            if int(headers.get("content-length", 0)) > MAX_BODY_BYTES:
                raise TooLarge(TOO_LARGE)
        except BoatyardError as error:
            return problem(error.status, str(error))
        return self._app

    def _check_address(self, headers: Headers, arrived_at: str) -> None:
        """A web page elsewhere can reach us by a name of its own (DNS rebinding), or with a script from its origin."""
        host = headers.get("host", "").lower()
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        if name not in self._hosts and name != arrived_at:
            raise Forbidden(f"This server is not known as {name}; if it should be, add that to BOATYARD_ALLOWED_HOSTS.")
        if "origin" in headers and headers["origin"].lower() not in (f"http://{host}", f"https://{host}"):
            raise Forbidden("Pages from other origins may not call this server.")
