"""A sandbox of Linux namespaces. It sees the host's programs, read-only, and none of its files, users or network."""

import os
import signal
from functools import cached_property
from pathlib import Path

from boatyard.errors import Unavailable
from boatyard.sandbox.providers.local import Launch, LocalProvider
from boatyard.sandbox.runtime import ENVIRONMENT, find_program, guest_code, guest_command, guest_python

UNPRIVILEGED = 60999
"""Who a sandbox is on the host when the server is root. No distribution hands out this id."""

SYSTEM_FOLDERS = ("bin", "sbin", "lib", "lib32", "lib64", "libx32")
# What programs need from /etc. The rest can hold passwords, keys and private addresses.
ETC = (
    *("alternatives", "ld.so.cache", "ld.so.conf", "ld.so.conf.d", "os-release", "debian_version", "localtime"),
    *("protocols", "services", "mime.types", "fonts", "ssl/certs", "ssl/openssl.cnf", "pki/ca-trust", "pki/tls/certs"),
    *("ca-certificates", "crypto-policies", "java*", "python3*"),
)
OUR_ETC = {
    "passwd": "root:x:0:0::/root:/bin/sh\nagent:x:1000:1000::/home/agent:/bin/bash\nnobody:x:65534:65534::/:\n",
    "group": "root:x:0:\nagent:x:1000:\nnogroup:x:65534:\n",
    "hosts": "127.0.0.1 localhost sandbox\n::1 localhost\n",
    "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files\n",
}
UNISOLATED = "or set BOATYARD_SANDBOX=process to run agents with no isolation at all"


class Bubblewrap(LocalProvider):
    stop_signal = signal.SIGKILL  # the guest is the namespace's init, so everything inside ends with it
    owner = UNPRIVILEGED if os.geteuid() == 0 else None

    def command(self, launch: Launch) -> list[str]:
        if not (bwrap := find_program("bwrap")):
            raise Unavailable(f"bubblewrap is not installed; install it (`apt-get install bubblewrap`), {UNISOLATED}.")
        staged: list[str] = []

        def reach(path: Path | str) -> str:
            """`path` as the sandbox's user can name it, who may not be allowed through the folders above it."""
            if not self.owner or str(path).startswith("/usr/bin/"):
                return str(path)
            staged.extend(("--bind", str(path), place := f"/run/{len(staged)}"))
            return place

        files, path = reach(launch.files), "/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/opt/boatyard/bin"
        environment = {**ENVIRONMENT, "HOME": "/home/agent", "USER": "agent", "PATH": f"/home/agent/.local/bin:{path}"}
        sandbox = [
            *(reach(bwrap), "--unshare-all", "--unshare-user", "--uid", "1000", "--gid", "1000", "--cap-drop", "ALL"),
            *("--as-pid-1", "--new-session", "--hostname", "sandbox", "--info-fd", str(launch.info)),
            *self._system,
            *(word for source, place in self._ours for word in ("--ro-bind", reach(source), place)),
            *("--proc", "/proc", "--dev", "/dev", "--tmpfs", "/run/boatyard"),
            *("--bind", f"{files}/workspace", "/workspace", "--bind", f"{files}/home", "/home/agent"),
            *("--bind", f"{files}/tmp", "/tmp", "--bind", f"{files}/state", "/var/lib/boatyard"),
            *("--symlink", "/tmp", "/var/tmp", "--remount-ro", "/", "--chdir", "/workspace"),
            *(word for name, value in environment.items() for word in ("--setenv", name, value)),
            *guest_command("/opt/boatyard/code", "/var/lib/boatyard", "/run/boatyard", launch.listener, launch.alive),
        ]
        if not self.owner:
            return sandbox
        # Started by root, the sandbox's user would be root on the host. So mount what it needs, then stop being root.
        drop = [
            find_program("setpriv") or "setpriv",
            f"--reuid={self.owner}",
            f"--regid={self.owner}",
            "--clear-groups",
        ]
        return [bwrap, "--dev-bind", "/", "/", "--tmpfs", "/run", *staged, *drop, *sandbox]

    @cached_property
    def _system(self) -> list[str]:
        """The host's programs and libraries."""
        words = ["--ro-bind", "/usr", "/usr"]
        for folder in (Path("/", name) for name in SYSTEM_FOLDERS):
            if folder.is_symlink():
                words += ["--symlink", os.readlink(folder), str(folder)]
            elif folder.exists():
                words += ["--ro-bind", str(folder), str(folder)]
        for path in (path for pattern in ETC for path in Path("/etc").glob(pattern)):
            words += ["--ro-bind-try", str(path), str(path)]
        for private in (self.home.resolve(), Path.home().resolve(), Path("/usr/local/etc"), Path("/usr/src")):
            if private.is_relative_to("/usr") and private.is_dir():
                words += ["--tmpfs", str(private)]
        return words

    @cached_property
    def _ours(self) -> list[tuple[Path, str]]:
        """What we add, each with its place in the sandbox."""
        mounts = [(guest_code(self.home), "/opt/boatyard/code")]
        for name, content in OUR_ETC.items():
            file = self.home / "runtime" / name
            if not file.exists() or file.read_text() != content:
                file.write_text(content)
            file.chmod(0o644)
            mounts.append((file, f"/etc/{name}"))
        if (ripgrep := find_program("rg")) and not ripgrep.startswith("/usr/bin/"):
            mounts.append((Path(ripgrep), "/opt/boatyard/bin/rg"))
        if not (python := guest_python()).is_relative_to("/usr"):
            mounts += [(path, str(path)) for path in (python, python.parent.parent / "lib")]
        return mounts

    def explain_failure(self, sandbox_id: str) -> str:
        return explain(
            super().explain_failure(sandbox_id), _kernel_setting("kernel/apparmor_restrict_unprivileged_userns")
        )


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
