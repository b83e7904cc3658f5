"""No isolation at all: the guest is a plain process, with the server's own rights."""

import os
import signal

from boatyard.sandbox.providers.local import Launch, LocalProvider
from boatyard.sandbox.runtime import ENVIRONMENT, find_program, guest_code, guest_command


class Process(LocalProvider):
    stop_signal = signal.SIGTERM  # with no namespace to end, the guest has to end its own descendants

    def command(self, launch: Launch) -> list[str]:
        files = launch.files
        path = os.pathsep.join([os.environ.get("PATH", os.defpath), os.path.dirname(find_program("rg") or "/bin/rg")])
        environment = {**ENVIRONMENT, "PATH": path, "HOME": files / "home", "TMPDIR": files / "tmp"}
        announce = f'echo "{{\\"child-pid\\": $$}}" >/proc/self/fd/{launch.info} && cd "$0" && exec "$@"'
        return [
            *("/bin/sh", "-c", announce, str(files / "workspace")),
            *("/usr/bin/env", "-i", *(f"{name}={value}" for name, value in environment.items())),
            *guest_command(
                guest_code(self.home), files / "state", files / "state", launch.listener, launch.alive, launch.info
            ),
        ]
