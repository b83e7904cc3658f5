"""A commit's submodules, and where each may be fetched from."""

import os
import posixpath
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from boatyard.repos.cache import SourceCache
from boatyard.repos.git import GitError
from boatyard.repos.source import is_url


@dataclass(frozen=True)
class Submodule:
    name: str
    path: str
    commit: str
    address: str
    source: str | None
    """Where the host fetches it for the sandbox. Without that, the sandbox tries `public_url` with no credential."""

    @property
    def public_url(self) -> str:
        return re.sub(r"^(?:ssh://(?:[^@/]+@)?([^/:]+)(?::\d+)?/|[^@/:]+@([^/:]+):/?)", r"https://\1\2/", self.address)


async def submodules(cache: SourceCache, files: Mapping[str, str], trusted: Collection[str]) -> list[Submodule]:
    """Whoever can commit can name any address, so the host fetches only what its owner has vouched for."""
    settings: dict[str, str] = {}
    with suppress(GitError, KeyError):
        listing = await cache.git("config", "-z", "--no-includes", "--list", "--blob", files[".gitmodules"].split()[2])
        settings = {key: value for key, _, value in (row.partition("\n") for row in os.fsdecode(listing).split("\0"))}
    found, repo = [], cache.base.repo or ""
    for key, path in settings.items():
        if key.endswith(".path") and files.get(path, "").startswith("160000"):
            name = key.removeprefix("submodule.").removesuffix(".path")
            address = _absolute(settings.get(f"submodule.{name}.url", ""), repo)
            source = _checked_out(repo, path) or (address if address in trusted else None)
            found.append(Submodule(name, path, files[path].split()[2], address, source))
    return found


def _absolute(address: str, repo: str) -> str:
    if not address.startswith(("./", "../")):
        return address
    site = re.match(r"\w+://[^/]*|[^/]+:|", repo)
    start = site.end() if site else 0
    return repo[:start] + posixpath.normpath(f"{repo[start:]}/{address}")


def _checked_out(repo: str, path: str) -> str | None:
    folder = Path(repo, path)
    return str(folder) if not is_url(repo) and folder.resolve() == folder and (folder / ".git").exists() else None
