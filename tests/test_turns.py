"""Messages, stops, pauses and the queue."""

import os
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from boatyard.errors import Conflict, NotFound
from tests.fakes.models import Hold, Say, bash
from tests.support.server import processes_with, until


def ticking(seconds):
    """A command that runs until stopped. It can be found by its number."""
    return f"sleep {seconds} & while :; do echo tick; sleep .02; done"


def test_the_log_is_gapless_and_says_who_caused_what(run, repo):
    events = run(bash("echo a >f"), repo=repo).events()
    assert [event.seq for event in events] == list(range(1, len(events) + 1))
    by_type = {event.type: event for event in reversed(events)}
    assert (by_type["user_message"].actor, by_type["action"].actor) == ("admin", "agent")
    assert by_type["action"].cause == by_type["agent_message"].seq
    assert by_type["observation"].cause == by_type["action"].seq
    assert by_type["checkpoint"].cause == by_type["observation"].seq
    assert [event.type for event in events[-3:]] == ["committed", "published", "status"]


def test_large_events_go_to_the_blob_store_and_come_back_whole(run):
    task = run(Say("é" * 300_000))
    assert task.events("agent_message")[0].text == "é" * 300_000
    assert max(path.stat().st_size for path in (task.server.home / "blobs" / task.id).iterdir()) > 600_000


def test_a_follow_up_goes_on_in_the_same_sandbox_and_branch(run, repo):
    task = run(bash("echo one >f; echo kept >/tmp/note"), repo=repo).then(bash("cat /tmp/note >>f"), text="add more")
    assert repo.files(task.session.branch)["f"] == b"one\nkept\n"
    assert repo.git("log", "--format=%s", task.session.branch).splitlines() == ["Add more", "Do the task", "Start"]


def test_a_message_sent_while_the_model_thinks_gets_an_answer_of_its_own(begin):
    task = begin(last := Hold(Say("Finished.")))
    last.reached()
    task.client.send(task.id, "One more thing")
    last.release()
    assert task.finish().script.requests[-1].items[-2:] == [("assistant", "Finished."), ("user", "One more thing")]


def test_no_message_is_lost_whenever_it_is_sent(begin, repo):
    """From before the sandbox is ready, through many ends of turns."""
    task = begin(bash("echo a >f"), repo=repo)
    for number in range(60):
        assert task.client.send(task.id, f"<{number}>").status in ("queued", "running")
        time.sleep(number % 12 * 0.004)
    told = task.finish().told
    assert [told.count(f"<{number}>") for number in range(60)] == [1] * 60
    assert len([event for event in task.events("status") if event.status == "idle"]) > 1


def test_stop_ends_the_command_and_publishes_the_work_so_far(begin, repo):
    task = begin(bash(f"echo partial >f; {ticking(6010)}"), repo=repo)
    task.await_output("tick")
    task.client.stop(task.id)
    assert task.finish().session.reason == "Stopped."
    assert (task.results[0].ended_by, task.results[0].stdout[:5]) == ("stop", "tick\n")
    assert not processes_with("sleep 6010")
    assert repo.files(task.session.branch)["f"] == b"partial\n"
    assert len(task.script.requests) == 1


@pytest.mark.parametrize("at_once", [False, True])
def test_every_call_of_a_stopped_batch_has_a_result_before_the_next_message(begin, at_once):
    task = begin(
        Say(calls=[("bash", {"command": command}) for command in ("echo first", ticking(6011), "touch third")])
    )
    task.await_output("tick")
    task.client.stop(task.id)
    if not at_once:
        task.finish()
    task.then(text="Something else")
    assert task.script.requests[-1].kinds[-4:] == ["result", "result", "result", "user"]
    assert (task.shown[0], "stopped by the user" in task.shown[1], "did not run" in task.shown[2]) == (
        "first",
        True,
        True,
    )
    assert task.diff == ""


def test_stop_does_not_wait_for_the_model(begin):
    task = begin(slow := Hold(bash("touch f")))
    slow.reached()
    task.client.stop(task.id)
    assert task.finish().events("agent_message") == []
    slow.release()


def test_pause_lets_the_command_run_on_and_resume_fetches_its_result(begin):
    task = begin(bash("echo once >>f; for i in $(seq 15); do echo tick; sleep .05; done; echo over"), bash("cat f"))
    task.await_output("tick")
    assert task.client.pause(task.id).status == "paused"
    time.sleep(1)
    assert (task.results, task.session.status) == ([], "paused")
    task.client.resume(task.id)
    assert (task.finish().shown[0][-4:], task.shown[1]) == ("over", "once")


def test_stopping_a_paused_session_ends_its_command(begin):
    task = begin(bash(ticking(6012)))
    task.await_output("tick")
    task.client.pause(task.id)
    task.client.stop(task.id)
    assert task.finish().results[0].ended_by == "stop"
    assert not processes_with("sleep 6012")


