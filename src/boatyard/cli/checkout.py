"""The person's own checkout. Only `apply` writes to it."""

import os
import tempfile
from dataclasses import dataclass
from pathlib import Path

from boatyard.errors import Conflict, Invalid
from boatyard.guest import holdback
from boatyard.guest.git import separated
from boatyard.repos.git import GitError, run


@dataclass(frozen=True)
class Checkout:
    top: Path

    @classmethod
    def around(cls, folder: Path) -> "Checkout | None":
        try:
            return cls(Path(os.fsdecode(run("rev-parse", "--show-toplevel", cwd=folder)).removesuffix("\n")))
        except GitError as error:
            if "dubious ownership" in error.stderr:
                raise Invalid(
                    f"{folder} belongs to another user, so git refuses it; see git's safe.directory."
                ) from None
            return None

    def branch(self) -> str:
        return os.fsdecode(run("branch", "--show-current", cwd=self.top)).strip()

    def uncommitted(self) -> list[tuple[str, bool]]:
        """Each changed path, and whether it is new."""
        status = ("status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules=dirty")
        entries = os.fsdecode(run(*status, cwd=self.top)).split("\0")[:-1]
        return [(entry[3:], "?" in entry[:2] or "A" in entry[:2]) for entry in entries]

    def patch(self) -> tuple[bytes, dict[str, str]]:
        """The uncommitted changes, and what was left out of them and why."""
        taken, left_out = [], {}
        for path, is_new in self.uncommitted():
            held = holdback.new_file(path, str(self.top)) if is_new else None
            if held := held or self._by_content(path, is_new):
                left_out[held[0]] = held[1]
            else:
                taken.append(path)
        objects = os.fsdecode(run("rev-parse", "--path-format=absolute", "--git-path", "objects", cwd=self.top)).strip()
        with tempfile.TemporaryDirectory() as scratch:  # so that nothing at all is written to the repository
            env = {
                "GIT_INDEX_FILE": f"{scratch}/index",
                "GIT_OBJECT_DIRECTORY": scratch,
                "GIT_ALTERNATE_OBJECT_DIRECTORIES": f'"{objects}"',
            }

            def git(*args: str, stdin: bytes = b"") -> bytes:
                return run("-c", "core.splitIndex=false", *args, stdin=stdin, env=env, cwd=self.top)

            base = (git("rev-parse", "--revs-only", "HEAD") or git("mktree")).decode().strip()
            git("read-tree", base)
            git("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=separated(taken))
            return git("diff-index", "--cached", "--patch", "--binary", base), left_out

    def has(self, patch: bytes) -> bool:
        try:
            run("apply", "--check", "--reverse", "--whitespace=nowarn", stdin=patch, cwd=self.top)
        except GitError:
            return False
        return True

    def apply(self, patch: bytes) -> int:
        """Change the files, all or none, and not the index. Gives how many there were."""
        try:
            run("apply", "--whitespace=nowarn", stdin=patch, cwd=self.top)
        except GitError as error:
            raise Conflict(f"Nothing was changed, because the work does not fit this checkout: {error}.") from None
        return run("apply", "--numstat", stdin=patch, cwd=self.top).count(b"\n")

    def _by_content(self, path: str, is_new: bool) -> tuple[str, str] | None:
        file = self.top / path
        if file.is_symlink() or not file.is_file():
            return None
        if file.stat().st_size > holdback.MAX_FILE_BYTES:
            return path, holdback.TOO_LARGE
        secrets = holdback.secrets_in(file.read_bytes())
        if secrets and not is_new:
            secrets -= holdback.secrets_in(run("cat-file", "blob", f"HEAD:{path}", cwd=self.top))
        return (path, "likely secret") if secrets else None
