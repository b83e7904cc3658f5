"""Running git inside the sandbox."""

import os
from collections.abc import Container, Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO

from .output import text
from .processes import Process


class GitFailed(ValueError):
    pass


class Git:
    def __init__(self, env: Mapping[str, str], *options: str) -> None:
        self._env = {**os.environ, "GIT_LITERAL_PATHSPECS": "1", **env}
        self._options = options
        self.warnings = ""
        """What the last command wrote to standard error."""

    def __call__(self, *args: str, stdin: bytes | BinaryIO = b"", ok: Container[int] = (0,)) -> str:
        with ExitStack() as stack:
            given, out, err = (stack.enter_context(open(os.memfd_create("git"), "w+b")) for _ in range(3))
            if isinstance(stdin, bytes):
                os.pwrite(given.fileno(), stdin, 0)
            stdio = (given if isinstance(stdin, bytes) else stdin, out, err)
            process = Process(["git", *self._options, *args], self._env, [file.fileno() for file in stdio])
            process.exited.wait()
            self.warnings = text(os.pread(err.fileno(), 2000, 0)).strip()
            if process.exit_code not in ok:
                raise GitFailed(f"git {args[0]} failed: {self.warnings}")
            out.seek(0)
            return os.fsdecode(out.read()).removesuffix("\n")

    def with_index(self, file: Path) -> "Git":
        return Git({**self._env, "GIT_INDEX_FILE": str(file)}, *self._options)

    def paths(self, *args: str, stdin: bytes = b"", ok: Container[int] = (0,)) -> list[str]:
        """The NUL-separated output of a command that was given -z."""
        return [path for path in (self(*args, stdin=stdin, ok=ok)).split("\0") if path]

    def succeeds(self, *args: str) -> bool:
        try:
            self(*args)
        except GitFailed:
            return False
        return True

    def stage(self, paths: Iterable[str]) -> None:
        """Make the index agree with the files at these paths. Unlike `git add`, it is linear in their number."""
        present: list[str] = []
        gone: list[str] = []
        for path in paths:
            (gone if _is_gone(path) else present).append(path)
        if gone:
            self("update-index", "--force-remove", "-z", "--stdin", stdin=separated(gone))
        if present:
            self("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=separated(present))


def _is_gone(path: str) -> bool:
    """A file is also gone when a folder took its place, or a link took the place of a folder above it."""
    above = os.path.abspath(os.path.dirname(path))
    is_folder = os.path.isdir(path) and not os.path.islink(path) and not os.path.exists(f"{path}/.git")
    return not os.path.lexists(path) or is_folder or os.path.realpath(above) != above


def separated(paths: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(path) + b"\0" for path in paths)


def identity(at: int) -> dict[str, str]:
    """An environment in which the same commit gets the same id."""
    who = {"NAME": "Boatyard", "EMAIL": "boatyard@localhost", "DATE": f"@{at} +0000"}
    return {f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in who.items()}


def create_git_dir(path: Path, object_format: str, branch: str = "none", *, bare: bool = False, more: str = "") -> None:
    """What `git init` does, without the cost of a process. It mends what is missing and leaves the rest."""
    for folder in ("objects/info", "objects/pack", "refs/heads", *(() if bare else ("refs/tags", "info", "hooks"))):
        (path / folder).mkdir(parents=True, exist_ok=True)
    extensions = "" if object_format == "sha1" else f"[extensions]\n\tobjectformat = {object_format}\n"
    config = f"[core]\n\trepositoryformatversion = {int(bool(extensions))}\n\tbare = {str(bare).lower()}\n{extensions}"
    for file, content in {path / "config": config + more, path / "HEAD": f"ref: refs/heads/{branch}\n"}.items():
        if not file.exists() or not file.stat().st_size:
            file.write_text(content)
