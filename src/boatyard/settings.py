"""Settings, from BOATYARD_* variables and then from boatyard.toml in the data folder."""

import os
import secrets
import tomllib
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, Field, ValidationError
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from boatyard.errors import Invalid

Shape = TypeVar("Shape", bound=BaseModel)


def _split(value: object) -> object:
    return [item.strip() for item in value.split(",") if item.strip()] if isinstance(value, str) else value


Words = Annotated[list[str], NoDecode, BeforeValidator(_split)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="BOATYARD_", env_ignore_empty=True, str_strip_whitespace=True)

    home: Path = Field(default_factory=lambda: Path(os.environ.get("XDG_DATA_HOME") or "~/.local/share", "boatyard"))
    model: str | None = None
    token: str | None = Field(default=None, repr=False, pattern=r"^[!-~]+$")
    url: str | None = Field(default=None, pattern=r"^https?://")
    allowed_hosts: Words = Field(default_factory=list)
    sandbox: str = "bubblewrap"
    max_running: int = Field(default=32, ge=1)
    step_limit: int = Field(default=500, ge=0)
    token_limit: int = Field(default=50_000_000, ge=0)
    hibernate_after: float = Field(default=300, gt=0)
    lease_seconds: float = Field(default=10, gt=0)
    idle_exit_after: float = Field(default=120, gt=0)

    @classmethod
    def load(cls) -> "Settings":
        try:
            from_environment = cls()
        except ValidationError as error:
            raise Invalid(f"BOATYARD_{describe(error, cls, str.upper)}") from None
        home = from_environment.home.expanduser().absolute()
        file = home / "boatyard.toml"
        stored = parse_toml(file.read_bytes(), str(file)) if file.exists() else {}
        stored = {key.lower().removeprefix("boatyard_"): value for key, value in stored.items()}
        return validated(cls, stored | from_environment.model_dump(exclude_unset=True) | {"home": home}, str(file))

    def make_home(self) -> None:
        try:
            self.home.mkdir(parents=True, exist_ok=True, mode=0o700)
        except (PermissionError, FileExistsError, NotADirectoryError) as error:
            raise Invalid(f"{self.home} cannot be the data folder ({error.strerror}); set BOATYARD_HOME.") from None

    def admin_token(self) -> str:
        """BOATYARD_TOKEN, or the one that the data folder's server generated."""
        return self.token or (self.home / "token").read_text().strip()

    def generate_token(self) -> None:
        if not self.token and not (self.home / "token").exists():
            write_private(self.home / "token", secrets.token_urlsafe(32) + "\n")


def write_private(path: Path, text: str) -> None:
    """Write a file that only its owner can read, and that is never seen half written."""
    draft = path.with_suffix(".draft")
    with open(draft, "w", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


def parse_toml(data: bytes, source: str) -> dict[str, Any]:
    try:
        return tomllib.loads(data.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise Invalid(f"{source} is not UTF-8 text; save it as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise Invalid(f"{source} is not valid TOML: {error}.") from None


def validated(shape: type[Shape], values: dict[str, Any], source: str) -> Shape:
    try:
        return shape.model_validate(values)
    except ValidationError as error:
        raise Invalid(f"{source}: {describe(error, shape)}") from None


def describe(error: ValidationError, shape: type[BaseModel], spell: Any = str) -> str:
    """The first mistake, in one sentence that leaves out the value, which may be a secret."""
    mistake = min(error.errors(), key=lambda mistake: mistake["type"] != "extra_forbidden")
    name = spell(".".join(str(part + 1 if isinstance(part, int) else part) for part in mistake["loc"]))
    if mistake["type"] != "extra_forbidden":
        return f"{name}: {mistake['msg'].removeprefix('Value error, ')}."
    close = get_close_matches(name.lower(), shape.model_fields, n=1)
    return f"{name} is not a known key" + (f"; did you mean {close[0]}?" if close else ".")
