"""No isolation at all: the guest is a plain process, with the server's own rights."""

import os
import signal

from boatyard.sandbox.provider import Enforcement
from boatyard.sandbox.providers.local import Launch, LocalProvider
from boatyard.sandbox.runtime import ENVIRONMENT, find_program, guest_code, guest_command, guest_python


class Process(LocalProvider):
    name = "process"
    stop_signal = signal.SIGTERM  # with no namespace to end, the guest has to end its own descendants

    def command(self, launch: Launch) -> list[str]:
        root, state = launch.files / "root", launch.files / "root/var/lib/boatyard"
        path = [
            os.environ.get("PATH", os.defpath),
            *(os.path.dirname(find_program(name) or "/bin/") for name in ("rg", "uv")),
        ]
        environment = {
            **ENVIRONMENT,
            "PATH": os.pathsep.join(path),
            "HOME": root / "home/agent",
            "TMPDIR": root / "tmp",
        }
        announce = f'echo "{{\\"child-pid\\": $$}}" >/proc/self/fd/{launch.info} && cd "$0" && exec "$@"'
        return [
            *("/bin/sh", "-c", announce, str(root / "workspace")),
            *("/usr/bin/env", "-i", *(f"{name}={value}" for name, value in environment.items())),
            *guest_command(
                guest_python(), guest_code(self.home), state, state, launch.listener, launch.alive, launch.info
            ),
        ]

    async def enforcement(self) -> Enforcement:
        """Outside a namespace, the rlimit on processes would count all of the user's."""
        enforcement = await super().enforcement()
        del enforcement.per_command["processes"]
        if "rlimit" in enforcement.means["processes"]:
            enforcement.means["processes"] = "not enforced"
        return enforcement
