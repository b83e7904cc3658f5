"""A program whose standard input and output are a stream of the link, as an MCP server's are."""

import os
from collections.abc import Callable
from contextlib import suppress
from threading import Event

from .link import Stream
from .output import text
from .processes import Process, family, in_background, terminate
from .protocol import CHUNK, Message


def pipe(stream: Stream, start: Callable[[list[int]], Process]) -> Message:
    """It lasts until either end closes. The answer has the end of what it wrote to standard error."""
    (its_input, feed), (output, its_output), (errors, its_errors) = os.pipe(), os.pipe(), os.pipe()
    process, said = start(theirs := [its_input, its_output, its_errors]), bytearray()
    heard = Event()
    for descriptor in theirs:
        os.close(descriptor)

    def give() -> None:
        with suppress(OSError), open(feed, "wb") as file:
            for data in stream:
                file.write(data)
                file.flush()
        terminate(lambda: family(process.pid))

    def overhear() -> None:
        with open(errors, "rb", buffering=0) as file:
            while data := file.read(CHUNK):
                said[:] = (said + data)[-1000:]
        heard.set()

    in_background(give)
    in_background(overhear)
    with suppress(OSError), open(output, "rb", buffering=0) as file:
        while data := file.read(CHUNK):
            stream.send(data)
    terminate(lambda: family(process.pid))
    heard.wait(5)
    return {"stderr": text(said)}
