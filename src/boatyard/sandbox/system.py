"""The system that a bubblewrap sandbox boots into: the host's programs, with none of its private settings.

`root/` has /etc and /var. `usr/` has an empty folder for each of the host's under /usr. Laid over those, it makes them
the sandbox user's own, so that packages can be installed there.
"""

import hashlib
import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from boatyard.sandbox.runtime import built_once, digest

DPKG_STATUS = Path("/var/lib/dpkg/status")
MERGED = ("bin", "sbin", "lib", "lib32", "lib64", "libx32")
HIDDEN = ("/usr/local/etc", "/usr/src")

# Made by programs, and holding nothing private. The rest of /etc can hold passwords, keys and private addresses.
PUBLIC = (
    *("etc/alternatives", "etc/ld.so.cache", "etc/ld.so.conf*", "etc/os-release", "etc/localtime", "etc/shells"),
    *("etc/protocols", "etc/services", "etc/mime.types", "etc/fonts", "etc/profile", "etc/pam.d/common-*"),
    *("etc/ssl/certs", "etc/ssl/openssl.cnf", "etc/pki/ca-trust", "etc/pki/tls/certs", "etc/ca-certificates*"),
    *("etc/crypto-policies", "etc/python3/debian_config", "etc/java*/security/java.security"),
    *("etc/apt/sources.list*", "etc/apt/trusted.gpg*", "etc/apt/keyrings", "etc/apt/preferences*", "etc/apt/mirrors"),
    *("var/lib/dpkg/[aeist]*", "var/lib/dpkg/diversions", "var/lib/apt/lists/*_*", "var/lib/apt/extended_states"),
)
FOLDERS = (
    *("workspace", "home/agent", "tmp", "usr", "proc", "dev", "run/boatyard", "run/lock", "opt/boatyard/code", "etc"),
    *("var/tmp", "var/log/apt", "var/lib/boatyard", "var/lib/dpkg/updates", "var/lib/apt/lists/partial"),
    *("var/cache/apt/archives/partial", "var/cache/debconf", "var/lib/ucf/cache", "etc/apt/preferences.d"),
)
OURS = {
    "etc/hosts": "127.0.0.1 localhost sandbox\n::1 localhost\n",
    "etc/nsswitch.conf": "passwd: files\ngroup: files\nhosts: files\n",
    "etc/shadow": "",
    "var/lib/dpkg/statoverride": "",
    "etc/dpkg/dpkg.cfg.d/boatyard": "path-exclude=/usr/share/man/*\n",
}


def system(home: Path, owner: int | None) -> Path:
    """It is built again whenever the host's packages or certificates change."""
    watched = (DPKG_STATUS, Path("/etc/ld.so.cache"), Path("/etc/ssl/certs"), *Path("/etc/apt").glob("sources.list*"))
    version = digest(owner, PUBLIC, FOLDERS, OURS, [path.stat().st_mtime for path in watched if path.exists()])

    def build(draft: Path) -> None:
        _build_root(draft / "root")
        _build_skeleton(draft, home)
        if owner:
            subprocess.run(["chown", "-hR", f"{owner}:{owner}", draft], check=True)

    return built_once(home / "systems" / version, build)


def _build_root(root: Path) -> None:
    for folder in FOLDERS:
        (root / folder).mkdir(parents=True, exist_ok=True)
    for name in MERGED:
        if (host := Path("/", name)).is_symlink():
            (root / name).symlink_to(os.readlink(host))
    (root / "var/run").symlink_to("/run")
    for source in (*(path for pattern in PUBLIC for path in Path("/").glob(pattern)), *_untouched_settings()):
        target = root / source.relative_to("/")
        target.parent.mkdir(parents=True, exist_ok=True)
        with suppress(PermissionError, FileExistsError, shutil.Error):
            if source.is_dir() and not source.is_symlink():
                shutil.copytree(source, target, symlinks=True, dirs_exist_ok=True)
            elif source.lstat().st_mode & 0o004:
                shutil.copy2(source, target, follow_symlinks=False)
    for sources in (
        path
        for pattern in ("sources.list*", "sources.list.d/*", "mirrors/*")
        for path in (root / "etc/apt").glob(pattern)
    ):
        if sources.is_file() and not sources.is_symlink():
            sources.write_bytes(re.sub(rb"://[^/\s]*@", b"://", sources.read_bytes()))
    accounts = {
        "etc/passwd": _system_accounts("passwd") + "agent:x:1000:1000::/home/agent:/bin/bash\n",
        "etc/group": _system_accounts("group") + "agent:x:1000:\n",
    }
    for name, content in (OURS | accounts).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).unlink(missing_ok=True)
        (root / name).write_text(content)


def _untouched_settings() -> Iterator[Path]:
    """The files of /etc that are still just as their packages shipped them, and are therefore public."""
    status = DPKG_STATUS.read_text(errors="replace") if DPKG_STATUS.exists() else ""
    for name, checksum in re.findall(r"^ (/etc/\S+) ([0-9a-f]{32})$", status, re.MULTILINE):
        with suppress(OSError):
            if hashlib.md5(Path(name).read_bytes(), usedforsecurity=False).hexdigest() == checksum:
                yield Path(name)


def _system_accounts(database: str) -> str:
    """Those that packages expect, with no passwords or members, and no people."""
    rows = (line.split(":") for line in Path("/etc", database).read_text(errors="replace").splitlines())
    kept = (row for row in rows if len(row) > 3 and row[2].isdigit() and not 1000 <= int(row[2]) < 65534)
    return "".join(":".join([row[0], "x", *(row[2:] if database == "passwd" else [row[2], ""])]) + "\n" for row in kept)


def _build_skeleton(draft: Path, home: Path) -> None:
    """Without apt, only the upper levels are written to."""
    depth = [] if DPKG_STATUS.exists() else ["-maxdepth", "4"]
    pruned = [word for path in private_folders(home) for word in ("-path", path[1:], "-prune", "-o")]
    find = ["find", "usr", "-xdev", *depth, *pruned, "-type", "d", "-perm", "-005", "-print0"]
    for folder in subprocess.run(find, cwd="/", capture_output=True, check=False).stdout.split(b"\0")[:-1]:
        with suppress(FileNotFoundError):
            os.mkdir(os.path.join(os.fsencode(draft), folder))


def private_folders(home: Path) -> list[str]:
    """What is under /usr and must not be seen."""
    candidates = (home.resolve(), Path.home().resolve(), *map(Path, HIDDEN))
    return [
        str(path) for path in candidates if path.parts[1:2] == ("usr",) and path.parts[2:] and os.access(path, os.R_OK)
    ]
