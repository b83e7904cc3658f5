"""One shell command: a fresh bash, reading a script file, finished when that bash exits."""

import os
import select
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from threading import Event, Lock
from typing import Self

from . import limits
from .masking import Mask
from .output import Clip, Spill
from .processes import Process, family, in_background, terminate
from .protocol import CHUNK, Message

MARK = "BOATYARD_COMMAND"
MOST_READS = 17
"""Enough to empty the largest pipe, and a bound if a child keeps filling it."""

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
    def __init__(
        self, wrapper: list[str], script: Path, env: dict[str, str], spill: Spill, secrets: list[bytes]
    ) -> None:
        """Start a shell, which waits for `begin`."""
        self._script, self._spill = script, spill
        self._listener: Listener | None = None
        self._clips = {"stdout": Clip(), "stderr": Clip()}
        self._masks = {name: Mask(secrets) for name in self._clips}
        self._pipes: dict[int, str] = {}
        self._reading, self._pumping = Lock(), False
        self._mark = f"{MARK}={script}".encode()
        self.ended_by: str | None = None

        waits_on, gate = os.pipe()
        self._gate = open(gate, "wb", buffering=0)  # noqa: SIM115 - closed by `begin`, or by being dropped
        stdio = [waits_on, self._pipe("stdout"), self._pipe("stderr")]
        try:
            self.process = Process([*wrapper, "bash", str(script)], {**env, MARK: str(script)}, stdio)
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

    def wait(self, timeout: float, halted: Event | None = None) -> None:
        """Wait for the shell, not for the end of its output: a child left in the background holds the pipes open."""
        deadline = time.monotonic() + timeout
        if self.process.exited.wait(min(timeout, 0.02)):  # most commands, whose output the pipes can hold
            return
        self.keep_reading()
        while not (halted and halted.is_set()) and (left := deadline - time.monotonic()) > 0:
            if self.process.exited.wait(min(left, 0.05)):
                return

    def finish(self, timeout: float, halted: Event | None = None) -> Message:
        self.wait(timeout, halted)
        if self.process.exit_code is None:
            self.kill("stop" if halted and halted.is_set() else "timeout")
        self._script.unlink(missing_ok=True)
        report = self.report()
        self.keep_reading()
        return report

    def kill(self, reason: str) -> None:
        if self.process.exit_code is None:
            self.ended_by = self.ended_by or reason
        terminate(lambda: family(self.process.pid, self._mark))
        self.process.exited.wait(1)

    def report(self) -> Message:
        """How the command stands, with what it has printed since the last report."""
        exit_code = self.process.exit_code
        with self._reading:
            for descriptor in list(self._pipes):
                for _ in range(MOST_READS):
                    if not self._read(descriptor):
                        break
            if exit_code is not None:
                for name, mask in self._masks.items():
                    self._add(name, mask.rest())
            clips, self._clips = self._clips, {name: Clip() for name in self._clips}
        omitted, stderr = sum(clip.omitted for clip in clips.values()), str(clips["stderr"])
        return {
            "kind": "command",
            "exit_code": exit_code,
            "stdout": str(clips["stdout"]),
            "stderr": stderr,
            "ended_by": self.ended_by,
            "limit": limits.reached(exit_code, stderr) if exit_code or stderr else None,
            "omitted_bytes": omitted,
            "output_file": str(self._spill.path) if omitted else None,
        }

    def keep_reading(self) -> None:
        """From now on take output as it comes, so that no writer is held up."""
        with self._reading:
            if self._pipes and not self._pumping:
                self._pumping = True
                in_background(self._pump)

    def _pump(self) -> None:
        while descriptors := list(self._pipes):
            waiting = select.poll()
            for descriptor in descriptors:
                waiting.register(descriptor, select.POLLIN)
            ready = waiting.poll(1000)
            with self._reading:
                for descriptor, _ in ready:
                    if descriptor in self._pipes:
                        self._read(descriptor)

    def _pipe(self, name: str) -> int:
        ours, theirs = os.pipe()
        os.set_blocking(ours, False)
        self._pipes[ours] = name
        return theirs

    def _read(self, descriptor: int) -> bool:
        with suppress(BlockingIOError):
            if data := os.read(descriptor, CHUNK):
                name = self._pipes[descriptor]
                self._add(name, self._masks[name].piece(data))
                return True
            del self._pipes[descriptor]
            os.close(descriptor)
        return False

    def _add(self, name: str, data: bytes) -> None:
        data = data.replace(bytes(self._script), b"bash")  # its errors name the script, which differs every time
        self._clips[name].add(data)
        self._spill.add(data)
        if self._listener:
            self._listener(data)

    def __del__(self) -> None:
        for descriptor in self._pipes:
            os.close(descriptor)
