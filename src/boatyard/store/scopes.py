"""Whom a secret, a grant or a setting is for."""

import re

EVERYWHERE = "everywhere"


def of_user(user_id: str) -> str:
    return f"user:{user_id}"


def of_session(session_id: str) -> str:
    return f"session:{session_id}"


def of_repo(repo: str | None) -> str:
    """A URL is the same repository with or without `.git`. Two such paths are not."""
    address = (repo or "").rstrip("/")
    return f"repo:{address if address.startswith('/') else re.sub(r'[.]git$', '', address)}"
