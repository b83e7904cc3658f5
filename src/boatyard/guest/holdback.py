"""What is not published even though git would take it: junk, and likely secrets.

This guards against accidents. It is no defence against an agent that sets out to hide a secret in its work.
"""

import os
import re
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase
from typing import NamedTuple

MAX_FILE_BYTES = 50 << 20
TOO_LARGE = f"over {MAX_FILE_BYTES >> 20} MB"
IN_SUBMODULE = "changes inside a submodule"

REBUILDABLE_FOLDERS = frozenset(
    {"node_modules", ".venv", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".tox", ".nox"}
)
JUNK = ("*.pyc", "*.egg-info", ".ds_store", "thumbs.db", "*.swp", "*.orig", "*.rej", "nohup.out", ".coverage")
SECRET_FILES = (
    *(".env", ".env.*", "*.env", ".netrc", ".pypirc", ".git-credentials", "credentials.json"),
    *("id_rsa", "id_ecdsa", "id_ed25519", "*.p12", "*.pfx", "*.tfstate"),
)
TEMPLATE = r"(^|[._-])(example|sample|template|dist|defaults?)($|[._-])"

# Also given to `git log -G`, so it keeps to POSIX extended syntax.
SECRET = (
    "-----BEGIN [A-Z ]*PRIVATE KEY( BLOCK)?-----"
    "|AKIA[A-Z2-7]{16}"
    "|gh[pousr]_[A-Za-z0-9]{36}|github_pat_[A-Za-z0-9_]{60}|glpat-[A-Za-z0-9_-]{20}"
    "|sk-(ant|proj|or)-[A-Za-z0-9_-]{40}|[sr]k_live_[A-Za-z0-9]{24}"
    "|xox[baprs]-[0-9]{8,20}-[A-Za-z0-9-]{10}|AIza[A-Za-z0-9_-]{35}"
)


Verdict = tuple[str, str]
"""The path to hold back, which may be a folder above the file, and why."""


class Change(NamedTuple):
    path: str
    is_new: bool
    size: int = 0
    content: bytes = b""
    former: Callable[[], bytes] = bytes


def judge(
    change: Change, exists: Callable[[str], bool], allowed: Iterable[str], known: Iterable[bytes]
) -> Verdict | None:
    """`exists` tells of other paths in the same tree. `known` has the secrets that the sandbox was given."""
    path = change.path.rstrip("/")
    if matches(path, allowed):
        return None
    if change.is_new and (verdict := by_name(path, exists)):
        return verdict
    if exists(f"{path}/.git"):
        return path, "nested repository" if change.is_new else IN_SUBMODULE
    if change.size > MAX_FILE_BYTES:
        return path, TOO_LARGE
    if (secrets := _secrets_in(change.content, known)) and not change.is_new:
        secrets -= _secrets_in(change.former(), known)
    return (path, "likely secret") if secrets else None


def judge_file(root: str, change: Change, allowed: Iterable[str] = (), known: Iterable[bytes] = ()) -> Verdict | None:
    """As `judge`, with the size and content that the file has under `root`."""
    file = os.path.join(root, change.path)
    if os.path.isfile(file) and not os.path.islink(file):
        if not os.access(file, os.R_OK):
            return change.path, "unreadable"
        with open(file, "rb") as opened:
            size = os.path.getsize(file)
            change = change._replace(size=size, content=opened.read() if size <= MAX_FILE_BYTES else b"")
    is_link = os.path.islink(file)
    return judge(change, lambda path: not is_link and os.path.lexists(os.path.join(root, path)), allowed, known)


def by_name(path: str, exists: Callable[[str], bool] = lambda _: False) -> Verdict | None:
    parts = path.rstrip("/").split("/")
    for depth, part in enumerate(parts, 1):
        above = "/".join(parts[:depth])
        if part in REBUILDABLE_FOLDERS or matches(part.lower(), JUNK) or exists(f"{above}/pyvenv.cfg"):
            return above, "junk"
    if matches(parts[-1].lower(), SECRET_FILES) and not re.search(TEMPLATE, parts[-1].lower()):
        return path, "likely secret"
    return None


def searches(known: Iterable[bytes]) -> list[str]:
    """Options with which git finds the changes that may bring in a secret."""
    return [f"-G{SECRET}", *(f"-S{secret.decode()}" for secret in known)]


def _secrets_in(data: bytes, known: Iterable[bytes]) -> set[bytes]:
    """A private key is told from another, and from code that only names its header, by the start of its body."""
    found = {secret for secret in known if secret in data}
    for match in re.finditer(SECRET.encode(), data):
        if not match[0].startswith(b"-"):
            found.add(match[0])
        elif body := re.search(
            rb"[A-Za-z0-9+/]{40,}(?:[\s\\rn]+[A-Za-z0-9+/]{40,}){0,3}", data[match.end() : match.end() + 600]
        ):
            found.add(body[0])
    return {secret for secret in found if not secret.endswith(b"EXAMPLE")}


def matches(path: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(path, pattern) for pattern in patterns)
