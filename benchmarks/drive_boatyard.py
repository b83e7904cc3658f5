#!/usr/bin/env python3
"""`boatyard serve` with default settings (sandbox, durability and checkpoints on), over its HTTP API.

Usage: drive_boatyard.py http://127.0.0.1:PORT/v1 --phases short,concurrent,long_2kb

BOATYARD_MODEL=vllm:scripted measures the models that go through pydantic-ai.
BOATYARD_BIN names the command if it is not on PATH. The crash phase does not apply: it looks for
the command's files on the host, and here they are in the sandbox.
"""

import json
import os
import shutil
import socket
import time
import urllib.request

import benchlib

TOKEN = "benchmark-only-token-0123456789abcdef"


class Boatyard(benchlib.Peer):
    def __init__(self, *args):
        super().__init__(*args)
        self.ids = {}

    def call(self, path, body=None):
        headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json"}
        request = urllib.request.Request(self.url + path, body and json.dumps(body).encode(), headers)
        with benchlib.OPENER.open(request, timeout=120) as reply:
            return reply.read()

    def start(self):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{port}"
        command = os.environ.get("BOATYARD_BIN", "boatyard")
        command = os.path.abspath(shutil.which(command) or command)
        self.spawn(
            [command, "serve", "--port", str(port)],
            {
                "PATH": os.environ["PATH"],
                "BOATYARD_HOME": str(self.state),
                "BOATYARD_TOKEN": TOKEN,
                "BOATYARD_STEP_LIMIT": "0",
                "BOATYARD_TOKEN_LIMIT": "0",
                "BOATYARD_MODEL": os.environ.get("BOATYARD_MODEL", "openai-chat:scripted"),
                "VLLM_BASE_URL": self.model_url,
                "OPENAI_BASE_URL": self.model_url,
                "OPENAI_API_KEY": "unused",
            },
        )
        deadline = benchlib.now() + 120
        while self.process.poll() is None and benchlib.now() < deadline:
            try:
                return self.call("/healthz")
            except OSError:
                time.sleep(0.025)
        raise RuntimeError("the server did not start")

    def submit(self, sid, prompt, workdir):
        self.ids[sid] = json.loads(self.call("/api/v1/sessions", {"prompt": prompt, "repo": str(workdir)}))["id"]

    def status(self, sid):
        return json.loads(self.call(f"/api/v1/sessions/{self.ids[sid]}"))["status"]

    def wait(self, sid):
        deadline = benchlib.now() + 120
        while (status := self.status(sid)) in ("queued", "running") and benchlib.now() < deadline:
            time.sleep(0.05)
        return "finished" if status == "idle" else status


if __name__ == "__main__":
    benchlib.main(Boatyard)
