"""The sandbox providers, by the name that BOATYARD_SANDBOX takes."""

from pathlib import Path

from boatyard.errors import Invalid
from boatyard.sandbox.provider import Provider
from boatyard.sandbox.providers.bubblewrap import Bubblewrap
from boatyard.sandbox.providers.process import Process

PROVIDERS: dict[str, type[Provider]] = {"bubblewrap": Bubblewrap, "process": Process}


def provider_named(name: str, home: Path) -> Provider:
    if name.lower() not in PROVIDERS:
        raise Invalid(f"There is no sandbox provider {name}; BOATYARD_SANDBOX takes {' or '.join(PROVIDERS)}.")
    return PROVIDERS[name.lower()](home)
