"""The guest's end of the link, with a thread for each request."""

import socket
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import count
from threading import Condition, Lock

from .processes import in_background
from .protocol import END, OPEN, RESULT, LinkClosed, Message, StreamState, decode, encode, frame, frames


class Stream(StreamState):
    def __init__(self, link: "Link", number: int) -> None:
        super().__init__(number)
        self._link = link
        self.changed = Condition(Lock())
        self.afterwards: Callable[[], None] | None = None
        """Work that the answer need not wait for."""

    def send(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            with self.changed:
                self._until(self.can_send)
                outgoing, rest = self.spend(rest)
            self._link.write(outgoing)

    def end(self) -> None:
        self._link.write(frame(END, self.number))

    def __iter__(self) -> Iterator[bytes]:
        while True:
            with self.changed:
                self._until(self.can_read)
                data, credit = self.take()
            if not data:
                return
            self._link.write(credit)
            yield data

    def _until(self, ready: Callable[[], bool]) -> None:
        self.changed.wait_for(lambda: ready() or self.abandoned)
        if not ready():
            raise LinkClosed(self.abandoned)


class Link:
    def __init__(self, connection: socket.socket) -> None:
        self._connection, self._writing = connection, Lock()
        self._numbers = count(2, 2)
        self.streams: dict[int, Stream] = {}
        self.is_open = True

    def serve(self, handle: Callable[[Message, Stream], Message]) -> None:
        """Answer requests until the worker goes away."""

        def answer(request: Message, stream: Stream) -> None:
            self.write(frame(RESULT, stream.number, encode(handle(request, stream))))
            del self.streams[stream.number]
            with stream.changed:  # for a thread that is still reading it
                stream.ended = True
                stream.changed.notify_all()
            if stream.afterwards:
                stream.afterwards()

        buffer = bytearray()
        with self._connection, suppress(OSError, ValueError, RuntimeError):
            while data := self._connection.recv(1 << 16):
                buffer += data
                for kind, number, payload in frames(buffer):
                    if kind == OPEN:
                        self.streams[number] = Stream(self, number)
                        in_background(answer, decode(payload), self.streams[number])
                    elif stream := self.streams.get(number):
                        with stream.changed:
                            stream.accept(kind, payload)
                            stream.changed.notify_all()
        self.is_open = False
        for stream in list(self.streams.values()):
            with stream.changed:
                stream.abandoned = "the worker went away"
                stream.changed.notify_all()

    def open(self, request: Message) -> Stream:
        """Make a request of the worker. The caller removes the stream from `streams` when it has done."""
        stream = Stream(self, next(self._numbers))
        self.streams[stream.number] = stream
        if not self.is_open:
            raise LinkClosed("the worker went away")
        self.write(frame(OPEN, stream.number, encode(request)))
        return stream

    def write(self, data: bytes) -> None:
        with self._writing, suppress(OSError):  # the reader finds out too, and tells every stream
            self._connection.sendall(data)
