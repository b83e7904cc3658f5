"""The sandbox providers, by the name that BOATYARD_SANDBOX takes."""

import asyncio
import shutil
import sys
from collections.abc import Callable
from functools import partial

from boatyard.errors import Invalid, Unavailable
from boatyard.sandbox.provider import Limits, Provider
from boatyard.sandbox.providers.bubblewrap import Bubblewrap
from boatyard.sandbox.providers.containers import Containers
from boatyard.sandbox.providers.process import Process
from boatyard.sandbox.startup import try_sandbox
from boatyard.settings import Settings

PROVIDERS: dict[str, Callable[[Settings, Limits], Provider]] = {
    "bubblewrap": Bubblewrap,
    "docker": partial(Containers, "docker"),
    "podman": partial(Containers, "podman"),
    "process": Process,
}


class Providers:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._made: dict[str, Provider] = {}
        self._trial: asyncio.Task[Provider] | None = None
        self.limits = Limits(
            settings.sandbox_memory, settings.sandbox_processes, settings.sandbox_cpus, settings.sandbox_disk
        )
        if settings.sandbox:
            self.named(settings.sandbox)

    def named(self, name: str) -> Provider:
        if (name := name.lower()) not in PROVIDERS:
            raise Invalid(f"There is no sandbox provider {name}; BOATYARD_SANDBOX takes one of {', '.join(PROVIDERS)}.")
        if name not in self._made:
            self._made[name] = PROVIDERS[name](self._settings, self.limits)
        return self._made[name]

    async def working(self) -> Provider:
        """The provider that is set, or else the first that isolates here. It has run a command."""
        if not self._trial or (self._trial.done() and self._trial.exception()):
            self._trial = asyncio.create_task(self._try_each())
        return await asyncio.shield(self._trial)

    async def _try_each(self) -> Provider:
        names = [*(["bubblewrap"] if sys.platform == "linux" else []), *filter(shutil.which, ("docker", "podman"))]
        refusals = []
        for name in [self._settings.sandbox] if self._settings.sandbox else names or ["docker"]:
            try:
                await try_sandbox(self.named(name), "true")
            except Unavailable as refusal:
                refusals.append(refusal)
            else:
                return self.named(name)
        raise refusals[0]
