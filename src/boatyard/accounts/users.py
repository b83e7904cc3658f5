"""Users, and the tokens that stand for them."""

import hmac
from dataclasses import dataclass

from boatyard.errors import Forbidden, Unauthorized


@dataclass(frozen=True)
class User:
    id: str
    is_admin: bool

    def may_use(self, owner_id: str) -> bool:
        return self.is_admin or self.id == owner_id

    def require_admin(self, to: str) -> None:
        if not self.is_admin:
            raise Forbidden(f"Only administrators may {to}.")


ADMIN = User("admin", is_admin=True)


class Accounts:
    def __init__(self, admin_token: str) -> None:
        self._admin_token = admin_token

    def authenticate(self, token: str) -> User:
        if not hmac.compare_digest(token.encode(), self._admin_token.encode()):
            raise Unauthorized(
                "The bearer token is missing or wrong; use BOATYARD_TOKEN, or the file `token` in the data folder."
            )
        return ADMIN
