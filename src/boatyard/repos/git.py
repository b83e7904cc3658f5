"""Running git on the host, where it must not prompt, hang, or run anything that a repository names."""

import asyncio
import os
import signal
import subprocess
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path
from typing import BinaryIO

from boatyard.errors import BoatyardError, Unavailable

INERT = (
    "-c",
    "core.hooksPath=/dev/null",
    "-c",
    "core.fsmonitor=false",
    "-c",
    "maintenance.auto=false",
    "-c",
    "gc.auto=0",
)
STALL_SECONDS = 60

# Slow fetches must not use up the threads that everything else shares.
_threads = ThreadPoolExecutor(64, "git")


class GitError(BoatyardError):
    def __init__(self, stderr: str) -> None:
        lines = [line.strip() for line in stderr.splitlines() if line.strip() and not line.startswith("hint:")]
        reasons = [line for line in lines if line.startswith(("!", "fatal:", "error:", "remote:", "ssh:", "ERROR"))]
        reasons = [line.removeprefix("fatal: ").removeprefix("error: ").rstrip(".") for line in reasons or lines]
        super().__init__("; ".join(" ".join(line.split()) for line in reasons[:3])[:1000] or "git failed")
        self.stderr = stderr


def run(
    *args: str | Path,
    stdin: bytes | BinaryIO = b"",
    stdout: BinaryIO | None = None,
    env: Mapping[str, str] | None = None,
    cwd: Path | str = "/",
    timeout: float = 3600,
) -> bytes:
    try:
        process = subprocess.Popen(
            ["git", *INERT, *args],
            cwd=cwd,
            env={**_environment(), **(env or {})},
            stdin=subprocess.PIPE if isinstance(stdin, bytes) else stdin,
            stdout=stdout or subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,  # no terminal for ssh to prompt on
        )
    except FileNotFoundError:
        raise Unavailable("git is not installed; install it and try again.") from None
    with process:
        try:
            output, errors = process.communicate(stdin if isinstance(stdin, bytes) else None, timeout)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            raise GitError(f"git got no answer within {timeout:.0f} seconds") from None
    if process.returncode:
        raise GitError(errors.decode(errors="replace"))
    return output or b""


async def git(
    *args: str | Path,
    stdin: bytes | BinaryIO = b"",
    stdout: BinaryIO | None = None,
    env: Mapping[str, str] | None = None,
    timeout: float = 3600,
) -> bytes:
    work = partial(run, *args, stdin=stdin, stdout=stdout, env=env, timeout=timeout)
    return await asyncio.get_running_loop().run_in_executor(_threads, work)


@cache
def _environment() -> dict[str, str]:
    """The host's own, for its ssh keys and credential helpers, less whatever would point git at a repository."""
    kept = ("GIT_SSH", "GIT_SSL", "GIT_CONFIG_", "GIT_ASKPASS", "GIT_PROXY", "GIT_EXEC_PATH")
    return {
        **{name: value for name, value in os.environ.items() if not name.startswith("GIT_") or name.startswith(kept)},
        "LC_ALL": "C",
        "GIT_TERMINAL_PROMPT": "0",
        "GIT_OPTIONAL_LOCKS": "0",
        "GIT_ALLOW_PROTOCOL": "file:git:http:https:ssh",
        "GIT_HTTP_LOW_SPEED_LIMIT": "1",
        "GIT_HTTP_LOW_SPEED_TIME": str(STALL_SECONDS),
    }
