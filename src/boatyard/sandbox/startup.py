"""Bringing a guest up, and trying whether this machine can."""

from contextlib import suppress
from uuid import uuid4

from boatyard.errors import Unavailable
from boatyard.events.results import CommandResult
from boatyard.guest.link import LinkClosed
from boatyard.sandbox.guest import Driver, Guest
from boatyard.sandbox.provider import Provider


async def reach(provider: Provider, sandbox_id: str) -> Guest | None:
    """The sandbox's guest, if it is running and answers."""
    if connection := await provider.connect(sandbox_id):
        with suppress(LinkClosed):
            return await Guest.greet(connection)
    return None


async def await_guest(provider: Provider, sandbox_id: str) -> Guest:
    """The guest of a sandbox that has just been started."""
    if guest := await reach(provider, sandbox_id):
        return guest
    await provider.suspend(sandbox_id)
    raise Unavailable(f"The sandbox did not start: {provider.explain_failure(sandbox_id)}.")


async def try_sandbox(provider: Provider, command: str) -> str:
    """Run one command in a new sandbox, and give what it printed."""
    sandbox_id = f"trial-{uuid4().hex}"
    try:
        await provider.start(sandbox_id)
        guest = await await_guest(provider, sandbox_id)
        call = {"do": "run", "command": command, "timeout": 30}
        outcome = await guest.act(Driver(sandbox_id, 0), "trial", call, lambda _: None)
        guest.link.close()
    finally:
        await provider.destroy(sandbox_id)
    if not isinstance(outcome, CommandResult):
        raise Unavailable(f"The sandbox started but cannot run bash: {outcome}.")
    return outcome.stdout
