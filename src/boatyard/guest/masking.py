"""Hiding secret values in text that arrives in pieces."""

import re
from collections.abc import Iterable


def forms(secrets: Iterable[bytes]) -> set[bytes]:
    """A secret of several lines is often shown a line at a time."""
    whole = set(filter(None, secrets))
    return whole | {line for secret in whole for line in map(bytes.strip, secret.splitlines()) if len(line) >= 8}


class Mask:
    """Writes stars over each secret. The length stays the same, so a Content-Length still holds."""

    def __init__(self, secrets: Iterable[bytes]) -> None:
        self._secrets = sorted(forms(secrets), key=len, reverse=True)
        self._held = b""

    def whole(self, data: bytes) -> bytes:
        for secret in self._secrets:
            data = data.replace(secret, b"*" * len(secret))
        return data

    def piece(self, data: bytes) -> bytes:
        """What can be let out so far. An ending that may be the start of a secret is held until more comes."""
        if not self._secrets:
            return data
        data = self._held + data
        cut = min((self._unfinished_from(data, secret) for secret in self._secrets), default=len(data))
        while straddling := [at for secret in self._secrets if (at := _find_across(data, secret, cut)) >= 0]:
            cut = min(straddling)
        self._held = data[cut:]
        return self.whole(data[:cut])

    def rest(self) -> bytes:
        held, self._held = self._held, b""
        return self.whole(held)

    @staticmethod
    def _unfinished_from(data: bytes, secret: bytes) -> int:
        starts = re.compile(re.escape(secret[:1])).finditer(data, max(0, len(data) - len(secret) + 1))
        return next((start.start() for start in starts if secret.startswith(data[start.start() :])), len(data))


def _find_across(data: bytes, secret: bytes, cut: int) -> int:
    return data.find(secret, max(0, cut - len(secret) + 1), cut + len(secret) - 1)
