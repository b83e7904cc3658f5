"""A sandbox of Linux namespaces. It sees the host's programs, and none of its files, users or network."""

import os
import signal
import subprocess
import tempfile
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from uv import find_uv_bin

from boatyard.errors import Unavailable
from boatyard.sandbox.provider import Limits
from boatyard.sandbox.providers.local import WRITABLE, Launch, LocalProvider, remove_tree
from boatyard.sandbox.runtime import ISOLATED, UNPRIVILEGED, find_program, guest_code, guest_command, guest_python
from boatyard.sandbox.system import MERGED, private_folders, system
from boatyard.settings import Settings

PATH = "/opt/boatyard/code/guest/bin:/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin:/opt/boatyard/bin"
NAMESPACES = ("--unshare-all", "--unshare-user", "--uid", "1000", "--gid", "1000", "--cap-drop", "ALL")
UNISOLATED = "or set BOATYARD_SANDBOX to docker, or to process to run agents with no isolation at all"

Reach = Callable[[Path], str]


class Bubblewrap(LocalProvider):
    name = "bubblewrap"
    stop_signal = signal.SIGKILL  # the guest is the namespace's init, so everything inside ends with it
    owner = UNPRIVILEGED if os.geteuid() == 0 else None

    def __init__(self, settings: Settings, limits: Limits) -> None:
        super().__init__(settings, limits)
        self._overlays = settings.overlays

    def command(self, launch: Launch) -> list[str]:
        def sandbox(reach: Reach) -> list[str]:
            toolchains = [(folder, str(folder)) for folder in launch.toolchains]
            return [
                *("--as-pid-1", "--new-session", "--hostname", "sandbox", "--info-fd", str(launch.info)),
                *(self._layered if launch.overlay else self._plain)(launch, reach),
                *self._rest_of_system,
                *(word for source, place in (*self._ours, *toolchains) for word in ("--ro-bind", reach(source), place)),
                *("--proc", "/proc", "--dev", "/dev", "--tmpfs", "/run/boatyard", "--chdir", "/workspace"),
                *(word for name, value in {**ISOLATED, "PATH": PATH}.items() for word in ("--setenv", name, value)),
                *guest_command(
                    guest_python(),
                    "/opt/boatyard/code",
                    "/var/lib/boatyard",
                    "/run/boatyard",
                    launch.listener,
                    launch.alive,
                ),
            ]

        return self._unprivileged(sandbox)

    def can_overlay(self) -> bool:
        return self._overlays and self._overlay_works

    def _unprivileged(self, sandbox: Callable[[Reach], list[str]]) -> list[str]:
        """The command line for bubblewrap with these arguments.

        Started by root, the sandbox's user would be root on the host. So an outer bubblewrap first mounts each path
        where another user can reach it, whatever folders are above it, and then we become that user.
        """
        if not (bwrap := find_program("bwrap")):
            raise Unavailable(f"bubblewrap is not installed; install it (`apt-get install bubblewrap`), {UNISOLATED}.")
        if not self.owner:
            return [bwrap, *NAMESPACES, *sandbox(str)]
        staged: dict[Path, str] = {}

        def reach(path: Path) -> str:
            return str(path) if path.parent == Path("/usr/bin") else staged.setdefault(path, f"/run/{len(staged)}")

        inner = [reach(Path(bwrap)), *NAMESPACES, *sandbox(reach)]
        mounts = [word for path, place in staged.items() for word in ("--bind", str(path), place)]
        drop = [
            find_program("setpriv") or "setpriv",
            f"--reuid={self.owner}",
            f"--regid={self.owner}",
            "--clear-groups",
        ]
        return [bwrap, "--dev-bind", "/", "/", "--tmpfs", "/run", *mounts, *drop, *inner]

    def _layered(self, launch: Launch, reach: Reach) -> list[str]:
        """Everything can be written, and every write lands in the sandbox's own files."""
        below = [reach(system(self.home, self.owner)), *([reach(launch.environment)] if launch.environment else [])]
        files, words = reach(launch.files), []
        for layer, place, host in (("root", "/", []), ("usr", "/usr", ["/usr"])):
            words += [
                word
                for source in (*host, *(f"{folder}/{layer}" for folder in below))
                for word in ("--overlay-src", source)
            ]
            words += ["--overlay", f"{files}/{layer}", f"{files}/{layer}.work", place]
        return words

    def _plain(self, launch: Launch, reach: Reach) -> list[str]:
        """Without overlays, the system is read-only."""
        files, words = reach(launch.files), ["--ro-bind", "/usr", "/usr"]
        words += [
            "--ro-bind",
            f"{reach(system(self.home, self.owner))}/root/etc",
            "/etc",
            "--symlink",
            "/tmp",
            "/var/tmp",
        ]
        words += [word for name in WRITABLE for word in ("--bind", f"{files}/root/{name}", f"/{name}")]
        links = (Path("/", name) for name in MERGED)
        return words + [
            word for link in links if link.is_symlink() for word in ("--symlink", os.readlink(link), str(link))
        ]

    @cached_property
    def _rest_of_system(self) -> list[str]:
        unmerged = [f"/{name}" for name in MERGED if os.path.isdir(f"/{name}") and not os.path.islink(f"/{name}")]
        return [
            *(word for folder in unmerged for word in ("--ro-bind", folder, folder)),
            *(word for folder in private_folders(self.home) if os.listdir(folder) for word in ("--tmpfs", folder)),
        ]

    @cached_property
    def _ours(self) -> list[tuple[Path, str]]:
        """What we add, each with its place in the sandbox."""
        mounts = [(guest_code(self.home), "/opt/boatyard/code")]
        beside_us = {"rg": find_program("rg"), "uv": find_uv_bin()}
        mounts += [
            (Path(path), f"/opt/boatyard/bin/{name}")
            for name, path in beside_us.items()
            if path and not path.startswith("/usr/bin/")
        ]
        if not (python := guest_python()).is_relative_to("/usr"):
            mounts += [(path, str(path)) for path in (python, python.parent.parent / "lib")]
        return mounts

    @cached_property
    def _overlay_works(self) -> bool:
        """It takes bubblewrap 0.11, Linux 5.11, and a data folder on a file system that allows it."""
        trial = Path(tempfile.mkdtemp(prefix="overlay-", dir=self.home))
        for folder in (trial, trial / "upper", trial / "work"):
            folder.mkdir(exist_ok=True)
            self._hand_over(folder)

        def sandbox(reach: Reach) -> list[str]:
            layers = ("--overlay-src", "/usr", "--overlay", f"{reach(trial)}/upper", f"{reach(trial)}/work", "/usr")
            return ["--ro-bind", "/", "/", *layers, "/usr/bin/true"]

        try:
            return subprocess.run(self._unprivileged(sandbox), env={}, capture_output=True, check=False).returncode == 0
        finally:
            remove_tree(trial)

    async def explain_failure(self, sandbox_id: str) -> str:
        restriction = _kernel_setting("kernel/apparmor_restrict_unprivileged_userns")
        return explain(await super().explain_failure(sandbox_id), restriction)


def explain(log: str, apparmor_restriction: str) -> str:
    if "Unknown option" in log:
        fix = "This bubblewrap is too old; install 0.4 or later"
    elif apparmor_restriction == "1":
        fix = (
            "Ubuntu's AppArmor rule forbids user namespaces; allow them for bubblewrap once, as root, with `echo "
            "'abi <abi/4.0>, profile bwrap /usr/bin/bwrap flags=(unconfined) { userns, }' > /etc/apparmor.d/bwrap "
            "&& apparmor_parser -r /etc/apparmor.d/bwrap`"
        )
    elif any(words in log for words in ("namespace", "uid map", "Operation not permitted", "Permission denied")):
        fix = (
            "This machine does not let us create namespaces; raise the sysctl user.max_user_namespaces (on Debian "
            "also kernel.unprivileged_userns_clone=1), or give the container that Boatyard runs in --privileged"
        )
    else:
        return log
    return f"{log}. {fix}, {UNISOLATED}"


def _kernel_setting(name: str) -> str:
    path = Path("/proc/sys", name)
    return path.read_text().strip() if path.exists() else ""
