"""What is not published even though git would take it: junk, and likely secrets.

This guards against accidents. It is no defence against an agent that sets out to hide a secret in its work.
"""

import os
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

MAX_FILE_BYTES = 50 << 20
TOO_LARGE = f"over {MAX_FILE_BYTES >> 20} MB"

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


def by_name(path: str) -> tuple[str, str] | None:
    """For a new file: the path to hold back, which may be a folder above it, and why."""
    parts = path.rstrip("/").split("/")
    for depth, part in enumerate(parts, 1):
        if part in REBUILDABLE_FOLDERS or matches(part.lower(), JUNK):
            return "/".join(parts[:depth]), "junk"
    if matches(parts[-1].lower(), SECRET_FILES) and not re.search(TEMPLATE, parts[-1].lower()):
        return path, "likely secret"
    return None


def new_file(path: str, root: str = ".") -> tuple[str, str] | None:
    """As `by_name`, with what the file system adds."""
    if held := by_name(path):
        return held
    folder = path
    while folder := os.path.dirname(folder):
        if os.path.exists(os.path.join(root, folder, "pyvenv.cfg")):
            return folder, "junk"
    if os.path.lexists(os.path.join(root, path, ".git")):
        return path.rstrip("/"), "nested repository"
    return None


def secrets_in(data: bytes) -> set[bytes]:
    """Each likely secret, with enough of what follows to tell one private key from another."""
    found = re.finditer(SECRET.encode(), data)
    return {
        data[match.start() : match.end() + 200] if match[0].startswith(b"-") else match[0]
        for match in found
        if not match[0].endswith(b"EXAMPLE")
    }


def matches(path: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(path, pattern) for pattern in patterns)
