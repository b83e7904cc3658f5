"""A bare repository of the host's own."""

import os
import shutil
import tempfile
from collections.abc import AsyncIterator
from pathlib import Path
from typing import BinaryIO

from boatyard.guest.git import create_git_dir
from boatyard.repos.git import git

OFFLINE = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}


class BareRepository:
    def __init__(self, path: Path, object_format: str) -> None:
        self.path, self.object_format = path, object_format

    @property
    def shallow(self) -> list[str]:
        """Where history is cut off, if the source is a shallow clone."""
        return (self.path / "shallow").read_text().split() if (self.path / "shallow").exists() else []

    def create(self) -> None:
        self.path.parent.parent.mkdir(exist_ok=True, mode=0o700)
        create_git_dir(self.path, self.object_format, bare=True)

    def delete(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)

    async def git(
        self,
        *args: str,
        stdin: bytes | BinaryIO = b"",
        stdout: BinaryIO | None = None,
        env: dict[str, str] | None = None,
    ) -> bytes:
        return await git("--git-dir", self.path, *args, stdin=stdin, stdout=stdout, env={**OFFLINE, **(env or {})})

    async def output_of(self, *args: str, stdin: bytes = b"") -> AsyncIterator[bytes]:
        """Run git to its end, and give what it wrote in pieces, however much that is."""
        file = tempfile.TemporaryFile(dir=self.path)  # noqa: SIM115 - `pieces` closes it
        try:
            await self.git(*args, stdin=stdin, stdout=file)
        except BaseException:
            file.close()
            raise

        async def pieces() -> AsyncIterator[bytes]:
            with file:
                file.seek(0)
                while chunk := file.read(1 << 20):
                    yield chunk

        return pieces()

    async def pack(self, commit: str | None, without: str | None = None) -> AsyncIterator[bytes]:
        """The commit with its history, less that of `without`."""
        if commit:
            revisions = f"{commit}\n^{without}\n" if without else f"{commit}\n"
            options = ("-q", "--revs", "--stdout", "--delta-base-offset")
            async for chunk in await self.output_of("pack-objects", *options, stdin=revisions.encode()):
                yield chunk
