"""Export, replay and batches."""

import json

import pytest

from boatyard.events.types import EVENT
from tests.fakes.models import Fail, Say, bash, call
from tests.support.repos import Repo
from tests.test_cli import one_sentence


def test_an_export_has_every_event_or_the_conversation_as_inert_text(run, server):
    task = run(bash("echo '```'"), Say("![x](https://example.test/x.png)"))
    assert list(map(EVENT.validate_json, server.cli("export", task.id).stdout.splitlines())) == task.events()
    markdown = server.cli("export", task.id, "--format", "markdown").stdout
    assert ("Result:\n\n````\n```\n````" in markdown, "```\n![x]" in markdown) == (True, True)


def test_a_replay_calls_no_model_publishes_nothing_and_names_what_differs(begin, server, models, repo):
    child = models.script(bash("echo b >g"))
    task = begin(
        bash("echo a >f; ls absent; oops"), call("ask_user", question="?"), call("task", prompt=child.prompt), repo=repo
    )
    task.finish("waiting").then(text="Yes").then(bash("cat f g README.md"))
    repo.commit({"README.md": "Moved on\n"})
    same = server.cli("replay", task.id)
    assert (same.returncode, same.stdout[:49]) == (0, "0 of 3 results differ, and the patch is the same.")
    asked = len(task.then(bash("date +%N | tee h")).script.requests)
    different = server.cli("replay", task.id)
    assert (different.returncode, ": $ date +%N" in different.stdout, "1 of 4 results differ" in different.stdout) == (
        1,
        True,
        True,
    )
    assert (len(task.script.requests), len(repo.branches())) == (asked, 2)


def test_a_batch_writes_predictions_from_the_base_commit_and_can_be_taken_up_again(server, models, tmp_path):
    repo = Repo(tmp_path / "owner/name", {"f": "bug\n", ".boatyard/config.toml": 'setup = "true"'})
    base = repo.git("rev-parse", "HEAD")
    repo.commit({"f": "the solution\n"})
    repo.git("tag", "v2")
    peek = f"git fetch -q origin; git log --all -p | grep solution; git cat-file -t {repo.git('rev-parse', 'HEAD')}"
    scripts = (
        models.script(bash(peek), call("ask_user", question="?"), bash("echo fixed >f")),
        models.script(Fail(400, "No.")),
    )
    lines = [
        json.dumps(
            {
                "instance_id": f"t{n}",
                "repo": "owner/name",
                "base_commit": base,
                "problem_statement": s.prompt,
                "patch": "x",
            }
        )
        for n, s in enumerate(scripts)
    ]
    (tmp_path / "tasks.jsonl").write_text("\ufeff" + "\r\n\r\n".join(lines))

    def batch():
        done = server.cli("batch", "tasks.jsonl", "--repo-url", f"{tmp_path}/{{repo}}", cwd=tmp_path)
        return done.returncode, [json.loads(line) for line in (tmp_path / "predictions.jsonl").read_text().splitlines()]

    code, (first,) = batch()
    assert (code, first["instance_id"], first["model_name_or_path"], first["model_patch"][-12:]) == (
        1,
        "t0",
        "openai-chat:fake",
        "-bug\n+fixed\n",
    )
    assert (scripts[0].requests[-1].all("result")[0].startswith("[stderr]"), repo.branches()) == (True, ["main"])
    assert batch() == (0, [first, {"instance_id": "t1", "model_name_or_path": "openai-chat:fake", "model_patch": ""}])


@pytest.mark.parametrize(
    ("text", "words"), [("\n{", "line 2 is not valid JSON"), ('[{"instance_id": "a"}]', "item 1: repo: Field required")]
)
def test_a_mistake_in_a_batch_is_named_with_its_place(server, tmp_path, text, words):
    (tmp_path / "tasks").write_text(text)
    assert one_sentence(server.cli("batch", "tasks", cwd=tmp_path), words)
