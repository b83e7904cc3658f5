"""The bash and jobs tools, in a real sandbox."""

from pathlib import Path

import pytest

from tests.fakes.models import bash, call
from tests.support.server import processes_with, until

NEVER = 3600
"""A timeout that a test would not live to see, to show that a command ended by itself."""


def test_strict_mode_ends_with_the_command_that_set_it(run):
    strict, lax = run(bash("set -euo pipefail; false; echo no"), bash("false; echo ok")).results
    assert (strict.exit_code, strict.stdout, strict.stderr) == (1, "", "")
    assert (lax.exit_code, lax.stdout) == (0, "ok\n")


@pytest.mark.parametrize(("ending", "code"), [("exit 7", 7), ("exec false", 1), ("kill -9 $$", 137)])
def test_the_shell_outlives_a_command_that_ends_it(run, ending, code):
    first, second = run(bash(f"echo a; {ending}"), bash("echo b")).results
    assert (first.stdout, first.exit_code, second.stdout) == ("a\n", code, "b\n")


def test_directory_and_exported_variables_carry_over(run):
    task = run(
        bash("mkdir 'a b'; cd 'a b'; export ONE=$'x\\ny'; TWO=2"),
        bash('echo "$PWD|$ONE|$TWO"'),
        bash("rm -r ../a*"),
        bash("pwd"),
    )
    assert task.results[1].stdout == "/workspace/a b|x\ny|\n"
    assert task.results[3].stdout == "/workspace\n"


@pytest.mark.parametrize("child", ["(while :; do echo x; sleep .1; done) &", "setsid sleep 6001 &"])
def test_a_child_in_the_background_neither_holds_up_the_call_nor_outlives_the_sandbox(run, child):
    task = run(bash(f"{child} echo up", timeout=NEVER))
    assert "up\n" in task.results[0].stdout
    namespace = Path(f"/proc/{task.server.guest_pid(task.id)}")
    task.client.delete(task.id)
    until(lambda: not namespace.exists())
    assert not processes_with("sleep 6001")


def test_a_timeout_kills_the_whole_family_and_keeps_the_output(run):
    task = run(bash("echo begun; (setsid sleep 6002 &); trap '' TERM; sleep 6002", timeout=0.5))
    assert (task.results[0].stdout, task.results[0].ended_by) == ("begun\n", "timeout")
    assert "timed out" in task.shown[0]
    assert not processes_with("sleep 6002")


def test_killing_every_process_leaves_the_guest_alive(run):
    task = run(bash("kill -9 -1; kill -9 1; kill -INT 1; kill 1"), bash("echo alive"))
    assert task.results[1].stdout == "alive\n"
    assert [event.status for event in task.events("sandbox")] == ["starting", "ready"]


def test_bytes_that_are_not_text_do_not_poison_the_history(run):
    across_the_cuts = "printf x; for i in $(seq 9000); do printf '\\U1F600'; done; printf y"
    task = run(bash(r"printf 'a\0b\xff\xed\xa0\x80'"), bash(across_the_cuts)).then(bash("echo next"))
    assert task.shown[0].startswith("a\ufffdb\ufffd")
    assert "\U0001f600\ufffd\n[... 20,002 bytes omitted ...]" in task.shown[1]
    assert task.shown[2] == "next"


def test_a_flood_keeps_its_head_and_tail_in_flat_memory(run):
    flood = "printf start; head -c 200000000 /dev/zero | tr '\\0' x; printf end"
    task = run(bash(flood), bash("yes", timeout=1), bash("stat -c %s /var/lib/boatyard/output/*"))
    line, endless, sizes = task.results
    assert (line.stdout[:6], line.stdout[-4:], line.omitted_bytes) == ("startx", "xend", 200_000_008 - 16_000)
    assert line.output_file in task.shown[0]
    assert endless.ended_by == "timeout"
    assert all(int(size) < 65 << 20 for size in sizes.stdout.split())
    status = Path(f"/proc/{task.server.guest_pid(task.id)}/status").read_text()
    assert int(status.split("VmHWM:")[1].split()[0]) < 40_000


def test_omitted_output_can_be_read_from_its_file(run):
    def look(seen):
        return bash(f"sed -n 25000p {seen.all('result')[0].split()[-1].rstrip(']')}")

    assert run(bash("seq 50000"), look).results[1].stdout == "25000\n"


def test_nothing_waits_for_a_person(begin, install, repo):
    conflict = "git checkout -qb other; echo a >f; git add f; git commit -qm a; git checkout -q -; echo b >f; git add f"
    commands = [
        "for i in $(seq 60); do git commit -q --allow-empty -m $i; done; git log",
        f"{conflict}; git commit",
        "git commit -qm b; git rebase other; git add f; git rebase --continue",
        "read x",
        "cat /dev/tty",
    ]
    server = install(EDITOR="vim", PAGER="less").start()
    task = begin(*(bash(command, timeout=NEVER) for command in commands), on=server, repo=repo).finish()
    assert [result.exit_code for result in task.results] == [0, 1, 0, 1, 1]


def test_a_server_runs_as_a_job_that_can_be_listed_read_and_stopped(run):
    probe = "(echo >/dev/tcp/127.0.0.1/8123) 2>/dev/null"
    started, _, listed, read, again, stopped, port = run(
        bash("echo serving; python3 -m http.server -b 127.0.0.1 8123", background=True),
        bash(f"until {probe}; do sleep .05; done"),
        call("jobs"),
        call("jobs", action="read", job=1),
        call("jobs", action="read", job=1),
        call("jobs", action="stop", job=1),
        bash(probe),
    ).results
    assert (started.job, started.exit_code) == (1, None)
    assert [(job.job, job.exit_code) for job in listed.jobs] == [(1, None)]
    assert (started.stdout + read.stdout + again.stdout).count("serving") == 1
    assert (stopped.ended_by, port.exit_code) == ("stop", 1)


def test_a_job_can_be_waited_for(run):
    task = run(bash("sleep .3; echo late; exit 3", background=True), call("jobs", action="read", job=1, wait=NEVER))
    assert task.shown[1] == "late\n[job 1; exit code 3]"


def test_output_is_shown_while_the_command_runs(begin):
    task = begin(bash("while :; do echo tick; sleep .05; done"))
    task.await_output("tick")
    assert task.results == []
    task.client.stop(task.id)


def test_a_command_of_any_length_runs(run):
    assert run(bash(f"wc -c <<'END'\n{'x' * 500_000}\nEND")).results[0].stdout == "500001\n"


@pytest.mark.parametrize(
    ("move", "explanation"),
    [
        (call("bash"), "command: Field required"),
        (call("bash", command="true", timeout=-1), "timeout: Input should be greater than 0"),
        (call("bash", cmd="true"), "bash takes command, timeout, background"),
        (call("no such.tool"), "There is no tool no such.tool"),
        (call("jobs", action="stop", job=9), "There is no job 9"),
        (call("read_file", path="absent"), "No such file or directory: absent"),
        (call("read_file", path="."), "is a directory"),
        (call("read_file", path="/dev/zero"), "device"),
        (call("write_file", path="/opt/boatyard/code/x", content=""), "Read-only file system: /opt/boatyard/code/x"),
        (call("write_file", path="big", content="x" * (17 << 20)), "at most 16 MB"),
        (call("grep", pattern="("), "unclosed group"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_tools_failure_is_an_observation(run, move, explanation):
    task = run(move, bash("echo on"))
    assert (explanation in task.results[0].message, task.shown[-1]) == (True, "on")
