"""What providers share when the guest is a process of this machine, which has to outlive the server."""

import asyncio
import fcntl
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from boatyard.errors import Unavailable
from boatyard.sandbox.runtime import GIT_CONFIG

STOP_SECONDS = 15


@dataclass(frozen=True)
class Launch:
    files: Path
    """The only part of the sandbox's folder that the guest may write."""
    listener: int
    alive: int
    """A locked file. The guest holds it open, so the lock lasts exactly as long as the guest."""
    info: int
    """Where to write the guest's pid, as {"child-pid": N}."""


class LocalProvider(ABC):
    stop_signal: signal.Signals
    owner: int | None = None
    """Whom the sandbox's files belong to, if not to us."""

    def __init__(self, home: Path) -> None:
        self.home = home
        self._children: dict[str, subprocess.Popen[bytes]] = {}

    @abstractmethod
    def command(self, launch: Launch) -> list[str]:
        """The command line that runs the guest. It starts with an empty environment."""

    async def start(self, sandbox_id: str) -> bool:
        if sys.platform != "linux":
            raise Unavailable("Boatyard's sandboxes need Linux; run the server in a Linux machine or VM.")
        return await asyncio.to_thread(self._start, sandbox_id)

    async def connect(self, sandbox_id: str) -> socket.socket | None:
        connection = socket.socket(socket.AF_UNIX)
        connection.setblocking(False)
        try:
            with _short_path(self._folder(sandbox_id) / "socket") as address:
                connection.connect(address)
        except OSError:
            connection.close()
            return None
        return connection

    async def suspend(self, sandbox_id: str) -> None:
        await asyncio.to_thread(self._stop, sandbox_id)

    async def destroy(self, sandbox_id: str) -> None:
        await self.suspend(sandbox_id)
        await asyncio.to_thread(remove_tree, self._folder(sandbox_id))

    def explain_failure(self, sandbox_id: str) -> str:
        with suppress(OSError), (self._folder(sandbox_id) / "log").open(errors="replace") as log:
            return " ".join(log.read(100_000).strip().splitlines()[-3:]) or "it left no log"
        return "it left no log"

    def _folder(self, sandbox_id: str) -> Path:
        return self.home / "sandboxes" / sandbox_id

    def _start(self, sandbox_id: str) -> bool:
        self._stop(sandbox_id)
        folder = self._folder(sandbox_id)
        files = folder / "files"
        if not (had_files := (files / "workspace").is_dir()):
            remove_tree(files)
            self._create(files)
        with ExitStack() as stack:
            alive, info, log = (stack.enter_context((folder / name).open("w")) for name in ("alive", "info", "log"))
            fcntl.flock(alive, fcntl.LOCK_EX)
            # The guest inherits its listener, so the socket's path is nowhere that the sandbox can write.
            listener = stack.enter_context(socket.socket(socket.AF_UNIX))
            (folder / "socket").unlink(missing_ok=True)
            with _short_path(folder / "socket") as address:
                listener.bind(address)
            listener.listen()
            launch = Launch(files, listener.fileno(), alive.fileno(), info.fileno())
            self._children[sandbox_id] = subprocess.Popen(
                self.command(launch),
                env={},  # bubblewrap's own environment can be read from inside, whatever --clearenv does
                cwd="/",
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=(launch.listener, launch.alive, launch.info),
                start_new_session=True,
            )
        return had_files

    def _create(self, files: Path) -> None:
        files.parent.parent.mkdir(exist_ok=True, mode=0o700)
        folders = [files, *(files / name for name in ("home", "tmp", "state", "workspace"))]
        for folder in folders:
            folder.mkdir(parents=True)
        (files / "home/.gitconfig").write_text(GIT_CONFIG)
        for path in (*folders, files / "home/.gitconfig") if self.owner else ():
            os.chown(path, self.owner or -1, self.owner or -1)

    def _stop(self, sandbox_id: str) -> None:
        folder = self._folder(sandbox_id)
        deadline = time.monotonic() + STOP_SECONDS
        while _is_locked(folder / "alive"):  # which also vouches that the pid is still the guest's
            if time.monotonic() > deadline:
                raise Unavailable(f"The sandbox in {folder} did not stop within {STOP_SECONDS} seconds.")
            with suppress(ValueError, ProcessLookupError):
                os.kill(json.loads((folder / "info").read_text())["child-pid"], self.stop_signal)
            time.sleep(0.002)
        if child := self._children.pop(sandbox_id, None):
            with suppress(subprocess.TimeoutExpired):
                child.wait(STOP_SECONDS)


def remove_tree(folder: Path) -> None:
    """Delete a stopped sandbox's files, among which may be folders that their owner cannot enter or write."""
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():
        subprocess.run(["chmod", "-R", "u+rwX", "--", folder], check=False, capture_output=True)
        shutil.rmtree(folder)


def _is_locked(path: Path) -> bool:
    try:
        with path.open() as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False


@contextmanager
def _short_path(path: Path) -> Iterator[str]:
    """A name for `path` that fits a socket address, which has room for only 107 bytes."""
    folder = os.open(path.parent, os.O_PATH)
    try:
        yield f"/proc/self/fd/{folder}/{path.name}"
    finally:
        os.close(folder)
