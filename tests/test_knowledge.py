"""What the agent is told about a repository, and what it can read on the web."""

import pytest

from tests.fakes.models import bash, call
from tests.support.repos import Repo


def instructions(task):
    return task.script.requests[-1].body["messages"][0]["content"]


def test_the_top_guide_is_given_at_once_and_a_nested_one_when_its_folder_is_touched(run, tmp_path):
    guides = {
        "claude.md": "\ufeffUse tabs.\r\n",
        "web/AGENTS.md": "Use npm.",
        "web/CLAUDE.md": "Unused.",
        "webs/AGENTS.md": "Unused.",
    }
    repo = Repo(tmp_path, guides | {"api/v1/AGENTS.md": "Keep it stable."})
    task = run(bash("true"), call("glob", pattern="*", path="/workspace/web"), bash("ls ./api/v1/ web"), repo=repo)
    told = ["".join(request.all("user")) for request in task.script.requests]
    assert [(text.count("Use npm."), "stable" in text) for text in told] == [
        (0, False),
        (0, False),
        (1, False),
        (1, True),
    ]
    assert (instructions(task).endswith("From claude.md:\n\nUse tabs."), "Unused" in told[-1]) == (True, False)


@pytest.mark.parametrize(
    "opening",
    [
        "---\nname: release\ndescription: How to: release\n---\n",
        "\ufeff---\r\ndescription: >\r\n  How to:\r\n  release\r\n---\r\n",
        "\n# How to: release\n",
    ],
)
def test_a_skill_is_listed_and_loaded_only_on_demand(run, tmp_path, opening):
    repo = Repo(tmp_path, {".claude/skills/release/SKILL.md": f"{opening}Run tag.sh"})
    task = run(call("skill", name="Release"), call("skill", name="deploy"), repo=repo)
    assert (instructions(task).endswith("- release: How to: release"), "tag.sh" in instructions(task)) == (True, False)
    assert ("Run tag.sh" in task.shown[0], "The skills are release" in task.shown[1]) == (True, True)


def test_a_note_reaches_later_sessions_only_once_accepted(run, server, repo):
    first = run(*[call("propose_note", text="Tests need TZ=UTC.")] * 2, repo=repo)
    assert "TZ=UTC" not in instructions(run(repo=repo))
    (note,) = [note for note in server.client.notes() if note.session == first.id]
    assert f"{note.id}  proposed" in server.cli("note", "list").stdout
    server.cli("note", "accept", note.id)
    server.cli("note", "add", "Never touch vendor/.", cwd=repo.path)
    assert instructions(run(repo=repo)).endswith("- Tests need TZ=UTC.\n- Never touch vendor/.")
    assert "TZ=UTC" not in instructions(run()) + instructions(first.then())
    server.cli("note", "remove", note.id)
    assert "TZ=UTC" not in instructions(run(repo=repo))


def test_the_first_request_is_small(run, repo):
    assert len(repr(run(repo=repo).script.requests[0].body)) < 11_000


def test_a_page_is_fetched_as_text_under_the_network_rules_and_again_after_a_passing_failure(run, server, site):
    web, closed, answers = site(), site(), iter([503, 200])
    html = "<title>Café</title><script>hidden()</script><h1>Use</h1><p>See\n <a href='/x'>this</a></p><pre>a\n  b</pre>"
    web.pages |= {"/": lambda _: (next(answers), {}, [html.encode()]), "/long": "é".encode() * 10_000}
    server.client.grant(web.host)
    urls = (web.url, f"{web.url}/long", f"{web.url}/absent", closed.url, "file:///etc/passwd")
    task = run(*(call("fetch", url=url) for url in urls), call("fetch", url=urls[1], offset=9_998))
    assert task.shown[0] == f"Café\n\n# Use\n\nSee this ({web.url}/x)\n\na\n  b"
    assert (task.shown[1].endswith("go on with offset=7500]"), task.shown[5]) == (True, "éé")
    assert ["404" in task.shown[2], "request_access" in task.shown[3], "has to start with" in task.shown[4]] == [
        True
    ] * 3
    assert ([heard.path for heard in web.heard], closed.heard) == (["/", "/", "/long", "/absent", "/long"], [])
