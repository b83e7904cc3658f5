"""Where a request is going, and whether that is somewhere a sandbox may name."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from urllib.parse import urlsplit

PORTS = {"http": 80, "https": 443}
NAME = r"([a-z0-9_-]{1,63}\.){0,20}[a-z0-9_-]{1,63}|\[[0-9a-f:.]+\]"

# The ranges for documentation and benchmarks are not here: VPNs and package caches hand them out for public names.
NOT_PUBLIC = tuple(
    map(
        ip_network,
        (
            *("0.0.0.0/8", "10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16", "172.16.0.0/12"),
            *("192.0.0.0/24", "192.168.0.0/16", "224.0.0.0/3"),
            "168.63.129.16/32",  # Azure's platform services
        ),
    )
)
GLOBAL_V6, TRANSLATED_V4 = ip_network("2000::/3"), ip_network("64:ff9b::/96")


@dataclass(frozen=True)
class Target:
    scheme: str
    host: str
    port: int
    path: str = "/"
    """With its query, as it was sent."""

    @classmethod
    def parse(cls, url: str) -> "Target":
        parts = urlsplit(url)
        host = (parts.hostname or "").removesuffix(".")
        host = f"[{host}]" if ":" in host else host
        if parts.scheme not in PORTS or not re.fullmatch(NAME, host):
            raise ValueError("it is not an http or https address")
        path = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
        return cls(parts.scheme, host, parts.port or PORTS[parts.scheme], path)

    @property
    def authority(self) -> str:
        return self.host if self.port == PORTS[self.scheme] else f"{self.host}:{self.port}"

    @property
    def url(self) -> str:
        return f"{self.scheme}://{self.authority}{self.path}"

    def is_among(self, patterns: Iterable[str]) -> bool:
        """A pattern is `name` or `*.name`, which cover the usual ports, or either with `:port`."""
        names = {f"{self.host}:{self.port}", self.authority}
        return any(
            pattern in names or (pattern.startswith("*.") and any(name.endswith(pattern[1:]) for name in names))
            for pattern in patterns
        )


def host_pattern(given: str) -> str:
    """A pattern from what a person or a model wrote, which is often a whole URL."""
    written = re.sub(r"^\w+://|/.*", "", given.strip().lower()).removesuffix(".")
    with suppress(UnicodeError):
        written = written.encode("idna").decode()
    if not re.fullmatch(rf"(\*\.(?=.*\.))?({NAME})(:\d{{1,5}})?", written):
        raise ValueError("a host is written as example.com, *.example.com or example.com:8443")
    return written


def is_public(address: IPv4Address | IPv6Address) -> bool:
    if isinstance(address, IPv4Address):
        return not any(address in network for network in NOT_PUBLIC)
    translated = IPv4Address(address.packed[-4:]) if address in TRANSLATED_V4 else None
    if inner := address.ipv4_mapped or address.sixtofour or translated:
        return is_public(inner)
    return address in GLOBAL_V6 and not address.teredo


def may_connect(target: Target, address: str, named: Iterable[str]) -> bool:
    """Whether `target` may be reached at the address that its name resolved to. `named` has patterns and ranges."""
    resolved, named = ip_address(address), list(named)
    ranges = (ip_network(entry, strict=False) for entry in named if "/" in entry)
    return is_public(resolved) or target.is_among(named) or any(resolved in network for network in ranges)
