"""Built and installed away from the checkout, the package does its main job."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.repos import Repo

ROOT = Path(__file__).parent.parent


def sh(*command):
    subprocess.run(command, check=True, capture_output=True, cwd=ROOT)


@pytest.mark.heavy
@pytest.mark.timeout(900)
def test_a_wheel_an_sdist_and_a_git_url_each_run_the_demo(install, tmp_path):
    sh(sys.executable, "-m", "build", "--sdist", "--wheel", "--outdir", tmp_path / "dist")
    names = Repo(ROOT).git("ls-files", "--cached", "--others", "--exclude-standard").splitlines()
    clone = Repo(tmp_path / "clone", {name: (ROOT / name).read_bytes() for name in names if (ROOT / name).exists()})
    sh(sys.executable, "-m", "venv", tmp_path / "venv")
    pip, command = (tmp_path / "venv/bin" / name for name in ("pip", "boatyard"))
    for source in (*(tmp_path / "dist").iterdir(), f"git+file://{clone}"):
        sh(pip, "install", "--constraint", ROOT / "constraints.txt", source)
        place = install(options={"command": [command]})
        assert "tides.py  +1 -1" in place.cli("demo").stdout
        place.close()
        sh(pip, "uninstall", "--yes", "boatyard")
