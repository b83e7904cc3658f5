"""The limit on a sandbox's disk. Few file systems give quotas to an ordinary user, so we measure."""

import asyncio
import time
from contextlib import suppress

from boatyard.errors import BoatyardError
from boatyard.guest.protocol import LinkClosed
from boatyard.sandbox.guest import Guest
from boatyard.sandbox.provider import Provider

FASTEST_BYTES_PER_SECOND = 500 << 20
SLACK_BYTES = 1 << 20

_watching: set[asyncio.Task[None]] = set()


def watch_disk(provider: Provider, sandbox_id: str, guest: Guest, limit: int, *, has_files: bool = False) -> None:
    """While the sandbox is over its limit and growing, end its commands. One that frees space may still run."""

    async def watch() -> None:
        used, effort = 0, 0.0
        if has_files:  # it may be over its limit already, and is to be ended only for growing
            with suppress(BoatyardError):
                await asyncio.sleep(0.2)
                used = await provider.disk_usage(sandbox_id) if guest.is_connected else 0
        while guest.is_connected:
            # Look again before it could be full, and spend at most a tenth of the time on looking.
            await asyncio.sleep(max(min((limit - used) / FASTEST_BYTES_PER_SECOND, 60), 10 * effort, 0.5))
            with suppress(BoatyardError, LinkClosed):
                began, before = time.monotonic(), used
                used = await provider.disk_usage(sandbox_id) if guest.is_connected else 0
                effort = time.monotonic() - began
                if used > max(limit, before + SLACK_BYTES):
                    await guest.kill_all("disk")
                    used = await provider.disk_usage(sandbox_id)

    _watching.add(task := asyncio.create_task(watch()))
    task.add_done_callback(_watching.discard)
