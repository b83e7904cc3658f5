"""Shell commands: a fresh bash for each, read from a script file, finished when that bash exits."""

import asyncio
import os
from collections.abc import Callable
from contextlib import suppress
from fcntl import F_GETPIPE_SZ, fcntl
from itertools import count
from pathlib import Path
from typing import Any, Self

from .link import Message
from .output import Clip, Spill
from .processes import family, spawn, terminate

MARK = "BOATYARD_COMMAND"
MAX_JOBS = 50

# bash reads this before it opens the command's script. It waits for its input to close, which lets us start it ahead
# of time. Then it carries the working directory and exported variables from one command to the next, and nothing
# else: options such as `set -e` end with the command that set them.
PRELUDE = f"""\
read -r _; exec </dev/null; unset BASH_ENV; export -n BOATYARD_SHELL BOATYARD_KEEP
[ -e "$BOATYARD_SHELL" ] && . "$BOATYARD_SHELL" 2>/dev/null
[ "$BOATYARD_KEEP" ] && trap '{{ set +eux; unset {MARK} SHLVL
{{ builtin export -p; builtin printf "cd %q\\n" "$PWD"; }} >|"$BOATYARD_SHELL"; }} 2>/dev/null' EXIT
"""

Listener = Callable[[bytes], None]


class Command:
    def __init__(self, script: Path, env: dict[str, str], spill: Spill) -> None:
        """Start a shell, which waits for `begin`."""
        self._script, self._spill = script, spill
        self._listener: Listener | None = None
        self._clips = {"stdout": Clip(), "stderr": Clip()}
        self._pipes: dict[int, str] = {}
        self._mark = f"{MARK}={script}".encode()
        self.ended_by: str | None = None

        waits_on, gate = os.pipe()
        self._gate = open(gate, "wb", buffering=0)  # noqa: SIM115 - closed by `begin`
        stdio = [waits_on, self._pipe("stdout"), self._pipe("stderr")]
        try:
            self._pid, self.exit = spawn(["bash", str(script)], {**env, MARK: str(script)}, stdio)
        finally:
            for descriptor in stdio:
                os.close(descriptor)

    def begin(self, source: str, listener: Listener | None = None) -> Self:
        if "\0" in source:
            raise ValueError("A command cannot contain a NUL character.")
        self.source, self._listener = source, listener
        self._script.write_text(source)
        self._gate.close()
        return self

    async def wait(self, timeout: float, *halted: asyncio.Future[None]) -> None:
        """Wait for the shell, not for the end of its output: a child left in the background holds the pipes open."""
        awaited: list[asyncio.Future[Any]] = [self.exit, *halted]
        await asyncio.wait(awaited, timeout=timeout, return_when=asyncio.FIRST_COMPLETED)

    async def finish(self, timeout: float, *halted: asyncio.Future[None]) -> Message:
        await self.wait(timeout, *halted)
        if not self.exit.done():
            await self.kill("stop" if any(future.done() for future in halted) else "timeout")
        self._script.unlink(missing_ok=True)
        return self.report()

    async def kill(self, reason: str) -> None:
        if not self.exit.done():
            self.ended_by = self.ended_by or reason
        await terminate(lambda: family(self._pid, self._mark))
        await asyncio.wait([self.exit], timeout=1)

    def report(self) -> Message:
        """How the command stands, with what it has printed since the last report."""
        for descriptor in list(self._pipes):
            self._read(descriptor)
        clips, self._clips = self._clips, {name: Clip() for name in self._clips}
        omitted = sum(clip.omitted for clip in clips.values())
        return {
            "kind": "command",
            "exit_code": self.exit_code,
            "ended_by": self.ended_by,
            "omitted_bytes": omitted,
            "output_file": str(self._spill.path) if omitted else None,
            **{name: str(clip) for name, clip in clips.items()},
        }

    @property
    def exit_code(self) -> int | None:
        return self.exit.result() if self.exit.done() else None

    def _pipe(self, name: str) -> int:
        ours, theirs = os.pipe()
        os.set_blocking(ours, False)
        self._pipes[ours] = name
        asyncio.get_running_loop().add_reader(ours, self._read, ours)
        return theirs

    def _read(self, descriptor: int) -> None:
        with suppress(BlockingIOError):
            if data := os.read(descriptor, fcntl(descriptor, F_GETPIPE_SZ)):
                self._clips[self._pipes[descriptor]].add(data)
                self._spill.add(data)
                if self._listener:
                    self._listener(data)
            else:
                asyncio.get_running_loop().remove_reader(descriptor)
                del self._pipes[descriptor]
                os.close(descriptor)


class Commands:
    def __init__(self, scratch: Path, spills: Path) -> None:
        self._scratch, self._spills = scratch, spills
        self._numbers = count(1)
        self._boot = os.urandom(3).hex()
        self._jobs: dict[int, Command] = {}
        self._waiting: dict[str, Command] = {}
        self._environment = {**os.environ, "BASH_ENV": str(scratch / "prelude.sh")}
        (scratch / "prelude.sh").write_text(PRELUDE)

    def start(self, source: str) -> Command:
        """Run one of our own commands, in the workspace and with the sandbox's first environment."""
        return self._spawn().begin(source)

    async def run(
        self, source: str, shell: str, timeout: float, halted: asyncio.Future[None], show: Listener
    ) -> Message:
        """Run `source` where the named shell left off. The next command starts where this one ends."""
        command = self._waiting.pop(shell, None)
        if not command or command.exit.done():
            command = self._spawn(shell, keep=True)
        result = await command.begin(source, show).finish(timeout, halted)
        # Starting bash is most of what a short command costs, so the next one starts while the model thinks.
        asyncio.get_running_loop().call_later(0.0005, self._get_ahead, shell)
        return result

    def _get_ahead(self, shell: str) -> None:
        with suppress(OSError):
            self._waiting[shell] = self._waiting.get(shell) or self._spawn(shell, keep=True)

    def _spawn(self, shell: str | None = None, *, keep: bool = False) -> Command:
        number = next(self._numbers)
        saved = f"{self._scratch}/shell-{self._boot}-{shell}" if shell else ""
        env = {**self._environment, "BOATYARD_SHELL": saved, "BOATYARD_KEEP": "1" * keep}
        name = f"{self._boot}-{number}"
        return Command(self._scratch / f"command-{name}", env, Spill(self._spills / f"{name}.log"))

    def start_job(self, source: str, shell: str) -> Message:
        if len(self.running_jobs()) >= MAX_JOBS:
            raise ValueError(f"{MAX_JOBS} jobs are running already. Stop one first.")
        number = len(self._jobs) + 1
        self._jobs[number] = self._spawn(shell).begin(source)
        return {**self._jobs[number].report(), "job": number}

    def running_jobs(self) -> list[str]:
        return [job.source[:200] for job in self._jobs.values() if job.exit_code is None]

    def list_jobs(self) -> Message:
        jobs = [{"job": n, "command": job.source[:200], "exit_code": job.exit_code} for n, job in self._jobs.items()]
        return {"kind": "jobs", "jobs": jobs[-2 * MAX_JOBS :]}

    async def read_job(self, number: int, *, stop: bool, wait: float, halted: asyncio.Future[None]) -> Message:
        if not (job := self._jobs.get(number)):
            raise ValueError(f"There is no job {number}. List the jobs to see which exist.")
        if stop:
            await job.kill("stop")
        elif wait:
            await job.wait(wait, halted)
        return {**job.report(), "job": number}
