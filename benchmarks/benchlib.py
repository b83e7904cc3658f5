"""Scenarios shared by the drive_*.py scripts (standard library only, Linux).

To measure another harness, subclass Peer and call main(). The driver becomes a
child subreaper, so daemons the harness starts (tmux) stay its descendants: they
are counted in CPU and memory, and they are the only processes it ever signals.
"""

import argparse
import ctypes
import hashlib
import itertools
import json
import math
import os
import queue
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
import uuid
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

now = time.monotonic
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def http(url, body=None, timeout=600):
    data = None if body is None else json.dumps(body).encode()
    with OPENER.open(urllib.request.Request(url, data, {"Content-Type": "application/json"}), timeout=timeout) as r:
        return json.load(r)


def descendants():
    """{pid: fields of /proc/pid/stat after the name} for this process's descendants."""
    table = {}
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError):
            table[int(pid)] = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    found, parents = {}, {os.getpid()}
    while parents := {pid for pid, f in table.items() if f and int(f[1]) in parents}:
        found.update({pid: table[pid] for pid in parents})
    return found


def cpu_seconds():
    """User + system time of the harness's process tree, reaped children included."""
    return sum(int(x) for f in descendants().values() for x in f[11:15]) / os.sysconf("SC_CLK_TCK")


def memory():
    total = {"rss_mb": 0, "pss_mb": 0, "processes": 0}
    for pid in descendants():
        try:
            rows = dict(line.split()[:2] for line in Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines())
            total["rss_mb"] += int(rows["Rss:"]) / 1024
            total["pss_mb"] += int(rows["Pss:"]) / 1024
            total["processes"] += 1
        except (OSError, KeyError):
            pass
    return total


