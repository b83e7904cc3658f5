"""Shell commands: a fresh bash for each, read from a script file, finished when that bash exits."""

import asyncio
import os
from collections.abc import Callable
from contextlib import suppress
from fcntl import F_GETPIPE_SZ, fcntl
from itertools import count
from pathlib import Path
from typing import Any

from .link import Message
from .output import Clip, Spill
from .processes import family, spawn, terminate

MARK = "BOATYARD_COMMAND"
MAX_JOBS = 50

# bash reads this before the command. It carries the working directory and exported variables from one command to
# the next, and nothing else: options such as `set -e` end with the command that set them.
PRELUDE = f"""\
unset BASH_ENV; export -n BOATYARD_SHELL BOATYARD_KEEP
[ -e "$BOATYARD_SHELL" ] && . "$BOATYARD_SHELL" 2>/dev/null
[ "$BOATYARD_KEEP" ] && trap '{{ set +eux; unset {MARK} SHLVL
builtin export -p >|"$BOATYARD_SHELL"; builtin printf "cd %q\\n" "$PWD" >>"$BOATYARD_SHELL"; }} 2>/dev/null' EXIT
"""

Listener = Callable[[bytes], None]


class Command:
    def __init__(self, source: str, script: Path, env: dict[str, str], spill: Spill, listener: Listener | None) -> None:
        self.source = source
        self._spill, self._listener = spill, listener
        self._clips = {"stdout": Clip(), "stderr": Clip()}
        self._pipes: dict[int, str] = {}
        self._mark = f"{MARK}={script}".encode()
        self.ended_by: str | None = None

        script.write_text(source)
        stdio = [os.open(os.devnull, os.O_RDONLY), self._pipe("stdout"), self._pipe("stderr")]
        try:
            self._pid, self.exit = spawn(["bash", str(script)], {**env, MARK: str(script)}, stdio)
        finally:
            for descriptor in stdio:
                os.close(descriptor)
        self.exit.add_done_callback(lambda _: script.unlink(missing_ok=True))

    async def wait(self, timeout: float, *halted: asyncio.Future[None]) -> None:
        """Wait for the shell, not for the end of its output: a child left in the background holds the pipes open."""
        awaited: list[asyncio.Future[Any]] = [self.exit, *halted]
        await asyncio.wait(awaited, timeout=timeout, return_when=asyncio.FIRST_COMPLETED)

    async def finish(self, timeout: float, *halted: asyncio.Future[None]) -> Message:
        await self.wait(timeout, *halted)
        if not self.exit.done():
            await self.kill("stop" if any(future.done() for future in halted) else "timeout")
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
        self._prelude = scratch / "prelude.sh"
        self._prelude.write_text(PRELUDE)

    def start(
        self, source: str, *, shell: str | None = None, keep: bool = False, listener: Listener | None = None
    ) -> Command:
        """Run `source` where the named `shell` left off; with `keep`, the next command starts where this one ends."""
        if "\0" in source:
            raise ValueError("A command cannot contain a NUL character.")
        number, env = next(self._numbers), dict(os.environ)
        if shell:
            saved = self._scratch / f"shell-{self._boot}-{shell}"
            env |= {"BASH_ENV": str(self._prelude), "BOATYARD_SHELL": str(saved), "BOATYARD_KEEP": "1" * keep}
        spill = Spill(self._spills / f"{self._boot}-{number}.log")
        return Command(source, self._scratch / f"command-{number}", env, spill, listener)

    def start_job(self, source: str, shell: str) -> Message:
        if len(self.running_jobs()) >= MAX_JOBS:
            raise ValueError(f"{MAX_JOBS} jobs are running already. Stop one first.")
        number = len(self._jobs) + 1
        self._jobs[number] = self.start(source, shell=shell)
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
