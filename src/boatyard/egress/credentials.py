"""Putting secrets into requests, where the sandbox wrote only their placeholders."""

import re
from base64 import b64decode, b64encode
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import quote, unquote

from boatyard.egress.addresses import Target

Headers = list[tuple[bytes, bytes]]

# Anywhere else, the service might store the secret as content, where it could be read back in another form.
FOR_CREDENTIALS = re.compile(rb"auth|token|key|secret|cookie|password|credential", re.IGNORECASE)


@dataclass(frozen=True)
class Credential:
    name: str
    host: str
    """A pattern. The secret travels only over TLS, unless this starts with `http://`."""
    value: str = field(repr=False)
    placeholder: str | None = None
    """Without one, the value is a registry's login: the whole Authorization header of each download under `path`."""
    path: str = "/"

    def is_for(self, target: Target) -> bool:
        pattern = self.host.removeprefix("http://")
        is_under = self.path == "/" or (target.path.startswith(self.path) and ".." not in unquote(target.path))
        return is_under and target.is_among([pattern]) and (target.scheme == "https" or pattern != self.host)


class Signed:
    """A request's path and headers with the credentials for its host in them."""

    def __init__(self, target: Target, headers: Headers, credentials: Iterable[Credential]) -> None:
        self.path, self.headers = target.path.encode(), headers
        self.used: set[str] = set()
        self.secrets: set[bytes] = set()
        """Every form in which the host may have seen them, which its answer must not give away."""
        for credential in credentials:
            if credential.is_for(target):
                before = self.path, self.headers
                self._add(credential.placeholder, credential.value.encode())
                if before != (self.path, self.headers):
                    self.used.add(credential.name)

    def _add(self, placeholder: str | None, value: bytes) -> None:
        if not placeholder:
            self.secrets.add(value.split()[-1])
            self.headers = [*(pair for pair in self.headers if pair[0] != b"authorization"), (b"authorization", value)]
            return
        stand_in, quoted = placeholder.encode(), quote(value, safe="").encode()
        self.secrets |= {value, quoted}
        self.headers = [
            (name, self._in_header(text, stand_in, value) if FOR_CREDENTIALS.search(name) else text)
            for name, text in self.headers
        ]
        self.path = re.sub(
            rb"([?&][^=&]*=)" + re.escape(stand_in) + rb"(?=&|$)",
            lambda found: found[1] + quoted if FOR_CREDENTIALS.search(found[1]) else found[0],
            self.path,
        )

    def _in_header(self, text: bytes, stand_in: bytes, value: bytes) -> bytes:
        with suppress(ValueError):
            if text[:6].lower() == b"basic " and stand_in in (login := b64decode(text[6:])):
                self.secrets.add(encoded := b64encode(login.replace(stand_in, value)))
                return b"Basic " + encoded
        return text.replace(stand_in, value)
