"""What every sandbox is given: the guest's code, a Python to run it, and an environment in which nothing prompts."""

import hashlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import boatyard.guest

ENVIRONMENT = {
    "LANG": "C.UTF-8",
    "TERM": "dumb",
    "NO_COLOR": "1",
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "EDITOR": "true",
    "VISUAL": "true",
    "GIT_EDITOR": "true",
    "GIT_TERMINAL_PROMPT": "0",
    "DEBIAN_FRONTEND": "noninteractive",
    "PIP_NO_INPUT": "1",
    "PYTHONUNBUFFERED": "1",
}
GIT_CONFIG = (
    "[user]\n\tname = Boatyard\n\temail = boatyard@localhost\n[gc]\n\tauto = 0\n[maintenance]\n\tauto = false\n"
)

# asyncio goes without ssl if it must, which saves time and memory in every sandbox.
BOOT = """import gc, sys
gc.disable(); sys.modules['ssl'] = None; sys.path.append(sys.argv.pop(1))
from guest.daemon import main
gc.freeze(); gc.enable(); main()"""


def find_program(name: str) -> str | None:
    """On PATH, or beside our Python, where `scripts/setup` puts programs when it has no root."""
    return shutil.which(name) or shutil.which(name, path=os.path.dirname(sys.executable))


@cache
def guest_python() -> Path:
    """The system's Python if it is new enough, since sandboxes see that anyway; otherwise our own."""
    system = Path("/usr/bin/python3").resolve()
    minor = re.fullmatch(r"python3\.(\d+)", system.name)
    return system if minor and int(minor[1]) >= 11 else Path(sys.executable).resolve()


def guest_command(code: Path | str, state: Path | str, scratch: Path | str, *descriptors: int) -> list[str]:
    return [str(guest_python()), "-I", "-S", "-c", BOOT, *map(str, (code, state, scratch, *descriptors))]


@cache
def guest_code(home: Path) -> Path:
    """A compiled copy of the guest, named by its content so that an upgrade changes nothing under a running one."""
    sources = sorted(Path(boatyard.guest.__file__).parent.glob("*.py"))
    digest = hashlib.sha256(b"".join([os.fsencode(guest_python()), *map(Path.read_bytes, sources)])).hexdigest()
    folder = home / "runtime" / digest[:16]
    if not folder.exists():
        folder.parent.mkdir(exist_ok=True)
        draft = Path(tempfile.mkdtemp(dir=folder.parent))
        (draft / "guest").mkdir()
        for source in sources:
            shutil.copyfile(source, draft / "guest" / source.name)
        compile_all = ["-m", "compileall", "-q", "--invalidation-mode", "unchecked-hash", "-d", "boatyard"]
        subprocess.run([guest_python(), "-I", "-S", *compile_all, draft], check=False, capture_output=True)
        for path in (draft, *draft.rglob("*")):
            path.chmod(0o755 if path.is_dir() else 0o644)
        try:
            draft.rename(folder)
        except OSError:  # another thread got there first
            shutil.rmtree(draft)
    return folder
