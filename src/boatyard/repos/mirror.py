"""The host's copy of one workspace's history. It is a cache: the source and the checkpoints can rebuild it.

The source's objects are in a repository that all its workspaces share. What a sandbox sends stays in the workspace's
own, which borrows from that one.
"""

import asyncio
import hashlib
import os
import shlex
import shutil
import tempfile
from collections.abc import AsyncIterable, AsyncIterator, Iterable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO
from weakref import WeakValueDictionary

from boatyard.errors import BoatyardError, Invalid
from boatyard.events.values import FileChange
from boatyard.guest.git import create_git_dir, identity
from boatyard.repos.config import CONFIG_PATH, RepoConfig
from boatyard.repos.git import INERT, GitError, git
from boatyard.repos.source import Base, is_local

MAX_LISTED_FILES = 1000
PUSH_SECONDS = 600

# A push to a path runs this in the person's repository, where it must start none of their hooks and touch no files.
LOCAL_RECEIVER = shlex.join(
    ["git", *INERT, "-c", "core.alternateRefsCommand=true", "-c", "receive.denyCurrentBranch=refuse", "receive-pack"]
)
OFFLINE = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}

_fetching: WeakValueDictionary[Path, asyncio.Lock] = WeakValueDictionary()


class Mirror:
    def __init__(self, home: Path, workspace_id: str, base: Base) -> None:
        self._base = base
        self.object_format = "sha256" if len(base.commit or "") == 64 else "sha1"
        source = os.fsencode(f"{self.object_format} {base.repo}")
        self._shared = home / "repos/sources" / hashlib.sha256(source).hexdigest()[:24]
        self._own = home / "repos/workspaces" / workspace_id

    @property
    def shallow(self) -> list[str]:
        """Where history is cut off, if the source is a shallow clone."""
        return (self._shared / "shallow").read_text().split() if (self._shared / "shallow").exists() else []

    async def prepare(self, patch: bytes | None) -> str | None:
        """Fetch the base, and give the commit that the agent starts from: the base, or one with `patch` on top."""
        await self._fetch_base()
        self._create(self._own)
        (self._own / "objects/info/alternates").write_text(
            f"{os.path.relpath(self._shared, self._own / 'objects')}/objects\n"
        )
        if self.shallow:
            shutil.copyfile(self._shared / "shallow", self._own / "shallow")
        return await self._commit_patch(patch) if patch else self._base.commit

    async def pack(self, commit: str | None) -> AsyncIterator[bytes]:
        """The commit with all its history."""
        if commit:
            with tempfile.TemporaryFile(dir=self._own) as file:
                options = ("-q", "--revs", "--stdout", "--delta-base-offset")
                await self._git("pack-objects", *options, stdin=f"{commit}\n".encode(), stdout=file)
                file.seek(0)
                while chunk := file.read(1 << 20):
                    yield chunk

    async def absorb(self, name: str, pack: AsyncIterable[bytes]) -> None:
        """Take in a pack from a sandbox, once, refusing any object that is malformed or dangling."""
        if not (marker := self._own / f"absorbed-{name}").exists():
            with tempfile.TemporaryFile(dir=self._own) as file:
                async for chunk in pack:
                    file.write(chunk)
                file.seek(0)
                await self._git("index-pack", "--stdin", "--strict", stdin=file)
            marker.touch()

    async def config(self) -> RepoConfig:
        """The settings on the base branch, which the agent cannot change."""
        with suppress(GitError):
            return RepoConfig.parse(await self._git("cat-file", "blob", f"{self._base.commit}:{CONFIG_PATH}"))
        return RepoConfig()

    async def diff(self, old: str | None, new: str | None, without: Iterable[str] = ()) -> bytes:
        excluded = [f":(exclude,literal){path}" for path in without]
        return await self._diff(old, new, "--patch", "--binary", "--find-renames", paths=excluded)

    async def added(self, old: str | None, new: str | None) -> list[str]:
        listing = await self._diff(old, new, "--name-only", "--diff-filter=A", "-z")
        return [os.fsdecode(path) for path in listing.split(b"\0")[:-1]]

    async def changes(self, old: str | None, new: str | None) -> list[FileChange]:
        rows = (await self._diff(old, new, "--numstat", "-z")).decode(errors="replace").split("\0")[:-1]
        return [
            FileChange(
                path=path, added=None if added == "-" else int(added), removed=None if added == "-" else int(removed)
            )
            for added, removed, path in (row.split("\t", 2) for row in rows[:MAX_LISTED_FILES])
        ]

    async def push(self, commit: str, branch: str) -> None:
        """Move the branch forward to `commit`. This is the only write to the source, and it is never forced."""
        repo = self._base.repo or ""
        options = [f"--receive-pack={LOCAL_RECEIVER}"] if is_local(repo) else []
        options += ["--no-follow-tags", "--no-signed", "--recurse-submodules=no"]
        try:
            await git(
                "--git-dir",
                self._own,
                "push",
                *options,
                "--",
                repo,
                f"{commit}:refs/heads/{branch}",
                timeout=PUSH_SECONDS,
            )
        except GitError as error:
            reason = str(error)
            if "checked out" in error.stderr:
                reason = "it is checked out there; switch to another branch"
            elif "[rejected]" in error.stderr:
                reason = "it has commits that the agent did not make; rename it to keep them"
            raise BoatyardError(f"The work is kept, but pushing {branch} to {repo} failed: {reason}.") from None

    def delete(self) -> None:
        shutil.rmtree(self._own, ignore_errors=True)

    async def _fetch_base(self) -> None:
        base, ref = self._base, self._shared / f"refs/bases/{self._base.commit}"
        async with _fetching.setdefault(self._shared, asyncio.Lock()):
            self._create(self._shared)
            if base.repo and base.commit and not ref.exists():
                options = ("-q", "--no-tags", "--keep", "--update-shallow", "--no-recurse-submodules", "--no-auto-gc")
                try:
                    await git(
                        "--git-dir",
                        self._shared,
                        "fetch",
                        *options,
                        "--",
                        base.repo,
                        f"{base.commit}:refs/bases/{base.commit}",
                    )
                except GitError as error:
                    raise BoatyardError(f"Fetching {base.repo} failed: {error}.") from None

    async def _commit_patch(self, patch: bytes) -> str:
        """The same commit every time, since checkpoints name it as their parent."""
        base = self._base.commit
        date = int(await self._git("log", "-1", "--format=%ct", base)) if base else 0
        with tempfile.TemporaryDirectory(dir=self._own) as scratch:
            env = {**identity(at=date), "GIT_INDEX_FILE": f"{scratch}/index"}
            await self._git("read-tree", base or "--empty", env=env)
            try:
                await self._git("apply", "--cached", "--whitespace=nowarn", stdin=patch, env=env)
            except GitError as error:
                raise Invalid(f"The uncommitted changes do not apply to the base branch: {error}.") from None
            tree = (await self._git("write-tree", env=env)).decode().strip()
            message = "Add the changes that were uncommitted when the task began"
            return (
                (await self._git("commit-tree", tree, "-m", message, *(["-p", base] if base else []), env=env))
                .decode()
                .strip()
            )

    async def _diff(self, old: str | None, new: str | None, *options: str, paths: Iterable[str] = ()) -> bytes:
        empty = hashlib.new(self.object_format, b"tree 0\0").hexdigest()
        return await self._git("diff-tree", "-r", *options, old or empty, new or empty, "--", *paths)

    async def _git(
        self,
        *args: str,
        stdin: bytes | BinaryIO = b"",
        stdout: BinaryIO | None = None,
        env: dict[str, str] | None = None,
    ) -> bytes:
        return await git("--git-dir", self._own, *args, stdin=stdin, stdout=stdout, env={**OFFLINE, **(env or {})})

    def _create(self, path: Path) -> None:
        path.parent.parent.mkdir(exist_ok=True, mode=0o700)
        create_git_dir(path, self.object_format, bare=True)
