#!/usr/bin/env python3
# /// script
# requires-python = ">=3.12"
# dependencies = [
#   "openhands-sdk==1.58.2",
#   "openhands-tools==1.58.2",
#   "openhands-agent-server==1.58.2",
#   "litellm==1.105.7",
#   "openai==2.54.0",
#   "libtmux==0.62.0",
#   "cryptography==51.0.1",
# ]
# ///
"""OpenHands agent server over HTTP: persistence on, no condenser, default terminal (needs tmux).

Usage: drive_openhands.py http://127.0.0.1:PORT/v1
"""

import socket
import sys
import time

import benchlib
from benchlib import http


class OpenHands(benchlib.Peer):
    packages = ("openhands-sdk", "openhands-tools", "openhands-agent-server", "litellm", "openai", "libtmux")
    env = {
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "ANONYMIZED_TELEMETRY": "false",
        "OH_TELEMETRY_EXPORTER": "none",
        "OH_ENABLE_VSCODE": "false",
        "OH_ENABLE_BROWSER": "false",
        "OH_PRELOAD_TOOLS": "false",  # no Chromium
        "OH_MAX_CONCURRENT_RUNS": "32",  # default 10
        # Needed to restore the model key after a restart. Fixed, because with cryptography 51.0.1 a key
        # whose SHA-256 has "+" or "/" in base64 makes POST /api/conversations answer 500.
        "OH_SECRET_KEY": "benchmark-only-12",
    }

    def __init__(self, *args):
        super().__init__(*args)
        self.ids = {}
        (self.root / "t").mkdir()

    def start(self):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        self.api = f"http://127.0.0.1:{port}/api/conversations"
        self.spawn(
            [sys.executable, "-m", "openhands.agent_server", "--host", "127.0.0.1", "--port", str(port)],
            {"OH_CONVERSATIONS_PATH": str(self.state), "TMUX_TMPDIR": str(self.root / "t")},
        )
        deadline = benchlib.now() + 120
        while self.process.poll() is None and benchlib.now() < deadline:
            try:
                return http(f"http://127.0.0.1:{port}/ready", timeout=5)
            except OSError:
                time.sleep(0.025)
        raise RuntimeError("the agent server did not start")

    def submit(self, sid, prompt, workdir):
        llm = {
            "model": "openai/scripted",
            "base_url": self.model_url,
            "api_key": "unused",
            "usage_id": "agent",
            "input_cost_per_token": 1e-9,
            "output_cost_per_token": 1e-9,
        }
        self.ids[sid] = http(
            self.api,
            {
                "agent": {"kind": "Agent", "llm": llm, "tools": [{"name": "terminal"}], "condenser": None},
                "workspace": {"kind": "LocalWorkspace", "working_dir": str(workdir)},
                "initial_message": {"role": "user", "content": [{"type": "text", "text": prompt}], "run": True},
                "max_iterations": 1000,
                "autotitle": False,
            },
        )["id"]

    def status(self, sid):
        return http(f"{self.api}/{self.ids[sid]}")["execution_status"]

    def wait(self, sid):
        deadline = benchlib.now() + 120
        while (status := self.status(sid)) == "running" and benchlib.now() < deadline:
            time.sleep(0.05)
        return status

    def resume(self, sid, workdir):
        http(f"{self.api}/{self.ids[sid]}/run", {})
        return True


if __name__ == "__main__":
    benchlib.main(OpenHands)
