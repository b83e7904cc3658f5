"""MCP servers: remote ones from the worker, and commands in the sandbox."""

import json
from contextlib import closing

import pytest

from tests.fakes.mcp_server import TOKEN, Tracker
from tests.fakes.models import bash, call
from tests.support.server import processes_with, until

REFERENCE = "@modelcontextprotocol/server-everything@2026.8.31"
COUNTER = """
import json, sys
print("starting up", flush=True)
calls = 0
for line in sys.stdin:
    request = json.loads(line)
    calls += request["method"] == "tools/call"
    results = {
        "initialize": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": {"name": "c", "version": "1"}},
        "tools/list": {"tools": [{"name": "count", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": str(calls)}]},
    }
    open("count", "w").write(str(calls))
    answer = {"result": results[request["method"]]} if request["method"] in results else {"error": {"code": -32601, "message": "?"}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
"""


def use(server, tool, **arguments):
    return call("mcp_call", server=server, tool=tool, arguments=arguments)


@pytest.fixture
def tracker():
    with closing(Tracker()) as tracker:
        yield tracker


@pytest.fixture
def connected(install, tracker):
    place = install(TRACKER_TOKEN=TOKEN)
    (place.home / "boatyard.toml").write_text(
        f'[mcp.tracker]\nurl = "{tracker.url}"\ntools = ["*_issue*", "report_*"]\nheaders.Authorization = "Bearer $TRACKER_TOKEN"\n'
        f'[mcp.locked]\nurl = "{tracker.url}"\n'
    )
    return place.start()


def test_many_tools_cost_nothing_until_searched_and_effects_need_approval(begin, connected, tracker):
    tracker.outages = 1
    task = begin(
        call("mcp_tools", server="tracker"),
        call("mcp_tools", server="tracker", search="File an"),
        use("tracker", "count_issues"),
        use("tracker", "delete_everything"),
        call("mcp_tools", server="locked"),
        use("tracker", "file_issue", title="Bug"),
        on=connected,
    ).finish("waiting")
    assert (len(json.dumps(task.script.requests[0].body)) < 11_000, tracker.filed) == (True, [])
    everything, one, count, forbidden, locked, filed = task.then(text="approve").shown
    assert (everything[:9], len(everything) <= 12_000, '"title"' in one, "delete_" in everything) == (
        "302 tools",
        True,
        True,
        False,
    )
    assert (count, "no tool delete_everything" in forbidden, "locked failed" in locked) == (
        f"0, for {'*' * len(TOKEN)}",
        True,
        True,
    )
    assert (filed, tracker.filed) == ("Filed.", ["Bug"])


def test_a_call_with_an_effect_is_never_made_twice(begin, connected, tracker):
    tracker.may_answer.clear()
    task = begin(use("tracker", "file_issue", title="Bug"), on=connected).finish("waiting")
    connected.client.send(task.id, "always")
    until(lambda: tracker.filed)
    connected.kill()
    connected.start()
    tracker.outages = 1
    assert all(
        "outcome is unknown" in shown for shown in task.finish().then(use("tracker", "file_issue", title="Next")).shown
    )
    assert tracker.filed == ["Bug"]


def test_a_command_runs_in_the_sandbox_keeps_its_state_and_says_why_it_failed(run, configured):
    servers = {
        "counter": {"command": "python3 counter.py 6100"},
        "broken": {"command": "echo no such module >&2; exit 1"},
    }
    repo = configured({"counter.py": COUNTER}, mcp=servers)
    task = run(use("counter", "count"), use("counter", "count"), use("broken", "any"), repo=repo)
    assert (task.shown[:2], "no such module" in task.shown[2], repo.files(task.session.branch)["count"]) == (
        ["1", "2"],
        True,
        b"2",
    )
    task.client.hibernate(task.id)
    assert (processes_with("counter.py 6100"), task.then(use("counter", "count")).shown[-1]) == ([], "1")


@pytest.mark.heavy
@pytest.mark.timeout(600)
def test_the_reference_server_works(run, configured):
    everything = {"command": "mcp-server-everything stdio", "tools": ["echo", "get-sum", "get-tiny-image"]}
    repo = configured({"a.js": ""}, setup=f"npm install --global {REFERENCE}", mcp={"everything": everything})
    calls = (
        use("everything", "echo", message="é"),
        use("everything", "get-sum", a="x"),
        use("everything", "get-tiny-image"),
    )
    task = run(call("mcp_tools", server="everything"), *calls, use("everything", "get-env"), bash("true"), repo=repo)
    assert ('"message"' in task.shown[0], task.shown[1]) == (True, "Echo: é")
    assert [result.kind for result in task.results[2:5]] == ["error", "image", "error"]


def test_a_rule_for_mcp_call_covers_every_server(run, configured):
    repo = configured(
        {"counter.py": COUNTER}, mcp={"counter": {"command": "python3 counter.py"}}, approvals={"mcp_call": "deny"}
    )
    assert "not allowed" in run(use("counter", "count"), repo=repo).shown[0]
