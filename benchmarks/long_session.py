#!/usr/bin/env python3
"""Whether a step costs more, in time or in the server's memory, as a session grows to 2,000 steps.

Each command prints 2 KB. A stretch is 200 steps, so that it holds a whole cycle of condensing.
"""

import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import benchlib
from drive_boatyard import Boatyard

STEPS, STRETCH = 2000, 200


def main():
    with tempfile.TemporaryDirectory() as folder:
        model = subprocess.Popen(
            [sys.executable, Path(__file__).with_name("scripted_model.py")], stdout=subprocess.PIPE, text=True
        )
        peer = Boatyard(model.stdout.readline().strip(), Path(folder))
        try:
            peer.start()
            marks, memory = [STRETCH, STEPS // 2, STEPS], {}
            session = benchlib.Session(peer, STEPS, "2kb", hold=marks)
            for mark in marks:
                session.reach(mark)
                memory[mark] = int(Path(f"/proc/{peer.process.pid}/statm").read_text().split()[1]) * 4096 / 2**20
                session.model("release", mark)
            gaps = benchlib.gaps(session.finish())
        finally:
            peer.stop()
    for mark in marks:
        mean = statistics.mean(gaps[mark - STRETCH : mark]) * 1000
        print(f"steps {mark - STRETCH + 1}-{mark}: {mean:.1f} ms on average, and the server has {memory[mark]:.0f} MB")


if __name__ == "__main__":
    main()
