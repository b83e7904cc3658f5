#!/usr/bin/env python3
"""What a workspace costs on a large repository with its dependencies installed, beside a tiny one.

Usage: workspaces.py [--files 20000] [--sandboxes 200]

It runs `boatyard serve` with default settings and the scripted model. Setup makes as many ignored files again.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import benchlib
from drive_boatyard import TOKEN, Boatyard

from boatyard.client import Client

RUNS = 9


def repository(path, files):
    setup = f"for d in $(seq {max(files // 100, 1)}); do mkdir -p deps/$d; (cd deps/$d; touch $(seq 100)); done"
    contents = {f"src/{n // 400}/{n // 20}/m{n}.txt": f"{uuid.uuid4()}\n" * 100 for n in range(files)}
    contents |= {".gitignore": "deps/\n", ".boatyard/config.toml": f"setup = {json.dumps(setup)}\n"}
    subprocess.run(["git", "init", "-q", "--bare", "-b", "main", path], check=True)
    commit(path, contents, parent="")
    return path


def commit(path, contents, parent="from refs/heads/main^0\n"):
    entries = "".join(f"M 644 inline {name}\ndata {len(text)}\n{text}\n" for name, text in contents.items())
    stream = f"commit refs/heads/main\ncommitter Test <test@example.test> 1700000000 +0000\ndata 0\n{parent}{entries}"
    subprocess.run(["git", "-C", path, "fast-import", "--quiet"], input=stream, text=True, check=True)


class Bench:
    def __init__(self, peer):
        self.peer, self.client = peer, Client(peer.url, TOKEN)

    def session(self, repo, steps=1):
        """Its id, the seconds to its first tool result, and the seconds of each step."""
        sid, began = uuid.uuid4().hex[:10], benchlib.now()
        session = self.client.create(f"Run the task. [[script sid={sid} n={steps} kind=echo hold=]]", repo=str(repo))
        assert (ended := self.client.wait(session.id)).status == "idle", ended.reason
        log = benchlib.http(f"{self.peer.model_url.removesuffix('/v1')}/log?sid={sid}")
        return session.id, log[1]["arrive"] - began, benchlib.gaps(log)

    def turn(self, session_id, script, *commands):
        """The seconds from a message to each tool result, by the events' own times."""
        replies = len(list(self.client.events(session_id, types=["agent_message"])))
        calls = "".join(f"[[reply]]\n[[reply.call]]\ntool = 'bash'\ncommand = '{command}'\n" for command in commands)
        script.write_text("[[reply]]\n" * replies + calls + "[[reply]]\ntext = 'Done.'\n")
        before = self.client.get(session_id).last_seq
        self.client.send(session_id, "Go on", model=f"script:{script}")
        assert (ended := self.client.wait(session_id)).status == "idle", ended.reason
        first, *rest = self.client.events(session_id, before)
        return [(event.time - first.time).total_seconds() for event in rest if event.type in ("observation", "status")][
            2:
        ]

    def measure(self, repo, script):
        first = self.session(repo)[1]
        ids, starts, _ = zip(*(self.session(repo) for _ in range(RUNS)), strict=True)
        steps = self.session(repo, 200)[2][1:]
        *edits, end = self.turn(ids[0], script, *(f"echo {n} >>edited" for n in range(20)))
        wakes = [self.client.hibernate(each) and self.turn(each, script, "true")[0] for each in ids]
        moved = [commit(repo, {"news": str(n)}) or self.session(repo)[1] for n in range(RUNS)]
        began = benchlib.now()
        self.client.rewind(ids[0], 2)
        return {
            "first session, with setup": [first],
            "new session to first result": starts,
            "the same, after a new commit": moved,
            "wake to first result": wakes,
            "step that changes nothing": steps,
            "step that changes a file": [b - a for a, b in zip(edits, edits[1:], strict=False)],  # noqa: RUF007
            "commit and publish": [end - edits[-1]],
            "rewind and publish": [benchlib.now() - began],
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--files", type=int, default=20_000)
    parser.add_argument("--sandboxes", type=int, default=200)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        model = subprocess.Popen(
            [sys.executable, Path(__file__).with_name("scripted_model.py")], stdout=subprocess.PIPE, text=True
        )
        peer = Boatyard(model.stdout.readline().strip(), root)
        try:
            peer.start()
            bench, repos = Bench(peer), {files: repository(root / f"repo-{files}", files) for files in (10, args.files)}
            results = [bench.measure(repo, root / "script.toml") for repo in repos.values()]
            print(f"{'median ms, by files':32}" + "".join(f"{files:>10,}" for files in repos))
            for label in results[0]:
                print(f"{label:32}" + "".join(f"{statistics.median(result[label]) * 1000:10.1f}" for result in results))

            before, began = benchlib.memory()["pss_mb"], benchlib.now()
            with ThreadPoolExecutor(8) as pool:
                ids = [each[0] for each in pool.map(bench.session, [repos[args.files]] * args.sandboxes)]
            live = sum(bench.client.get(each).sandbox_status == "ready" for each in ids)
            each = (benchlib.memory()["pss_mb"] - before) / max(live, 1)
            print(f"{live} live sandboxes, started in {benchlib.now() - began:.0f} s, at {each:.1f} MB (PSS) each")
            for session in list(bench.client.sessions()):
                bench.client.delete(session.id)
        finally:
            peer.stop()


if __name__ == "__main__":
    main()
