"""The link between worker and guest, over a real socket."""

import asyncio
import socket
import threading
from contextlib import asynccontextmanager, suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from boatyard.guest import link as guest
from boatyard.guest.output import HEAD, TAIL, Clip
from boatyard.guest.protocol import DATA, HEADER, WINDOW, LinkClosed
from boatyard.sandbox.link import Link


def echo(request, stream):
    with suppress(LinkClosed):
        for data in stream:
            stream.send(data)
    return request


@asynccontextmanager
async def linked(handler):
    one, other = socket.socketpair()
    _, near = await asyncio.get_running_loop().create_unix_connection(Link, sock=one)
    far = threading.Thread(target=guest.Link(other).serve, args=[handler])
    far.start()
    yield near
    near.close()
    await asyncio.to_thread(far.join)


async def round_trip(link, number, data):
    async def send():
        await stream.send(data)
        stream.end()

    with link.open({"number": number}) as stream:
        sending = asyncio.create_task(send())
        received = b"".join([chunk async for chunk in stream])
        await sending
        return await stream.result(), received


@settings(max_examples=20)
@given(st.lists(st.integers(0, 3 * WINDOW), max_size=5))
def test_streams_share_the_link_without_mixing(sizes):
    payloads = [(bytes(range(number, 251)) * (size // 200 + 1))[:size] for number, size in enumerate(sizes)]

    async def scenario():
        async with linked(echo) as near:
            return await asyncio.gather(*(round_trip(near, *numbered) for numbered in enumerate(payloads)))

    assert asyncio.run(scenario()) == [({"number": number}, data) for number, data in enumerate(payloads)]


def test_a_stream_that_nobody_reads_holds_up_only_its_sender():
    sent = 0

    def flood_or_echo(request, stream):
        nonlocal sent
        with suppress(LinkClosed):
            while request.get("flood"):
                stream.send(bytes(1024))
                sent += 1024
        return echo(request, stream)

    async def scenario():
        async with linked(flood_or_echo) as near:
            with near.open({"flood": True}):
                return await round_trip(near, 1, bytes(3 * WINDOW))

    assert len(asyncio.run(scenario())[1]) == 3 * WINDOW
    assert 0 < sent <= WINDOW


frames = st.builds(
    lambda kind, payload: HEADER.pack(kind, 1, len(payload)) + payload, st.integers(0, 7), st.binary(max_size=9)
)


@given(st.lists(frames | st.binary(max_size=12), max_size=4))
def test_whatever_a_guest_sends_the_caller_gets_an_answer_or_a_closed_link(nonsense):
    async def scenario():
        async with linked(echo) as near:
            with near.open({}) as stream:
                near.data_received(b"".join(nonsense))
                near.close()
                try:
                    return await stream.result()
                except LinkClosed:
                    return {}

    assert isinstance(asyncio.run(scenario()), dict)


def test_sending_past_the_window_loses_the_link():
    async def scenario():
        async with linked(echo) as near:
            with near.open({}) as stream, pytest.raises(LinkClosed, match="overran its window"):  # noqa: PT012
                near.data_received(HEADER.pack(DATA, 1, WINDOW + 1) + bytes(WINDOW + 1))
                await stream.result()

    asyncio.run(scenario())


@given(st.lists(st.integers(0, 2 * TAIL), max_size=6))
def test_clipped_output_does_not_depend_on_how_it_arrived(sizes):
    whole, clip = "".join(map(str, range(30_000)))[: sum(sizes)], Clip()
    for number, size in enumerate(sizes):
        clip.add(whole[sum(sizes[:number]) :][:size].encode())
    omitted = len(whole) - HEAD - TAIL
    assert str(clip) == (
        f"{whole[:HEAD]}\n[... {omitted:,} bytes omitted ...]\n{whole[-TAIL:]}" if omitted > 0 else whole
    )
