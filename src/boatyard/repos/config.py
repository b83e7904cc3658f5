"""A repository's own settings."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from boatyard.errors import Invalid
from boatyard.settings import Approvals, McpName, McpServer, parse_toml, validated

CONFIG_PATH = ".boatyard/config.toml"


def variable_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]{0,99}", name):
        raise ValueError("a variable's name has only letters, digits and underscores, and starts with no digit")
    return name


def _as_list(value: object) -> object:
    return [value] if isinstance(value, str) else list(value.values()) if isinstance(value, dict) else value


Word = Annotated[str, Field(max_length=100_000, pattern=r"^[^\x00]*$")]
Commands = Annotated[list[Word], BeforeValidator(_as_list), Field(max_length=40)]


class RepoConfig(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    setup: Annotated[list[Word] | None, BeforeValidator(_as_list)] = None
    """Unset, it is inferred from lock files. Empty, nothing runs."""
    setup_timeout: float = Field(default=1800, gt=0, le=6 * 3600)
    services: Commands = []
    checks: Commands = []
    check_timeout: float = Field(default=1800, gt=0, le=6 * 3600)
    approvals: Approvals = {}
    mcp: dict[McpName, McpServer] = {}
    env: dict[Annotated[str, AfterValidator(variable_name)], Word] = {}
    image: str | None = Field(default=None, pattern=r"^\w[\w./:@-]*$")
    overlay: bool = True
    always_publish: Annotated[list[Word], BeforeValidator(_as_list)] = []
    """Patterns of paths that are never held back."""
    submodules: Annotated[list[Word], BeforeValidator(_as_list)] = []
    """Addresses that may be fetched with the server's own git identity."""

    @classmethod
    def parse(cls, committed: bytes, stored: str) -> "RepoConfig":
        """From the repository's file, and the server's settings for it, which win key by key."""
        theirs = _checked(committed, CONFIG_PATH)
        if "submodules" in theirs:
            raise Invalid(f"{CONFIG_PATH}: submodules is for an administrator to set, with `boatyard env set`.")
        if any("url" in server for server in theirs.get("mcp", {}).values()):
            raise Invalid(
                f"{CONFIG_PATH}: an MCP server with a url is for an administrator to set, with `boatyard env set`."
            )
        return cls.model_validate(theirs | _checked(stored.encode(), "The repository's settings"))


def _checked(data: bytes, source: str) -> dict[str, Any]:
    values = {key.lower().replace("-", "_"): value for key, value in parse_toml(data, source).items()}
    validated(RepoConfig, values, source)
    return values
