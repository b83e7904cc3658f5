"""The one connection between a worker and a guest: many streams, each with its own flow control.

Both ends run this code. Either end opens a stream with a JSON request, bytes flow both ways, and the end that
handles the request closes the stream with a JSON result. A peer that breaks the rules loses the link.
"""

import asyncio
import json
import struct
from collections.abc import AsyncIterator, Callable, Coroutine
from itertools import count
from typing import Any, Self, cast

VERSION = 1
MAX_FRAME = 16 << 20
MAX_STREAMS = 256
WINDOW = 1 << 20
"""Unread bytes that one stream may have in flight."""
CHUNK = 64 << 10

HEADER = struct.Struct("!BII")  # frame kind, stream id, payload length
OPEN, DATA, CREDIT, END, RESULT, CANCEL = range(6)

Message = dict[str, Any]
Handler = Callable[[Message, "Stream"], Coroutine[None, None, Message]]


class LinkClosed(ConnectionError):
    """The other end went away, or was dropped for breaking the protocol."""


class TooLong(ValueError):
    pass


class Stream:
    def __init__(self, link: "Link", number: int) -> None:
        self._link, self._number = link, number
        self._credit = WINDOW
        self._unread = bytearray()
        self._ended = False
        self._abandoned: str | None = None
        self._result: Message | None = None
        self._changed = asyncio.Event()
        self.handler: asyncio.Task[None] | None = None

    async def send(self, data: bytes) -> None:
        """Send bytes, waiting while the other end is behind. Once it has answered, the rest is dropped."""
        rest = memoryview(data)
        while rest:
            await self._until(lambda: self._credit > 0 or self._result is not None)
            if self._result is not None:
                return
            size = min(len(rest), self._credit, CHUNK)
            self._link.write(DATA, self._number, bytes(rest[:size]))
            self._credit -= size
            rest = rest[size:]

    def end(self) -> None:
        """Say that this end will send no more bytes."""
        self._link.write(END, self._number)

    async def __aiter__(self) -> AsyncIterator[bytes]:
        while True:
            await self._until(lambda: self._ended or bool(self._unread))
            if not self._unread:
                return
            data, self._unread = bytes(self._unread), bytearray()
            self._link.write(CREDIT, self._number, len(data).to_bytes(4))
            yield data

    async def result(self) -> Message:
        await self._until(lambda: self._result is not None)
        return cast(Message, self._result)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._link.streams.pop(self._number, None)
        if self._result is None:
            self._link.write(CANCEL, self._number)

    def accept(self, kind: int, payload: bytes) -> None:
        if kind == DATA and len(self._unread) + len(payload) <= WINDOW:
            self._unread += payload
        elif kind == CREDIT and self._credit + int.from_bytes(payload) <= WINDOW:
            self._credit += int.from_bytes(payload)
        elif kind == END:
            self._ended = True
        elif kind == RESULT:
            self._result, self._ended = decode(payload), True
        elif kind == CANCEL:
            self.abandon("the other end gave up on the stream")
        else:
            raise ValueError(f"a frame of kind {kind} is unknown or overran its window")
        self._changed.set()

    def abandon(self, reason: str) -> None:
        self._abandoned = reason
        if self.handler:
            self.handler.cancel()
        self._changed.set()

    async def _until(self, ready: Callable[[], bool]) -> None:
        while not ready():
            if self._abandoned:
                raise LinkClosed(self._abandoned)
            self._changed.clear()
            await self._changed.wait()


class Link(asyncio.Protocol):
    def __init__(self, handler: Handler | None = None, *, dialled: bool) -> None:
        self._handler = handler
        self._numbers = count(1 if dialled else 2, 2)
        self._buffer = bytearray()
        self.streams: dict[int, Stream] = {}
        self.closed: asyncio.Future[str] = asyncio.get_running_loop().create_future()

    def open(self, request: Message) -> Stream:
        """Start a request. Use the stream in a `with` block: leaving it early cancels the handler."""
        if self.closed.done():
            raise LinkClosed(self.closed.result())
        payload = encode(request)
        number = next(self._numbers)
        self.streams[number] = Stream(self, number)
        self.write(OPEN, number, payload)
        return self.streams[number]

    def close(self, reason: str = "the link was closed") -> None:
        if not self.closed.done():
            self.closed.set_result(reason)
            self._transport.abort()
            for stream in self.streams.values():
                stream.abandon(reason)

    def write(self, kind: int, number: int, payload: bytes = b"") -> None:
        if self._transport.is_closing():
            return
        self._transport.write(HEADER.pack(kind, number, len(payload)) + payload)
        if self._transport.get_write_buffer_size() > 4 * MAX_FRAME:
            self.close("the other end stopped reading")

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def connection_lost(self, exc: Exception | None) -> None:
        self.close("the other end went away")

    def data_received(self, data: bytes) -> None:
        self._buffer += data
        try:
            while len(self._buffer) >= HEADER.size:
                kind, number, size = HEADER.unpack_from(self._buffer)
                if size > MAX_FRAME:
                    raise ValueError(f"a frame of {size} bytes is too large")
                if len(self._buffer) < (end := HEADER.size + size):
                    return
                payload = bytes(self._buffer[HEADER.size : end])
                del self._buffer[:end]
                if kind == OPEN:
                    self._accept(number, decode(payload))
                elif stream := self.streams.get(number):
                    stream.accept(kind, payload)
        except (ValueError, RecursionError) as error:
            self.close(f"the other end broke the protocol: {error}")

    def _accept(self, number: int, request: Message) -> None:
        if not (handler := self._handler) or number in self.streams or len(self.streams) >= MAX_STREAMS:
            raise ValueError("a stream was opened that cannot be served")
        stream = self.streams[number] = Stream(self, number)

        async def answer() -> None:
            self.write(RESULT, number, encode(await handler(request, stream)))

        stream.handler = asyncio.create_task(answer())
        stream.handler.add_done_callback(lambda _: self.streams.pop(number, None))


def encode(message: Message) -> bytes:
    payload = json.dumps(message).encode()
    if len(payload) > MAX_FRAME:
        raise TooLong(f"A message to or from the sandbox may be at most {MAX_FRAME >> 20} MB.")
    return payload


def decode(payload: bytes) -> Message:
    message = json.loads(payload)
    if not isinstance(message, dict):
        raise ValueError("a message is not a JSON object")
    return message
