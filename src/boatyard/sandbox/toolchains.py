"""The toolchains in the host's home folder, where pyenv, nvm, rustup and their like keep them."""

import os
import re
import shutil
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

# For each language: its program, and each manager's variable, usual folder, and the toolchains under that.
MANAGERS = {
    "python": (
        "python3",
        [("PYENV_ROOT", "~/.pyenv", "versions/*"), ("UV_PYTHON_INSTALL_DIR", "~/.local/share/uv/python", "cpython-*")],
    ),
    "node": (
        "node",
        [
            ("NVM_DIR", "~/.nvm", "versions/node/*"),
            ("FNM_DIR", "~/.local/share/fnm", "node-versions/*/installation"),
            ("VOLTA_HOME", "~/.volta", "tools/image/node/*"),
        ],
    ),
    "rust": ("cargo", [("RUSTUP_HOME", "~/.rustup", "toolchains/*")]),
    "go": ("go", []),
    "ruby": ("ruby", [("RBENV_ROOT", "~/.rbenv", "versions/*")]),
}
GENERAL = [("MISE_DATA_DIR", "~/.local/share/mise"), ("ASDF_DATA_DIR", "~/.asdf")]
ALIASES = {"node": "nodejs", "go": "golang"}


@dataclass(frozen=True)
class Toolchain:
    version: str
    folder: Path


def choose(languages: Mapping[str, str | None]) -> dict[str, Path]:
    """The folder for each language that the host has in the wanted version."""
    return {language: found.folder for language, wanted in languages.items() if (found := _find(language, wanted))}


def _find(language: str, wanted: str | None) -> Toolchain | None:
    """The newest one that is `wanted`. With nothing wanted, the one that the person uses, unless the system's."""
    program = MANAGERS[language][0]
    installed = sorted(_installed(language), key=lambda toolchain: [*map(int, re.findall(r"\d+", toolchain.version))])[
        ::-1
    ]
    if wanted := wanted or _chosen(language):
        return next((t for t in installed if re.match(rf"{re.escape(wanted)}($|[.-])", t.version)), None)
    in_use = Path(shutil.which(program) or "/").resolve()
    if in_use.is_relative_to("/usr"):
        return None
    return next((t for t in installed if in_use.is_relative_to(t.folder)), installed[0] if installed else None)


def _installed(language: str) -> set[Toolchain]:
    program, managers = MANAGERS[language]
    general = [(*manager, f"installs/{name}/*") for manager in GENERAL for name in {language, ALIASES.get(language)}]
    found = set()
    for variable, usual, pattern in (*managers, *general):
        for folder in _root(variable, usual).glob(pattern):
            name = folder.parent.name if folder.name == "installation" else folder.name
            if (folder / "bin" / program).exists() and not (folder / "pyvenv.cfg").exists():
                found.add(Toolchain(re.sub("^(cpython-|v)", "", name), folder.resolve()))
    return found


def _chosen(language: str) -> str | None:
    with suppress(OSError, ValueError, IndexError, KeyError):
        if language == "python":
            return (_root("PYENV_ROOT", "~/.pyenv") / "version").read_text().split()[0]
        if language == "rust":
            return str(
                tomllib.loads((_root("RUSTUP_HOME", "~/.rustup") / "settings.toml").read_text())["default_toolchain"]
            )
    return None


def _root(variable: str, usual: str) -> Path:
    return Path(os.environ.get(variable) or usual).expanduser()
