"""Done means checked, and going in circles is noticed."""

import pytest

from tests.fakes.models import Say, bash, call
from tests.support.server import processes_with

CHECK = "grep fine f || { echo f is not fine; false; }"


def test_a_failed_check_goes_back_to_the_agent_whatever_it_has_exported(run, configured):
    repo = configured(checks=["true", CHECK])
    task = run(bash("echo bad >f; cd /tmp; echo fine >f"), Say("Done."), bash("echo fine >/workspace/f"), repo=repo)
    assert [event.verdict for event in task.events("checked")] == ["failed", "passed"]
    assert ("f is not fine" in task.told, task.session.checks, task.session.reason) == (True, "passed", None)
    assert len(task.then(bash("cat f")).events("checked")) == 2


def test_checks_that_keep_failing_are_never_shown_as_success(server, models, configured):
    repo, script = configured(checks=[CHECK]), models.script(bash("echo bad >f"), Say("All tests pass!"))
    done = server.cli("run", script.prompt, "--repo", repo)
    assert (done.returncode, len(script.requests), f"FAILED  {CHECK}" in done.stdout) == (1, 5, True)
    assert ("Checks failed" in done.stdout, "Checks failed" in repo.git("log", "-1", repo.branches()[0])) == (
        True,
        True,
    )


def test_a_check_runs_once_across_a_crash_and_ends_with_a_stop(begin, install, configured):
    server, repo = (
        install().start(),
        configured(checks=["echo x >>~/runs; sleep $(cat f) & while kill -0 $! 2>&-; do echo tick; sleep .02; done"]),
    )
    task = begin(bash("echo 2 >f"), on=server, repo=repo)
    task.await_output("tick")
    server.kill()
    server.start()
    assert (task.finish().session.checks, task.say("cat ~/runs")) == ("passed", "x")
    task.script.moves.append(bash("echo 6090 >f"))
    server.client.send(task.id, "More")
    task.await_output("tick")
    server.client.stop(task.id)
    assert (task.finish().session.checks, processes_with("sleep 6090")) == ("not_run", [])


def test_announcing_the_next_step_earns_one_nudge_and_is_not_called_done(run):
    task = run(call("todo", items=["[x] Read", "[>] Fix", "Test"]), *[Say("Next I will fix it.")] * 2)
    assert (task.told.count("[>] Fix\n[ ] Test"), task.session.reason) == (
        1,
        "Unfinished: 2 of 3 to-dos are still open.",
    )
    assert task.then(call("todo", items=[])).session.reason is None


@pytest.mark.parametrize(
    "cycle", [["false"], ["false", "no-such-command"], ["true", "echo a", "echo b"], ["true", "false", "false"]]
)
def test_going_in_circles_gets_a_warning_then_a_pause_and_a_message_resumes(begin, cycle):
    task = begin(*[bash(command) for command in cycle] * 20).finish("paused")
    enough = max(4, 2 * len(cycle))
    warned = ["repeating" in "".join(request.all("user")) for request in task.script.requests]
    assert (warned, task.told.count("repeating")) == ([False] * enough + [True] * enough, 1)
    task.script.moves = [bash(cycle[0])]
    task.then()


def test_polling_is_not_going_in_circles(run):
    waits = [call("jobs", action="read", job=1, wait=0.01)] * 10
    assert "repeating" not in run(*[bash("date +%N")] * 10, bash("sleep 6091", background=True), *waits).told


def test_work_that_a_stop_left_unchecked_is_checked_when_the_agent_next_finishes(begin, configured):
    task = begin(bash("echo bad >f; while :; do echo tick; sleep .02; done"), repo=configured(checks=[CHECK]))
    task.await_output("tick")
    task.client.stop(task.id)
    assert task.finish().then(Say("All is well.")).session.checks == "failed"