class Peer:
    """One harness process, with its state under `root`."""

    packages = ()
    env = {}

    def __init__(self, model_url, root):
        self.model_url, self.root, self.state = model_url, root, root / "state"
        self.state.mkdir()
        (root / "home").mkdir()

    def spawn(self, argv, env=(), **kwargs):
        base = {"PATH": "/usr/bin:/bin", "HOME": str(self.root / "home"), "LANG": "C.UTF-8", "DO_NOT_TRACK": "1"}
        with open(self.root / "harness.log", "a") as log:
            self.process = subprocess.Popen(
                argv,
                cwd=self.root,
                env={**base, **self.env, **dict(env)},
                **{"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log, **kwargs},
            )

    def start(self):
        """Start the harness; return when it can take a session."""
        raise NotImplementedError

    def submit(self, sid, prompt, workdir):
        raise NotImplementedError

    def wait(self, sid):
        """Return the session's final status. Called only after the last model request."""
        raise NotImplementedError

    def status(self, sid):
        """What the harness says about a session after a restart."""
        return

    def resume(self, sid, workdir):
        """Ask for an interrupted session to go on. False if there is no such operation."""
        return False

    def stored_bytes(self):
        total = 0
        for folder, _, names in os.walk(self.state):
            for name in names:
                with suppress(OSError):  # a live harness removes files as we look
                    total += os.lstat(os.path.join(folder, name)).st_size
        return total

    def stop(self):
        deadline = now() + 10  # a process in a frozen cgroup (v1) outlives SIGKILL
        while (pids := descendants()) and now() < deadline:
            for pid in pids:
                with suppress(ProcessLookupError, ChildProcessError):
                    os.kill(pid, signal.SIGKILL)
                    os.waitpid(pid, os.WNOHANG)
            time.sleep(0.01)
        if pids:
            print(f"processes that would not end: {sorted(pids)}", file=sys.stderr, flush=True)


class LibraryPeer(Peer):
    """A library hosted by `DRIVER --worker URL STATE`; JSON lines on stdin and stdout."""

    def start(self):
        self.spawn(
            [sys.executable, os.path.abspath(sys.argv[0]), "--worker", self.model_url, str(self.state)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            bufsize=1,
        )
        self.replies = {"ready": queue.Queue()}
        threading.Thread(target=self._read, args=(self.process.stdout, self.replies), daemon=True).start()
        self.wait("ready")

    @staticmethod
    def _read(lines, replies):
        for line in lines:
            if line.startswith('{"sid"'):
                reply = json.loads(line)
                replies[reply["sid"]].put(reply["status"])

    def submit(self, sid, prompt, workdir):
        self.replies[sid] = queue.Queue()
        os.write(
            self.process.stdin.fileno(),
            json.dumps({"sid": sid, "prompt": prompt, "workdir": str(workdir)}).encode() + b"\n",
        )

    def wait(self, sid):
        return self.replies[sid].get(timeout=120)


def report(sid, status):
    """Worker side of LibraryPeer."""
    os.write(1, json.dumps({"sid": sid, "status": status}).encode() + b"\n")


def new_repository(path):
    """A git repository with one empty commit, written directly so that it costs no measured time."""

    def put(name, data):
        (path / ".git" / name).parent.mkdir(parents=True, exist_ok=True)
        (path / ".git" / name).write_bytes(data)

    def store(kind, body):
        data = b"%s %d\0%s" % (kind, len(body), body)
        name = hashlib.sha1(data).hexdigest()
        put(f"objects/{name[:2]}/{name[2:]}", zlib.compress(data))
        return name.encode()

    who = b"Test <test@example.test> 1700000000 +0000"
    commit = store(b"commit", b"tree %s\nauthor %s\ncommitter %s\n\nStart\n" % (store(b"tree", b""), who, who))
    put("refs/heads/main", commit + b"\n")
    put("HEAD", b"ref: refs/heads/main\n")


class Session:
    def __init__(self, peer, n, kind="echo", hold=()):
        self.peer, self.n, self.sid = peer, n, uuid.uuid4().hex[:10]
        self.workdir = peer.root / "work" / self.sid
        new_repository(self.workdir)
        prompt = f"Run the task. [[script sid={self.sid} n={n} kind={kind} hold={','.join(map(str, hold))}]]"
        self.submitted = now()
        peer.submit(self.sid, prompt, self.workdir)

    def model(self, op, k=0, timeout=0):
        return http(f"{self.peer.model_url.removesuffix('/v1')}/{op}?sid={self.sid}&k={k}&timeout={timeout}")

    def reach(self, k, timeout=420):
        if not self.model("wait", k, timeout):
            raise TimeoutError(f"step {k} not reached in {timeout} s; {len(self.model('log'))} requests seen")

    def finish(self):
        self.reach(self.n)
        status = self.peer.wait(self.sid)
        log = self.model("log")
        if status != "finished" or [r["k"] for r in log] != list(range(self.n + 1)) or not all(r["ok"] for r in log):
            raise RuntimeError(f"bad run: {status}, {len(log)} requests, {[r for r in log if not r['ok']][:2]}")
        return log


def spread(seconds):
    ms = sorted(1000 * s for s in seconds)
    return {"median_ms": statistics.median(ms), "p95_ms": ms[math.ceil(0.95 * len(ms)) - 1], "n": len(ms)}


def gaps(log):
    return [b["arrive"] - a["reply"] for a, b in itertools.pairwise(log)]


def steps(peer, n, kind):
    """One session of n steps; figures for its first and its last 50."""
    marks = sorted({0, 50, n - 50, n})
    before, cpu, load = peer.stored_bytes(), {}, {}
    session = Session(peer, n, kind, marks)
    for k in marks:
        session.reach(k)
        cpu[k], load[k] = cpu_seconds(), os.getloadavg()[0]
        session.model("release", k)
    log = session.finish()
    out = {
        f"steps_{a + 1}_{a + 50}": {
            **spread(gaps(log)[a : a + 50]),
            "load": load[a + 50],
            "cpu_ms_per_step": (cpu[a + 50] - cpu[a]) * 20,
        }
        for a in sorted({0, n - 50})
    }
    return {
        **out,
        "total_overhead_s": sum(gaps(log)),
        "total_cpu_s": cpu[n] - cpu[0],
        "stored_bytes": peer.stored_bytes() - before,
        "memory_after": memory(),
        "stream": log[0]["stream"],
        "first_request_bytes": log[0]["bytes"],
        "last_request_bytes": log[-1]["bytes"],
        "last_request_messages": log[-1]["messages"],
    }


def short(peer):
    sessions = []
    for _ in range(7):
        session = Session(peer, 1)
        sessions.append([r["arrive"] - session.submitted for r in session.finish()])
    return {
        "session_to_first_request": spread(s[0] for s in sessions),
        "session_to_first_tool_result": spread(s[1] for s in sessions),
        "echo": steps(peer, 50, "echo"),
        "2kb": steps(peer, 50, "2kb"),
    }


def concurrent(peer, count=20):
    with ThreadPoolExecutor(count) as pool:
        before = memory()
        held = list(pool.map(lambda _: Session(peer, 1, hold=[1]), range(count)))
        for session in held:
            session.reach(1)
        during = memory()
        for session in held:
            session.model("release", 1)
        for session in held:
            session.finish()
        cpu, start = cpu_seconds(), now()
        sessions = list(pool.map(lambda _: Session(peer, 20), range(count)))
        for session in sessions:
            session.reach(20)
        cpu = cpu_seconds() - cpu
        logs = [session.finish() for session in sessions]
    wall = max(log[-1]["arrive"] for log in logs) - start
    return {
        "memory_per_live_session": {k: (during[k] - before[k]) / count for k in before},
        "wall_s": wall,
        "steps_per_s": count * 20 / wall,
        "cpu_ms_per_step": 1000 * cpu / (count * 20),
        "step": spread(g for log in logs for g in gaps(log)),
    }


def crash(peer, patience=15):
    """SIGKILL the harness process alone, 1 s into the command; restart it on the same state."""
    session = Session(peer, 1, "crash")

    def effects():
        files = {name: session.workdir / name for name in ("started", "counter")}
        return {name: len(p.read_text().split()) if p.exists() else 0 for name, p in files.items()}

    deadline = now() + 60
    while not effects()["started"]:
        if now() > deadline:
            raise TimeoutError("the command never started")
        time.sleep(0.02)
    time.sleep(1)
    peer.process.kill()
    peer.process.wait()
    out = {"at_kill": effects(), "surviving_processes": memory()["processes"]}
    peer.start()
    out["continues_by_itself"] = session.model("wait", 1, patience)
    out["waited_s"], out["after_restart"], out["status"] = patience, effects(), peer.status(session.sid)
    out["manual_resume"] = not out["continues_by_itself"] and peer.resume(session.sid, session.workdir)
    if (out["continues_by_itself"] or out["manual_resume"]) and session.model("wait", 1, 60):
        out["final_status"], last = peer.wait(session.sid), session.model("log")[-1]
        out["model_saw"], out["model_saw_output"] = last["result"], last["ok"]
    out["at_end"] = effects()
    out["state_files_with_output"] = [
        p.name for p in peer.state.rglob("*") if p.is_file() and b"out-42" in p.read_bytes()
    ]
    return out


PHASES = {
    "short": short,
    "concurrent": concurrent,
    "crash": crash,
    "long_echo": lambda peer: steps(peer, 500, "echo"),
    "long_2kb": lambda peer: steps(peer, 500, "2kb"),
}


def main(peer_class):
    parser = argparse.ArgumentParser(description="Measure one harness against scripted_model.py; prints JSON.")
    parser.add_argument("model_url", help="http://127.0.0.1:PORT/v1")
    parser.add_argument("--phases", default=",".join(PHASES))
    parser.add_argument("--dir", default=Path(tempfile.gettempdir()), type=Path, help="scratch (short path)")
    parser.add_argument("--keep", action="store_true", help="keep state and logs")
    args = parser.parse_args()
    ctypes.CDLL(None).prctl(36, 1, 0, 0, 0)  # PR_SET_CHILD_SUBREAPER
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    args.dir.mkdir(parents=True, exist_ok=True)
    out = {"python": sys.version.split()[0], "versions": {p: version(p) for p in peer_class.packages}}
    for name in args.phases.split(","):  # a fresh process and fresh state for each phase
        peer = peer_class(args.model_url, Path(tempfile.mkdtemp(prefix="", dir=args.dir.resolve())))
        result = out[name] = {"load_start": os.getloadavg()[0]}
        try:
            start = now()
            peer.start()
            ready = now() - start
            idle, warm_up = memory(), Session(peer, 1, hold=[0])
            warm_up.reach(0, 90)
            cpu = cpu_seconds()
            warm_up.model("release", 0)
            result["cold"] = {
                "ready_s": ready,
                "first_request_s": warm_up.finish()[0]["arrive"] - start,
                "cpu_s_to_first_request": cpu,
                "memory_ready": idle,
                "memory_warm": memory(),
            }
            result.update(PHASES[name](peer))
        except Exception as error:
            result["error"] = f"{error!r} (logs in {peer.root})"
        finally:
            peer.stop()
        result["load_end"] = os.getloadavg()[0]
        print(name, json.dumps(result), file=sys.stderr, flush=True)
        if not args.keep and "error" not in result:
            shutil.rmtree(peer.root, ignore_errors=True)
    print(json.dumps(json.loads(json.dumps(out), parse_float=lambda x: round(float(x), 2)), indent=1))
    sys.exit(any("error" in out[name] for name in args.phases.split(",")))
