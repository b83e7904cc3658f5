"""The working tree, and checkpoints of it.

A checkpoint is a commit of the tree as it stands, made with a second git directory that the agent's own git commands
never touch. Its parents are the checkpoint before it and the agent's HEAD, so its pack holds only what is new.
"""

import asyncio
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from .git import Git, GitFailed, create_git_dir, identity, separated
from .holdback import REBUILDABLE_FOLDERS
from .link import CHUNK, Message, Stream
from .watch import Watcher

MAX_FILE_BYTES = 100 << 20


class Checkout:
    """The repository in the guest's working directory."""

    def __init__(self, state: Path) -> None:
        self._shadow, self._dot_git = state / "checkpoints.git", Path.cwd() / ".git"
        self.git = Git({"GIT_DIR": str(self._dot_git), "GIT_WORK_TREE": os.getcwd()})
        self._shadow_git = Git(
            {
                "GIT_DIR": str(self._shadow),
                "GIT_WORK_TREE": os.getcwd(),
                "GIT_ALTERNATE_OBJECT_DIRECTORIES": str(self._dot_git / "objects"),
                "GIT_CONFIG_GLOBAL": os.devnull,
                **identity(at=0),
            },
            *("-c", f"core.excludesFile={self._dot_git}/info/exclude", "-c", "core.fsync=none"),
        )
        self._watcher = Watcher({".git", *REBUILDABLE_FOLDERS})
        self._head_files: object = None
        self._head: str | None = None
        self._tree: str | None = None
        self.lock = asyncio.Lock()

    def changed(self) -> bool:
        return self._watcher.any_change() or self._head_files != self._read_head_files()

    async def receive(self, stream: Stream, object_format: str, shallow: Sequence[str]) -> Message:
        """Take in one pack of objects."""
        create_git_dir(self._shadow, object_format)
        (self._shadow / "info/exclude").write_text("".join(f"{name}/\n" for name in REBUILDABLE_FOLDERS))
        if shallow:
            (self._shadow / "shallow").write_text("".join(f"{commit}\n" for commit in shallow))
        path = self._shadow / f"incoming-{os.urandom(6).hex()}"
        with path.open("w+b") as pack:
            path.unlink()
            async for chunk in stream:
                pack.write(chunk)
            if pack.tell():
                pack.seek(0)
                await self._shadow_git("index-pack", "--stdin", stdin=pack)
        return {}

    async def restore(self, snapshot: str | None, head: str | None, branch: str, refs: dict[str, str]) -> Message:
        """Make the files those of `snapshot`, with HEAD on `branch` at `head`. Ignored files stay."""
        self.attach(branch)
        (self._dot_git / "HEAD").write_text(f"ref: refs/heads/{branch}\n")
        for name, commit in {**refs, **({f"refs/heads/{branch}": head} if head else {})}.items():
            (self._dot_git / name).parent.mkdir(parents=True, exist_ok=True)
            (self._dot_git / name).write_text(f"{commit}\n")
        if snapshot:
            await self._shadow_git("read-tree", "-u", "--reset", snapshot)
            _copy_index(self._shadow, self._dot_git)
            if snapshot != head:
                await self.git("read-tree", *(["--reset", head] if head else ["--empty"]))
        self._watcher.restart()
        self._head, self._head_files, self._tree = head, self._read_head_files(), None
        return {}

    def attach(self, branch: str) -> None:
        """Give the tree a .git that can see our objects, also after the agent has deleted or replaced it."""
        create_git_dir(self._dot_git, "sha256" if "sha256" in (self._shadow / "config").read_text() else "sha1", branch)
        (self._dot_git / "objects/info/alternates").write_text(f"{self._shadow / 'objects'}\n")
        if (self._shadow / "shallow").exists():
            (self._dot_git / "shallow").write_bytes((self._shadow / "shallow").read_bytes())

    async def capture(self, stream: Stream, snapshot: str | None, head: str | None, rescan: bool) -> Message:
        """Send a pack of what differs from the checkpoint `snapshot`, which had `head`. Nothing does: no result."""
        try:
            await self._scan(rescan)
        except BaseException:
            self._watcher.lose_track()
            raise
        git = self._shadow_git
        self._tree = self._tree or await git("write-tree")
        before = await (git("rev-parse", f"{snapshot}^{{tree}}") if snapshot else git("mktree"))
        if (self._tree, self._head) == (before, head):
            return {}
        parents = dict.fromkeys(filter(None, (snapshot, self._head)))
        commit = await git("commit-tree", self._tree, "-m", "Checkpoint", *(f"-p{parent}" for parent in parents))
        # The pack stays here too, so that later checkpoints depend on nothing that the agent can prune.
        packs = self._shadow / "objects/pack/pack"
        revisions = f"{commit}\n^{snapshot}\n" if snapshot else f"{commit}\n"
        name = await git("pack-objects", "-q", "--revs", "--delta-base-offset", str(packs), stdin=revisions.encode())
        with open(f"{packs}-{name}.pack", "rb") as pack:
            while chunk := pack.read(CHUNK):
                await stream.send(chunk)
        return {"snapshot": commit, "head": self._head}

    async def head(self) -> str | None:
        with suppress(GitFailed):
            return await self.git("rev-parse", "--verify", "HEAD^{commit}")
        return None

    async def _scan(self, everything: bool) -> None:
        """Bring our index up to date with the files."""
        git, paths = self._shadow_git, self._watcher.take()
        if (head_files := self._read_head_files()) != self._head_files:
            self._head_files, self._head = head_files, await self.head()
            # Files that the agent committed count even where they match an ignore rule.
            await git("read-tree", *(["--reset", "-i", self._head] if self._head else ["--empty"]))
            self._tree, everything = None, True
        # New folders are watched before they are listed, so that no write can fall between the two.
        if paths is None:
            self._watcher.restart(await self._ignored_folders([]))
        elif folders := [path for path in paths if os.path.isdir(path)]:
            ignored = await self._ignored_folders(folders)
            for folder in folders:
                self._watcher.watch(folder, ignored)
        scope = [] if everything or paths is None else sorted(paths)
        if not scope and not everything and paths is not None:
            return
        differing = await git.paths("ls-files", "-z", "-m", "-o", "--exclude-standard", "--", *scope)
        if kept := [path for path in dict.fromkeys(differing) if _fits_a_checkpoint(path)]:
            await git.stage(kept)
            self._tree = None

    async def _ignored_folders(self, scope: list[str]) -> set[str]:
        listing = ("ls-files", "-z", "-o", "-i", "--exclude-standard", "--directory", "--", *scope)
        folders = [f"./{path}" for path in await self._shadow_git.paths(*listing) if path.endswith("/")]
        if not folders:
            return set()
        # That also lists folders that merely have nothing but ignored files in them so far.
        check = ("--no-literal-pathspecs", "check-ignore", "--no-index", "-z", "--stdin")
        return set(map(os.path.normpath, await self._shadow_git.paths(*check, stdin=separated(folders), ok=(0, 1))))

    def _read_head_files(self) -> object:
        """Something that changes whenever HEAD does, at the price of two small reads."""
        head = b""
        with suppress(OSError):
            head = (self._dot_git / "HEAD").read_bytes()
            return head, (self._dot_git / os.fsdecode(head.removeprefix(b"ref:").strip())).read_bytes()
        with suppress(OSError):
            return head, (self._dot_git / "packed-refs").stat().st_mtime_ns
        return head


def _fits_a_checkpoint(path: str) -> bool:
    if path.endswith("/"):  # a nested repository
        return False
    if os.path.islink(path) or not os.path.exists(path) or os.path.isdir(path):
        return True
    return os.path.isfile(path) and os.access(path, os.R_OK) and os.path.getsize(path) <= MAX_FILE_BYTES


def _copy_index(source: Path, target: Path) -> None:
    """git compares an index's own time with its entries' to catch edits made in the same instant, so keep it."""
    status = (source / "index").stat()
    (target / "index").write_bytes((source / "index").read_bytes())
    os.utime(target / "index", ns=(status.st_atime_ns, status.st_mtime_ns))
