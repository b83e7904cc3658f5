#!/usr/bin/env python3
"""Measure Boatyard and its peers in one run, and print each figure's ratio to its goal's reference.

Usage: compare.py [--peers mini,deepagents,openhands] [--long]

Needs uv, which installs each peer from the pins at the top of its driver. OpenHands needs tmux and
Python 3.12 (name one in UV_PYTHON if uv finds none). Exits 1 if a goal is missed.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
# Figure, path into a driver's result, the reference ("best" peer, or one by name), times better than it.
GOALS = [
    ("step, ms", "short echo steps_1_50 median_ms", "best", 2),
    ("step with 2 KB output, ms", "short 2kb steps_1_50 median_ms", "best", 2),
    ("steps 451-500, ms", "long_2kb steps_451_500 median_ms", "best", 2),
    ("20 sessions, steps/s", "concurrent steps_per_s", "best", 2),
    ("new session to first result, ms", "short session_to_first_tool_result median_ms", "openhands", 3),
    ("cold start, s", "short cold ready_s", "openhands", 4),
    ("memory after one session, MiB", "short cold memory_warm pss_mb", "openhands", 2),
    ("first request, bytes", "short echo first_request_bytes", "openhands", 2),
]


def measure(name, model_url, phases):
    python = [sys.executable] if name == "boatyard" else ["uv", "run", "--quiet", "--compile-bytecode", "--script"]
    print(f"measuring {name}", file=sys.stderr, flush=True)
    done = subprocess.run(
        [*python, HERE / f"drive_{name}.py", model_url, "--phases", phases], capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(f"{name} failed: {done.stderr.strip()[-600:]}")
    return json.loads(done.stdout)


def figure(result, path):
    for key in path.split():
        result = result and result.get(key)
    return result


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--peers", default="mini,deepagents,openhands")
    parser.add_argument("--long", action="store_true", help="add the 500-step run (5 minutes for OpenHands)")
    args = parser.parse_args()
    phases = "short,concurrent" + (",long_2kb" if args.long else "")
    model = subprocess.Popen([sys.executable, HERE / "scripted_model.py"], stdout=subprocess.PIPE, text=True)
    try:
        model_url = model.stdout.readline().strip()
        results = {name: measure(name, model_url, phases) for name in ["boatyard", *args.peers.split(",")]}
    finally:
        model.terminate()

    print(f"{'':34}" + "".join(f"{name:>12}" for name in results) + "   times better (goal)")
    missed = []
    for label, path, reference, goal in GOALS:
        values = {name: figure(result, path) for name, result in results.items()}
        ours, *peers = values.values()
        if ours is None or reference not in ("best", *values):
            continue
        references = peers if reference == "best" else [values[reference]]
        ratio = ours / max(references) if label.endswith("/s") else min(references) / ours
        print(f"{label:34}" + "".join(f"{v:12.1f}" for v in values.values()) + f"   {ratio:.1f} ({goal}, {reference})")
        if ratio < goal:
            missed.append(f"{label} {ratio:.1f}x of {goal}x")
    print("missed: " + "; ".join(missed) if missed else "every goal measured is met")
    sys.exit(bool(missed))


if __name__ == "__main__":
    main()
