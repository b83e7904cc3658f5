"""Downloads a Node.js release during setup. Arguments: the version as .nvmrc gives it, and the folder to put it in."""

import hashlib
import json
import os
import subprocess
import sys
from urllib.request import urlopen


def download(path: str) -> bytes:
    mirror = os.environ.get("NVM_NODEJS_ORG_MIRROR") or "https://nodejs.org/dist"
    with urlopen(f"{mirror.rstrip('/')}/{path}", timeout=60) as response:
        return bytes(response.read())


def install(wanted: str, folder: str) -> None:
    for release in json.loads(download("index.json")):  # newest first
        version, lts = release["version"], str(release["lts"] or "").lower()
        if f"{version}.".startswith(f"v{wanted}.") or (lts and wanted.lower() in ("lts/*", f"lts/{lts}")):
            break
    else:
        sys.exit(f"There is no Node.js {wanted}.")
    name = f"node-{version}-linux-{'arm64' if os.uname().machine == 'aarch64' else 'x64'}.tar.gz"
    archive = download(f"{version}/{name}")
    if f"{hashlib.sha256(archive).hexdigest()}  {name}" not in download(f"{version}/SHASUMS256.txt").decode():
        sys.exit(f"{name} does not match its checksum.")
    os.makedirs(folder, exist_ok=True)
    subprocess.run(["tar", "-xz", "--strip-components=1", "-C", folder], input=archive, check=True)


if __name__ == "__main__":
    try:
        install(*sys.argv[1:])
    except OSError as error:
        sys.exit(f"Node.js could not be downloaded: {error}")
