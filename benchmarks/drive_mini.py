#!/usr/bin/env python3
# /// script
# requires-python = ">=3.11"
# dependencies = [
#   "mini-swe-agent==2.4.6",
#   "litellm==1.115.1",
#   "openai==3.77.0",
# ]
# ///
"""mini-swe-agent's DefaultAgent with LocalEnvironment and mini.yaml, one thread per session.

The trajectory is written once, at the end. MINI_SAVE_EACH_STEP=1 sets output_path instead,
which rewrites it after every step.

Usage: drive_mini.py http://127.0.0.1:PORT/v1
"""

import json
import os
import sys
import threading
from pathlib import Path

import benchlib


def worker(model_url, state):
    import yaml
    from minisweagent import package_dir
    from minisweagent.agents.default import DefaultAgent
    from minisweagent.environments.local import LocalEnvironment
    from minisweagent.models.litellm_model import LitellmModel

    config = yaml.safe_load((package_dir / "config" / "mini.yaml").read_text())
    config["agent"].pop("mode")  # only the interactive agent has one
    config["model"]["model_kwargs"].update(api_base=model_url, api_key="unused")

    def run(sid, prompt, workdir):
        try:
            path = Path(state, f"{sid}.traj.json")
            agent = DefaultAgent(
                LitellmModel(model_name="openai/scripted", cost_tracking="ignore_errors", **config["model"]),
                LocalEnvironment(cwd=workdir, **config["environment"]),
                output_path=path if os.environ["MINI_SAVE_EACH_STEP"] == "1" else None,
                **config["agent"],
            )
            status = agent.run(prompt)["exit_status"]
            agent.save(path)
            benchlib.report(sid, "finished" if status == "Submitted" else status)
        except Exception as error:
            print(repr(error), file=sys.stderr, flush=True)
            benchlib.report(sid, repr(error))

    benchlib.report("ready", "ready")
    for line in sys.stdin:
        threading.Thread(target=run, kwargs=json.loads(line)).start()


class Mini(benchlib.LibraryPeer):
    packages = ("mini-swe-agent", "litellm", "openai")
    env = {
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "MSWEA_SILENT_STARTUP": "1",
        "MINI_SAVE_EACH_STEP": os.environ.get("MINI_SAVE_EACH_STEP", "0"),
    }


if __name__ == "__main__":
    if sys.argv[1:2] == ["--worker"]:
        worker(*sys.argv[2:])
    else:
        benchlib.main(Mini)
