"""The worker's end of the link. The guest is not trusted, so every answer is checked and every wait is bounded."""

import asyncio
import socket
from collections.abc import AsyncIterable, Callable
from dataclasses import dataclass
from typing import Annotated, BinaryIO, Literal, Self, TypeVar

from pydantic import Base64Bytes, Field, TypeAdapter, ValidationError

from boatyard.errors import BoatyardError
from boatyard.events.results import Result
from boatyard.events.values import HeldBack, Text, Value
from boatyard.guest.link import VERSION, Link, LinkClosed, Message

T = TypeVar("T")

MAX_PACK_BYTES = 2 << 30
QUICK_SECONDS, GIT_SECONDS = 60, 1800

CommitId = Annotated[str, Field(pattern=r"^([0-9a-f]{40}|[0-9a-f]{64})$")]


class GuestError(BoatyardError):
    """The guest is there, but could not do what was asked."""


class Fenced(Exception):
    """The guest has heard from a newer driver of this session."""


@dataclass(frozen=True)
class Driver:
    session: str
    epoch: int


class Hello(Value):
    version: int
    busy: bool = False
    """An action is running, or its result has not been fetched."""
    jobs: list[Text] = Field(default_factory=list)


class Captured(Value):
    snapshot: CommitId | None = None
    head: CommitId | None = None


class CommitOutcome(Value):
    refusal: Text | None = None
    held_back: list[HeldBack] = Field(default_factory=list)


class ImageData(Value):
    kind: Literal["image_data"]
    path: Text
    media_type: Literal["image/png", "image/jpeg", "image/gif", "image/webp"]
    data: Base64Bytes = Field(alias="base64")


class Unstarted(Value):
    kind: Literal["unstarted"]


Outcome = Result | ImageData | Unstarted
OUTCOME: TypeAdapter[Outcome] = TypeAdapter(Annotated[Outcome, Field(discriminator="kind")])


class Guest:
    def __init__(self, link: Link) -> None:
        self.link = link
        self.changed = True
        """Whether files may differ from the last capture, as far as the guest has told us."""

    @classmethod
    async def greet(cls, connection: socket.socket) -> Self:
        _, link = await asyncio.get_running_loop().create_unix_connection(lambda: Link(dialled=True), sock=connection)
        guest = cls(link)
        if (version := (await guest.hello()).version) != VERSION:
            raise guest._drop(f"the guest speaks version {version} of the protocol, and we speak {VERSION}")
        return guest

    @property
    def is_connected(self) -> bool:
        return not self.link.closed.done()

    async def hello(self) -> Hello:
        return self._checked(Hello.model_validate, await self._ask({"op": "hello"}, QUICK_SECONDS))

    async def act(self, driver: Driver, action: str, call: Message, show: Callable[[bytes], object]) -> Outcome:
        """Start the action, or join it if it has been started before."""
        seconds = call.get("timeout", 0) + call.get("wait", 0) + QUICK_SECONDS
        request = {"op": "act", **vars(driver), "action": action, "call": call}
        return self._outcome(await self._ask(request, seconds, sink=show))

    async def halt(self, driver: Driver, action: str) -> Outcome:
        return self._outcome(await self._ask({"op": "halt", **vars(driver), "action": action}, QUICK_SECONDS))

    async def receive(self, pack: AsyncIterable[bytes], object_format: str, shallow: list[str]) -> None:
        await self._git("receive", {"object_format": object_format, "shallow": shallow}, source=pack)

    async def restore(self, snapshot: str | None, head: str | None, branch: str, refs: dict[str, str]) -> None:
        await self._git("restore", {"snapshot": snapshot, "head": head, "branch": branch, "refs": refs})
        self.changed = False

    async def capture(self, snapshot: str | None, head: str | None, pack: BinaryIO, *, rescan: bool) -> Captured:
        def keep(data: bytes) -> None:
            if pack.tell() + len(data) > MAX_PACK_BYTES:
                raise GuestError(f"One step added over {MAX_PACK_BYTES >> 30} GB; delete or ignore the large files.")
            pack.write(data)

        answer = await self._git("capture", {"snapshot": snapshot, "head": head, "rescan": rescan}, sink=keep)
        return self._checked(Captured.model_validate, answer)

    async def commit(
        self, driver: Driver, *, branch: str, parent: str | None, message: str, allowed: list[str]
    ) -> CommitOutcome:
        args = {"branch": branch, "parent": parent, "message": message, "allowed": allowed}
        return self._checked(CommitOutcome.model_validate, await self._git("commit", args, driver=driver))

    async def _git(
        self,
        op: str,
        args: Message,
        *,
        driver: Driver | None = None,
        source: AsyncIterable[bytes] | None = None,
        sink: Callable[[bytes], object] | None = None,
    ) -> Message:
        answer = await self._ask(
            {"op": op, "args": args, **(vars(driver) if driver else {})}, GIT_SECONDS, source, sink
        )
        if answer.get("kind") == "error":
            raise GuestError(f"The sandbox could not {op} the work: {str(answer.get('message'))[:2000]}")
        return answer

    async def _ask(
        self,
        request: Message,
        seconds: float,
        source: AsyncIterable[bytes] | None = None,
        sink: Callable[[bytes], object] | None = None,
    ) -> Message:
        try:
            async with asyncio.timeout(seconds):
                with self.link.open(request) as stream:
                    if source:
                        async for chunk in source:
                            await stream.send(chunk)
                        stream.end()
                    async for chunk in stream:
                        if sink:
                            sink(chunk)
                    answer = await stream.result()
        except TimeoutError:
            raise self._drop(f"the guest did not answer within {seconds:.0f} seconds") from None
        if answer.get("kind") == "fenced":
            raise Fenced
        return answer

    def _outcome(self, answer: Message) -> Outcome:
        self.changed |= bool(answer.get("changed", True))
        return self._checked(OUTCOME.validate_python, answer)

    def _checked(self, validate: Callable[[Message], T], answer: Message) -> T:
        try:
            return validate(answer)
        except ValidationError:
            raise self._drop("the guest's answer made no sense") from None

    def _drop(self, reason: str) -> LinkClosed:
        self.link.close(reason)
        return LinkClosed(reason)
