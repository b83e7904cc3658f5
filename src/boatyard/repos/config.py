"""A repository's own settings."""

from pydantic import BaseModel, ConfigDict

from boatyard.settings import parse_toml, validated

CONFIG_PATH = ".boatyard/config.toml"


class RepoConfig(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    always_publish: list[str] = []
    """Patterns of paths that are never held back."""

    @classmethod
    def parse(cls, data: bytes) -> "RepoConfig":
        return validated(cls, parse_toml(data, CONFIG_PATH), CONFIG_PATH)
