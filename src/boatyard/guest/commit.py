"""Committing a turn's work, with the repository's hooks, and without what should be held back."""

import os
import shlex
from collections.abc import Sequence
from functools import partial

from . import holdback
from .checkout import Checkout
from .commands import Commands
from .git import Git, GitFailed, separated
from .protocol import Message

HOOK_SECONDS = 300
MAX_LISTED = 200


class Refused(Exception):
    pass


def commit(
    checkout: Checkout, commands: Commands, *, branch: str, parent: str | None, message: str, allowed: Sequence[str]
) -> Message:
    """Leave `branch` at a descendant of `parent` that has the tree's changes, or say what refused them."""
    checkout.attach(branch)
    git = checkout.git
    try:
        if unmerged := git.paths("diff", "--name-only", "-z", "--diff-filter=U"):
            raise Refused(f"These files have unresolved conflicts: {', '.join(unmerged[:20])}")
        head = _return_to(branch, checkout)
        if head != parent and not (head and _may_stand(git, head, parent, allowed, commands.secrets)):
            # The agent's commits are undone, and their changes join the one that we make.
            git("update-ref", *(("HEAD", parent) if parent else ("-d", "HEAD")))
            if not head:
                git("reset", "-q")
        held = _stage(git, allowed, commands.secrets)
        if not git.succeeds("diff", "--cached", "--quiet"):
            result = commands.start(shlex.join(["git", "commit", "-q", "-m", message])).finish(HOOK_SECONDS)
            if result["exit_code"] != 0:
                late = f"\n[ended after {HOOK_SECONDS} seconds]" if result["ended_by"] else ""
                raise Refused(f"`git commit` failed:\n{result['stdout']}{result['stderr']}{late}")
    except (Refused, GitFailed) as refusal:
        return {"refusal": str(refusal)}
    return {"held_back": [{"path": path, "reason": reason} for path, reason in sorted(held.items())[:MAX_LISTED]]}


def _return_to(branch: str, checkout: Checkout) -> str | None:
    """Work on another branch is taken over only if that drops none of the session's. Gives HEAD."""
    git, head, ref = checkout.git, checkout.head(), f"refs/heads/{branch}"
    if git("symbolic-ref", "-q", "HEAD", ok=(0, 1)) != ref:
        if git.succeeds("rev-parse", "-q", "--verify", ref) and not git.succeeds(
            "merge-base", "--is-ancestor", ref, "HEAD"
        ):
            raise Refused(f"HEAD has left the branch {branch} and lacks its commits. Go back to it, with your work.")
        if head:
            git("update-ref", ref, head)
        git("symbolic-ref", "HEAD", ref)
    return head


def _may_stand(git: Git, head: str, parent: str | None, allowed: Sequence[str], known: list[bytes]) -> bool:
    """Whether the agent's own commits leave published history alone, and carry nothing to hold back."""
    if parent and not git.succeeds("merge-base", "--is-ancestor", parent, head):
        return False
    log = ("log", "--format=", "-z", "--no-renames", "--no-abbrev", head, "--not", "--remotes", *filter(None, [parent]))
    raw = git.paths(*log, "--raw", "--diff-filter=d")
    entries = [(path, *entry.split()[2:]) for entry, path in zip(raw[::2], raw[1::2], strict=True)]
    blobs = "".join(f"{after}\n" for _, _, after, _ in entries).encode()
    sizes = git("cat-file", "--batch-check=%(objectsize)", stdin=blobs).splitlines()
    suspects = {path for search in holdback.searches(known) for path in git.paths(*log, "--name-only", search)}
    for (path, before, after, status), size in zip(entries, sizes, strict=True):
        content = _blob(git, after) if path in suspects else b""
        change = holdback.Change(
            path, status == "A", int(size) if size.isdigit() else 0, content, partial(_blob, git, before)
        )
        if holdback.judge(change, os.path.lexists, allowed, known):
            return False
    return True


def _stage(git: Git, allowed: Sequence[str], known: list[bytes]) -> dict[str, str]:
    """Stage every change that may be published, and give the reasons for the rest."""
    listing = git.paths("status", "--porcelain", "-z", "--no-renames", "--untracked-files=all")
    states, held, kept_out = {entry[3:]: entry[:2] for entry in listing}, {}, set()
    for path, state in states.items():
        change = holdback.Change(path, "?" in state or "A" in state, former=partial(_blob, git, f"HEAD:{path}"))
        if verdict := holdback.judge_file(".", change, allowed, known):
            held[verdict[0]] = verdict[1]
            kept_out.add(path)
    for old, new in _moved_to(git, [path for path in kept_out if held.get(path, "junk") != "junk"], states).items():
        held[old] = f"moved to {new}, which is held back"
        kept_out.add(old)
    if staged := [path for path in kept_out if states[path][0] not in " ?"]:
        git("reset", "-q", "--pathspec-from-file=-", "--pathspec-file-nul", stdin=separated(staged))
    git.stage(path.rstrip("/") for path, state in states.items() if path not in kept_out and state[1] != " ")
    return held


def _moved_to(git: Git, held: list[str], states: dict[str, str]) -> dict[str, str]:
    """The deletions that are half of a move. Publishing only that half would lose the file."""
    deleted = [path for path, state in states.items() if "D" in state][:1000]
    files = [path for path in held if os.path.isfile(path) and os.access(path, os.R_OK)][:MAX_LISTED]
    if not deleted or not files:
        return {}
    by_content = dict(zip(git("hash-object", "--", *files).split(), files, strict=True))
    by_name = {os.path.basename(path): path for path in files}
    former = (row.split(None, 3)[2:] for row in git.paths("ls-tree", "-r", "-z", "HEAD", "--", *deleted))
    return {old: new for blob, old in former if (new := by_content.get(blob) or by_name.get(os.path.basename(old)))}


def _blob(git: Git, name: str) -> bytes:
    return os.fsencode(git("cat-file", "blob", name))
