"""What a sandbox provider does. Everything else about sandboxes is written once, above this."""

import socket
from pathlib import Path
from typing import Protocol


class Provider(Protocol):
    """Each method may be called again after a crash, in whatever state that left the sandbox."""

    def __init__(self, home: Path) -> None: ...

    async def start(self, sandbox_id: str) -> bool:
        """Run the guest, creating the sandbox if need be. True if the files of an earlier run are there."""

    async def connect(self, sandbox_id: str) -> socket.socket | None:
        """A connection to the guest, or None if it is not running."""

    async def suspend(self, sandbox_id: str) -> None:
        """End every process in the sandbox, and keep its files."""

    async def destroy(self, sandbox_id: str) -> None:
        """End every process in the sandbox, and delete its files."""

    def explain_failure(self, sandbox_id: str) -> str:
        """Why the guest did not come up, and how to mend that."""