def test_what_does_not_apply_to_an_idle_session_says_so(run):
    task = run()
    assert task.client.stop(task.id).status == "idle"
    for command in (task.client.pause, task.client.resume):
        with pytest.raises(Conflict, match="is idle"):
            command(task.id)


def test_archiving_stops_a_session_hides_it_and_frees_its_sandbox(begin):
    task = begin(bash(f"echo kept >f; {ticking(6013)}"))
    task.await_output("tick")
    task.client.archive(task.id)
    task.finish("archived")
    assert task.id not in [session.id for session in task.client.sessions()]
    assert task.id in [session.id for session in task.client.sessions(["archived"])]
    until(lambda: task.session.sandbox_status == "hibernated")
    assert task.then(bash("cat f")).shown[-1] == "kept"


def test_deleting_leaves_nothing_but_the_branch(begin, repo):
    task = begin(bash("echo a >f; mkdir -p locked/in; chmod 0 locked"), repo=repo).finish()
    task.script.moves.append(bash(ticking(6014)))
    branch = task.client.send(task.id, "More").branch
    until(lambda: processes_with("sleep 6014"))
    task.client.delete(task.id)
    with pytest.raises(NotFound):
        task.client.get(task.id)
    assert not processes_with("sleep 6014")
    assert not [*task.server.home.glob(f"*/{task.id}"), *task.server.home.glob(f"*/*/{task.id}")]
    assert branch in repo.branches()


def test_sessions_over_the_cap_queue_in_order_and_can_be_stopped_there(begin, install):
    server = install(BOATYARD_MAX_RUNNING="2").start()
    holds = [Hold(Say("Done.")) for _ in range(5)]
    tasks = [begin(hold, on=server) for hold in holds]
    holds[1].reached()
    assert [task.session.queue_position for task in tasks] == [None, None, 1, 2, 3]
    server.client.stop(tasks[3].id)
    assert tasks[3].finish().script.requests == []
    holds[0].release()
    holds[2].reached()
    assert [task.session.status for task in tasks] == ["idle", "running", "running", "idle", "queued"]
    for hold in holds:
        hold.release()
    tasks[4].finish()


def test_many_sessions_on_one_repository_keep_apart(begin, repo, server):
    with ThreadPoolExecutor(12) as pool:
        tasks = list(pool.map(lambda n: begin(bash(f"echo {n} >f"), repo=repo, on=server).finish(), range(12)))
    assert [repo.files(task.session.branch)["f"] for task in tasks] == [b"%d\n" % n for n in range(12)]


@pytest.mark.parametrize(("setting", "value"), [("BOATYARD_STEP_LIMIT", "2"), ("BOATYARD_TOKEN_LIMIT", "2000")])
def test_a_limit_pauses_the_session_and_resuming_grants_as_much_again(begin, install, setting, value):
    task = begin(*(bash(f"echo {n}") for n in range(5)), on=install(**{setting: value}).start()).finish("paused")
    assert (setting in task.session.reason, len(task.results)) == (True, 2)
    task.client.resume(task.id)
    assert len(task.finish("paused").results) == 4


def test_an_unused_sandbox_sleeps_and_the_model_hears_which_jobs_ended(run, install):
    server = install(BOATYARD_HIBERNATE_AFTER="0.2").start()
    task = run(bash("sleep 6015", background=True), bash("sleep 1; echo kept >/tmp/f"), on=server)
    until(lambda: task.session.sandbox_status == "hibernated")
    assert not processes_with("sleep 6015")
    assert task.then(bash("cat /tmp/f")).shown[-1] == "kept"
    assert "These were running: sleep 6015" in task.told


def test_a_command_in_a_sandbox_that_dies_is_not_repeated(begin):
    task = begin(Say(calls=[("bash", {"command": f"echo once >>f; {ticking(6016)}"}), ("bash", {"command": "cat f"})]))
    task.await_output("tick")
    os.kill(task.server.guest_pid(task.id), signal.SIGKILL)
    assert "outcome of this call is unknown" in task.finish().shown[0]
    assert task.shown[1] == "once"


def test_a_sandbox_that_is_gone_with_its_files_is_rebuilt(run, repo):
    task = run(bash("echo a >f; echo SECRET=1 >.env"), repo=repo)
    os.kill(task.server.guest_pid(task.id), signal.SIGKILL)
    shutil.rmtree(task.server.home / "sandboxes" / task.id / "files")
    task.then(bash("cat f .env; git status --short; git log --format=%s"))
    assert task.shown[-1] == "a\nSECRET=1\n?? .env\nDo the task\nStart"
    assert "rebuilt from the last checkpoint" in task.told
