"""The package registries, as the package managers themselves know them. No registry is named here."""

import configparser
import os
import re
import tomllib
from base64 import b64encode
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit

from boatyard.egress.addresses import Target
from boatyard.egress.credentials import Credential

ASK_FOR_DEFAULTS = """\
npm config get registry & yarn config get registry & pnpm config get registry & go env GOPROXY & gem sources &
echo "https://$(go env GOSUMDB)" & apt-get --print-uris update & wait"""
"""Run in a sandbox, this prints where its package managers go."""

ASK_PIP = "from pip._internal.models.index import PyPI; print(PyPI.simple_url, f'https://{PyPI.file_storage_domain}')"
"""Run by our own Python. uv has the same defaults."""


@dataclass
class Mirrors:
    """Where the host's own settings send its package managers, so that sandboxes go there too."""

    variables: dict[str, str] = field(default_factory=dict)
    hosts: set[str] = field(default_factory=set)
    credentials: list[Credential] = field(default_factory=list)


def hosts_in(text: str) -> set[str]:
    return {target.authority for url in re.findall(r"https?://[^\s,|'\"]+", text) if (target := _target(url))}


def mirrors() -> Mirrors:
    found, npm = Mirrors(), _npm_settings()
    for variable, setting in _settings(npm):
        urls = [(url, target) for url in re.split(r"[\s,|]+", setting) if (target := _target(url))]
        if urls:
            found.variables[variable] = (" " if "EXTRA" in variable else ",").join(target.url for _, target in urls)
        for url, target in urls:
            found.hosts.add(target.authority)
            if found_login := _login(url, target, npm):
                login, path = found_login
                host = f"{'http://' * (target.scheme == 'http')}{target.authority}"
                found.credentials.append(Credential(f"the login for {target.authority}", host, login, path=path))
    if plain := {urlsplit(url).netloc for url in " ".join(found.variables.values()).split() if url[:5] == "http:"}:
        found.variables["PIP_TRUSTED_HOST"] = " ".join(sorted(plain))
    return found


def _settings(npm: dict[str, str]) -> Iterator[tuple[str, str]]:
    """Each variable that a sandbox may need, and what the host has for it."""
    pip, uv, given = _pip_settings(), _uv_settings(), os.environ.get
    for_pip = given("PIP_INDEX_URL") or pip.get("index-url", "")
    for_uv = given("UV_DEFAULT_INDEX") or given("UV_INDEX_URL") or uv.get("default", "")
    more = " ".join((given("PIP_EXTRA_INDEX_URL") or pip.get("extra-index-url", ""), uv.get("more", "")))
    yield from {"PIP_INDEX_URL": for_pip or for_uv, "UV_DEFAULT_INDEX": for_uv or for_pip}.items()
    yield from dict.fromkeys(("PIP_EXTRA_INDEX_URL", "UV_EXTRA_INDEX_URL"), more).items()
    for key, value in npm.items():
        if re.fullmatch(r"(@[\w.-]+:)?registry", key):
            yield f"npm_config_{key}", value
    yield from dict.fromkeys(("COREPACK_NPM_REGISTRY", "YARN_NPM_REGISTRY_SERVER"), npm.get("registry", "")).items()
    for name in ("GOPROXY", "NVM_NODEJS_ORG_MIRROR", "UV_PYTHON_INSTALL_MIRROR"):
        yield name, given(name, "")


def _pip_settings() -> dict[str, str]:
    parser = configparser.RawConfigParser(strict=False)
    places = ("/etc/xdg/pip/pip.conf", "/etc/pip.conf", Path.home() / ".pip/pip.conf", _user_settings("pip/pip.conf"))
    for place in (*places, os.environ.get("PIP_CONFIG_FILE", "")):
        with suppress(configparser.Error, UnicodeError):
            parser.read(place, "utf-8-sig")
    sections = (parser[name] for name in ("global", "install") if name in parser)
    return {key.replace("_", "-"): value for section in sections for key, value in section.items()}


def _uv_settings() -> dict[str, str]:
    found: dict[str, str] = {}
    for place in (Path("/etc/uv/uv.toml"), _user_settings("uv/uv.toml")):
        with suppress(OSError, ValueError, KeyError, TypeError):
            stored = tomllib.loads(place.read_text("utf-8-sig"))
            indexes = [index for index in stored.get("index", ()) if not index.get("explicit")]
            default = next((index["url"] for index in indexes if index.get("default")), stored.get("index-url"))
            more = [
                *(index["url"] for index in indexes if not index.get("default")),
                *stored.get("extra-index-url", ()),
            ]
            found |= {key: value for key, value in (("default", default), ("more", " ".join(more))) if value}
    return found


def _npm_settings() -> dict[str, str]:
    given = {name[11:].lower(): value for name, value in os.environ.items() if name.lower().startswith("npm_config_")}
    with suppress(OSError, UnicodeError):
        text = Path(given.get("userconfig") or Path.home() / ".npmrc").read_text("utf-8-sig")
        lines = re.findall(r"^\s*([^#;=\s]+)\s*=\s*(\S+)", text, re.MULTILINE)
        return {key: os.path.expandvars(value.strip("\"'")) for key, value in lines} | given
    return given


def _login(url: str, target: Target, npm: dict[str, str]) -> tuple[str, str] | None:
    """The header, and the path that it is for. An index's files are beside it, not under it."""
    if (parts := urlsplit(url)).username:
        return "Basic " + b64encode(unquote(f"{parts.username}:{parts.password or ''}").encode()).decode(), re.sub(
            r"[^/]*/?$", "", target.path
        ) or "/"
    for key, value in npm.items():
        place, _, kind = key.rpartition(":")
        if kind in ("_authToken", "_auth") and f"//{target.authority}{target.path}/".startswith(place or "?"):
            return f"{'Bearer' if kind == '_authToken' else 'Basic'} {value}", f"{urlsplit(place).path.rstrip('/')}/"
    return None


def _user_settings(name: str) -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", name)


def _target(url: str) -> Target | None:
    with suppress(ValueError):
        return Target.parse(url)
    return None
