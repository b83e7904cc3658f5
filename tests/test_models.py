"""The model wires, against fakes that refuse what the providers refuse."""

import itertools
import json
import time
from base64 import b64decode

import pytest

from boatyard.errors import Invalid
from boatyard.models.catalogue import default_model, load
from boatyard.models.prices import listing
from tests.fakes.models import Fail, Hold, Say, bash, call
from tests.fakes.wires import CACHED_TOKENS, INPUT_TOKENS, KEY, OUTPUT_TOKENS, signature
from tests.support.repos import Repo

CLAUDE, GPT, CHAT = "anthropic:claude-sonnet-5-6", "openai:gpt-6.2-sol", "openai-chat:gpt-5.6-luna"
GEMINI = "google:gemini-3.8-flash"
each_wire = pytest.mark.parametrize("model", [CLAUDE, GPT, CHAT])
SOON = {"Retry-After": "0.01"}
PNG = b"\x89PNG\r\n\x1a\npixels"


@pytest.mark.parametrize("model", [CLAUDE, GPT, CHAT, GEMINI, "ollama:qwen3:8b"])
def test_a_task_runs_with_streaming_and_usage(begin, model):
    first = Hold(Say("Two at once.", [("bash", {"command": "echo é"}), ("bash", {"command": "true"})]))
    task = begin(first, Say("All done."), model=model)
    first.reached()
    items = task.client.follow(task.id, live=True)
    next(item for item in items if item.type == "sandbox" and item.status == "ready")
    time.sleep(0.5)  # a stream that is still catching up on stored events drops the live pieces before them
    first.release()
    assert "".join(item.text for item in items if item.type == "text") == "Two at once.All done."
    assert task.finish().shown == ["é", "[exit code 0]"]
    usage = task.session.usage
    assert (usage.input_tokens, usage.cache_read_tokens) == (2 * INPUT_TOKENS, 2 * CACHED_TOKENS)
    assert usage.output_tokens == 2 * OUTPUT_TOKENS


@each_wire
def test_cost_counts_cached_tokens_at_their_own_price(run, model):
    import genai_prices

    provider, name = model.replace("-chat", "").split(":")
    tokens = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
    uncached = float(genai_prices.calc_price(genai_prices.Usage(**tokens), name, provider_id=provider).total_price)
    task = run(bash("true"), model=model)
    costs = [event.usage.cost_usd for event in task.events("agent_message")]
    assert 0 < costs[0] < uncached
    assert task.session.usage.cost_usd == pytest.approx(sum(costs))


def test_an_unlisted_model_has_no_cost_rather_than_a_wrong_one(run):
    assert run().session.usage.cost_usd is None


@each_wire
def test_each_request_extends_the_one_before(run, model):
    thought = Say("Looking.", [("bash", {"command": "echo a"})], thinking="Hm.")
    requests = run(thought, bash("echo b"), model=model).then(bash("echo c")).script.requests
    for earlier, later in itertools.pairwise(requests):
        key = "input" if model == GPT else "messages"
        assert {**earlier.body, key: None} == {**later.body, key: None}
        assert later.body[key][: len(earlier.body[key])] == earlier.body[key]


@each_wire
def test_thinking_goes_back_to_its_own_model_only(run, model):
    task = run(Say(thinking="A private thought.", calls=[("bash", {"command": "true"})]), model=model).then()
    assert task.script.requests[-1].all("thinking") == ["A private thought."]
    task.then(model=GPT if model == CLAUDE else CLAUDE)
    sent = json.dumps(task.script.requests[-1].body)
    assert "private thought" not in sent
    assert signature("A private thought.") not in sent


def test_a_refused_signature_gets_one_retry_without_thinking(run):
    refusal = Fail(400, "messages.1.content.0: Invalid `signature` in `thinking` block")
    task = run(Say(thinking="Hm.", calls=[("bash", {"command": "true"})]), refusal, model=CLAUDE)
    assert [request.all("thinking") for request in task.script.requests] == [[], ["Hm."], []]
    task.then(refusal, status="failed")


@each_wire
def test_a_refused_image_is_replaced_by_a_note(run, tmp_path, model):
    moves = call("read_file", path="p"), Fail(400, "Could not process image")
    task = run(*moves, repo=Repo(tmp_path, {"p": PNG}), model=model).then()
    _, refused, *later = task.script.requests
    assert b64decode(refused.all("image")[0]) == PNG
    assert [request.all("image") for request in later] == [[], []]
    assert "left out" in task.shown[0]


@each_wire
def test_arguments_that_were_cut_short_are_not_run_or_replayed(run, model):
    task = run(Say(calls=[("write_file", '{"path":"a","content":"x')], cut_off=True), model=model)
    assert task.script.requests[-1].all("call") == [("write_file", {})]
    assert "output limit" in task.shown[0]
    assert task.diff == ""


