"""Values too large for the database. Each belongs to a session, and goes when that is deleted."""

import os
import re
import shutil
from collections.abc import AsyncIterator, Collection
from pathlib import Path
from typing import BinaryIO
from uuid import uuid4

from obstore.store import LocalStore

from boatyard.errors import NotFound


class Blobs:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True, mode=0o700)
        self._folder = folder
        self._store = LocalStore(folder)

    def put(self, session_id: str, content: bytes | BinaryIO) -> str:
        """Store `content` durably, and give its name. This blocks."""
        name = uuid4().hex
        self._store.put(f"{session_id}/{name}", content)
        _sync(self._folder / session_id / name, self._folder / session_id, self._folder)
        return name

    def share(self, session_id: str, names: Collection[str], with_session: str) -> None:
        """Give another session these blobs, under the same names. This blocks."""
        for name in names:
            self._store.copy(f"{session_id}/{name}", f"{with_session}/{name}")
        if names:
            _sync(self._folder / with_session, self._folder)

    def owners(self, untouched_since: float) -> set[str]:
        return {folder.name for folder in self._folder.iterdir() if folder.stat().st_mtime < untouched_since}

    def get(self, session_id: str, name: str) -> bytes:
        """This blocks."""
        if re.fullmatch(r"[0-9a-f]{32}", name) and (self._folder / session_id / name).exists():
            return bytes(self._store.get(f"{session_id}/{name}").bytes())
        raise NotFound(f"Session {session_id} has no blob {name}.")

    async def stream(self, session_id: str, name: str) -> AsyncIterator[bytes]:
        blob = await self._store.get_async(f"{session_id}/{name}")
        async for chunk in blob.stream(min_chunk_size=1 << 20):
            yield bytes(chunk)

    def delete_all(self, session_id: str) -> None:
        shutil.rmtree(self._folder / session_id, ignore_errors=True)


def _sync(*paths: Path) -> None:
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
