"""Fallback models, and what sessions may spend."""

import os
import signal

import pytest

from boatyard.errors import Invalid
from tests.fakes.models import Fail, Say, bash
from tests.support.server import processes_with, until
from tests.test_models import CHAT, CLAUDE, SOON


def steps(count):
    return [bash(f"echo {n}") for n in range(count)]


@pytest.fixture(scope="module")
def price(server, models):
    """Of one call."""
    return server.client.wait(server.client.create(models.script().prompt, model=CHAT).id).spent_usd


@pytest.mark.parametrize(
    "trouble",
    [
        [Fail(503, "Overloaded", headers=SOON)] * 2,
        [Say("Half", broken=True)] * 2,
        [Fail(429, "No credit", "insufficient_quota")],
    ],
)
def test_another_model_stands_in_for_the_rest_of_the_turn(run, install, trouble):
    server = install(BOATYARD_FALLBACK_MODELS=f"openrouter:keyless, {CLAUDE}").start()
    task = run(Say("", bash("echo a").calls, "Hmm."), *trouble, bash("echo b"), on=server).then()
    assert [event.model for event in task.events("agent_message")] == [
        "openai-chat:fake",
        CLAUDE,
        CLAUDE,
        "openai-chat:fake",
    ]
    assert task.shown == ["a", "b"]


def test_a_budget_pauses_the_session_until_it_is_raised(begin, server, price):
    task = begin(*steps(5), model=CHAT, budget_usd=2.5 * price).finish("paused")
    assert (len(task.script.requests), f"boatyard budget {task.id}" in task.session.reason) == (3, True)
    task.client.resume(task.id)
    assert len(task.finish("paused").script.requests) == 3
    assert "It goes on" in server.cli("budget", task.id, "1").stderr
    assert task.finish().session.spent_usd == pytest.approx(6 * price)


def test_children_share_one_budget_and_overshoot_it_by_one_call_at_most(begin, models, price):
    children = [models.script(*steps(4)) for _ in range(3)]
    task = begin(
        Say(calls=[("task", {"prompt": child.prompt}) for child in children]), model=CHAT, budget_usd=3.3 * price
    )
    assert "has spent" in task.finish("paused").session.reason
    assert sum(len(script.requests) for script in (task.script, *children)) == 4
    task.client.set_budget(task.id, 0)
    assert task.finish().session.spent_usd == pytest.approx(17 * price)


def test_children_of_an_unpriced_model_share_the_token_limit(begin, install, models):
    child = models.script(*steps(3))
    task = begin(Say(calls=[("task", {"prompt": child.prompt})]), on=install(BOATYARD_TOKEN_LIMIT="3300").start())
    assert ("BOATYARD_TOKEN_LIMIT" in task.finish("paused").session.reason, len(child.requests)) == (True, 2)
    task.client.resume(task.id)
    assert task.finish().session.spent_usd is None


@pytest.mark.parametrize("whose", ["USER", "TEAM"])
def test_a_monthly_cap_counts_deleted_sessions_too(begin, run, install, price, whose):
    server = install(**{f"BOATYARD_{whose}_MONTHLY_USD": str(2.5 * price)}).start()
    server.client.delete((first := run(*steps(1), on=server, model=CHAT)).id)
    task = begin(*steps(3), on=server, model=CHAT).finish("paused")
    assert (len(task.script.requests), "this month's cap" in task.session.reason) == (1, True)
    assert [(row.key, row.calls) for row in server.client.usage("session").rows] == [(first.id, 2), (task.id, 1)]
    assert server.cli("usage", "--by", "user").stdout.splitlines()[1].split()[:5] == [
        "admin",
        "3",
        "3,000",
        "2,400",
        "300",
    ]


def test_raising_the_budget_wakes_a_child_while_its_sibling_still_works(begin, models, price):
    slow, fast = models.script(bash("sleep 6110")), models.script(bash("sleep .5"), *steps(5))
    task = begin(
        Say(calls=[("task", {"prompt": child.prompt}) for child in (slow, fast)]), model=CHAT, budget_usd=3.5 * price
    )
    until(lambda: [child.status for child in task.client.children(task.id)] == ["running", "paused"])
    with pytest.raises(Invalid, match="usd"):
        task.client.set_budget(task.id, float("inf"))
    task.client.set_budget(task.id, 100)
    os.kill(*until(lambda: processes_with("sleep 6110")), signal.SIGKILL)
    assert task.finish().shown == ["Done.", "Done."]
