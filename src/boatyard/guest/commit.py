"""Committing a turn's work, with the repository's hooks, and without what should be held back."""

import os
import shlex
from collections.abc import Sequence
from pathlib import Path

from . import holdback
from .checkout import Checkout
from .commands import Commands
from .git import Git, separated
from .link import Message

HOOK_SECONDS = 300
MAX_LISTED = 200


async def commit(
    checkout: Checkout, commands: Commands, *, branch: str, parent: str | None, message: str, allowed: Sequence[str]
) -> Message:
    """Leave HEAD at a descendant of `parent` that has the tree's changes, or say what refused them."""
    checkout.attach(branch)
    git = checkout.git
    if unmerged := await git.paths("diff", "--name-only", "-z", "--diff-filter=U"):
        return {"refusal": f"These files have unresolved conflicts: {', '.join(unmerged[:20])}"}
    await _keep_or_fold_commits(checkout, parent, allowed)

    held: dict[str, str] = {}
    stage, unstage = [], []
    for entry in await git.paths("status", "--porcelain", "-z", "--no-renames", "--untracked-files=all"):
        state, path = entry[:2], entry[3:]
        reason = None if holdback.matches(path, allowed) else await _reason(git, path, "?" in state or "A" in state)
        if reason:
            held[reason[0]] = reason[1]
            if state[0] not in " ?":
                unstage.append(path)
        elif state[1] != " ":
            stage.append(path.rstrip("/"))
    if unstage:
        await git("reset", "-q", "--pathspec-from-file=-", "--pathspec-file-nul", stdin=separated(unstage))
    await git.stage(stage)

    if not await git.succeeds("diff", "--cached", "--quiet"):
        result = await commands.start(shlex.join(["git", "commit", "-q", "-m", message])).finish(HOOK_SECONDS)
        if result["exit_code"] != 0:
            late = f"\n[ended after {HOOK_SECONDS} seconds]" if result["ended_by"] else ""
            return {"refusal": f"`git commit` failed:\n{result['stdout']}{result['stderr']}{late}"}
    listed = [{"path": path, "reason": reason} for path, reason in sorted(held.items())[:MAX_LISTED]]
    return {"held_back": listed}


async def _keep_or_fold_commits(checkout: Checkout, parent: str | None, allowed: Sequence[str]) -> None:
    """The agent's own commits stand unless they rewrite published history or carry something to hold back.

    Then they are undone, and their changes join the one commit that we make.
    """
    git, head = checkout.git, await checkout.head()
    if head == parent:
        return
    if head and (not parent or await git.succeeds("merge-base", "--is-ancestor", parent, head)):
        log = ("log", "--format=", "--name-only", "-z", "--no-renames", head, "--not", *filter(None, [parent]))
        suspects = [path for path in await git.paths(*log, "--diff-filter=A") if holdback.new_file(path)]
        suspects += await git.paths(*log, f"-G{holdback.SECRET}")
        suspects += [path for path in await git.paths(*log) if _is_too_large(path)]
        if all(holdback.matches(path, allowed) for path in suspects):
            return
    await (git("update-ref", "HEAD", parent) if parent else git("update-ref", "-d", "HEAD"))
    if not head:
        await git("reset", "-q")


async def _reason(git: Git, path: str, is_new: bool) -> tuple[str, str] | None:
    if is_new and (held := holdback.new_file(path)):
        return held
    if _is_too_large(path):
        return path, holdback.TOO_LARGE
    if os.path.islink(path) or not os.path.isfile(path):
        return None
    if not os.access(path, os.R_OK):
        return path, "unreadable"
    secrets = holdback.secrets_in(Path(path).read_bytes())
    if secrets and not is_new:
        secrets -= holdback.secrets_in(os.fsencode(await git("cat-file", "blob", f"HEAD:{path}")))
    return (path, "likely secret") if secrets else None


def _is_too_large(path: str) -> bool:
    return os.path.lexists(path) and os.lstat(path).st_size > holdback.MAX_FILE_BYTES