@pytest.mark.parametrize("arguments", ["[]", "{'a': 1}", "[" * 100_000, '{"a":' * 300 + "1" + "}" * 300], ids=len)
def test_arguments_that_are_no_plain_object_are_an_error_result(run, arguments):
    assert "did not run" in run(Say(calls=[("bash", arguments)])).shown[0]


def test_odd_text_and_repeated_ids_from_a_model_are_made_sendable(run):
    odd = Say("a\0\ud83d", [("bash", {"command": "echo \ud83d"})] * 2, call_id="same")
    assert run(odd, odd).shown == ["\ufffd"] * 4


@each_wire
def test_empty_replies_are_retried_a_few_times_and_never_replayed(begin, model):
    task = begin(Say(""), Say(" \n"), Say(thinking="Only thought."), model=model).finish("failed")
    assert "empty reply. (tried 3 times)" in task.session.reason
    assert task.then().script.requests[-1].all("assistant") == []


@each_wire
def test_a_reply_that_breaks_off_is_asked_for_again(run, model):
    task = run(Say("Half a reply", [("bash", {"command": "echo no"})], broken=True), bash("echo yes"), model=model)
    assert task.shown == ["yes"]


def test_a_cut_off_answer_is_continued_but_not_for_ever(begin, run):
    assert "cut off" in run(Say("It was", cut_off=True)).told
    assert "output limit" in begin(*[Say("And", cut_off=True)] * 4).finish("failed").session.reason


@each_wire
def test_a_rate_limit_is_waited_out_visibly(run, model):
    task = run(Fail(429, "Slow down", "rate_limit_error", {"Retry-After": "1"}), model=model)
    failed, notice, reply = task.events("model_failed", "notice", "agent_message")
    assert (failed.retry_after, notice.text) == (1, "Trying again in 1 s.")
    assert (reply.time - failed.time).total_seconds() >= 0.99


def test_a_wait_can_be_stopped(begin):
    task = begin(Fail(429, "Slow down", headers={"Retry-After": "500"}))
    task.await_event("notice")
    task.client.stop(task.id)
    assert len(task.finish().script.requests) == 1


def test_retries_are_bounded_and_the_session_can_be_resumed(begin):
    task = begin(*[Fail(503, "Overloaded", headers=SOON)] * 8).finish("failed")
    assert task.session.reason.endswith("HTTP 503: Overloaded (tried 8 times)")
    task.client.resume(task.id)
    task.finish()


@pytest.mark.parametrize(
    ("model", "failure"),
    [
        (CHAT, Fail(429, "You exceeded your current quota", "insufficient_quota")),
        (GPT, Fail(429, "You exceeded your current quota", "insufficient_quota")),
        (CLAUDE, Fail(400, "Your credit balance is too low to access the Anthropic API.")),
    ],
)
def test_an_empty_balance_pauses_without_a_retry(begin, model, failure):
    task = begin(failure, model=model).finish("paused")
    assert ("out of credit" in task.session.reason, len(task.script.requests)) == (True, 1)
    task.client.resume(task.id)
    task.finish()


@pytest.mark.parametrize("model", ["openai-chat:no-such", "openai:no-such", "anthropic:no-such", "google:no-such"])
def test_a_wrong_model_name_fails_at_once_in_one_sentence(begin, model):
    task = begin(model=model)
    assert task.client.wait(task.id).reason.startswith(f"The provider has no model {model}; check its name")
    assert len(task.script.refusals) == 1


@pytest.mark.parametrize(
    ("environment", "model"),
    [
        ({"OPENAI_API_KEY": KEY, "ANTHROPIC_API_KEY": KEY}, CLAUDE),
        ({"OPENAI_API_KEY": KEY, "ANTHROPIC_API_KEY": ""}, GPT),
        ({"GEMINI_API_KEY": KEY}, GEMINI),
        ({"OPENROUTER_API_KEY": KEY}, "openrouter:anthropic/claude-sonnet-5.6"),
    ],
)
def test_the_default_model_follows_from_the_key_and_has_a_price(environment, model, monkeypatch):
    assert default_model(environment) == model
    assert listing(*model.split(":"))
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    assert load(model)


@pytest.mark.parametrize(
    ("name", "key", "explanation"),
    [
        ("sonnet", KEY, "not of the form provider:name"),
        ("antropic:claude", KEY, "The model antropic:claude cannot be used"),
        (CLAUDE, "", "export ANTHROPIC_API_KEY"),
        (CLAUDE, "secret\r", "ANTHROPIC_API_KEY has a space, a line break"),
        ("script:/no/such/file", KEY, "There is no script /no/such/file"),
    ],
)
def test_a_model_that_cannot_work_is_refused_before_any_request(name, key, explanation, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", key)
    with pytest.raises(Invalid, match=explanation):
        load(name)
