"""The HTTP interface, without the client in between."""

import json
from itertools import islice

import httpx2
import pytest

from tests.fakes.models import Say, bash
from tests.support.server import TOKEN

SESSIONS = "/api/v1/sessions"


@pytest.fixture
def http(server):
    with httpx2.Client(base_url=server.url, headers={"Authorization": f"Bearer {TOKEN}"}, trust_env=False) as client:
        yield client


def is_problem(response, status, words=""):
    assert (response.status_code, response.headers["content-type"]) == (status, "application/problem+json")
    assert (response.json()["status"], words in response.json()["detail"]) == (status, True), response.text
    return True


def streamed(http, session_id, count, **headers):
    with http.stream("GET", f"{SESSIONS}/{session_id}/stream", headers=headers) as response:
        return list(islice((event for event in httpx2.EventSource(response) if event.data), count))


@pytest.mark.parametrize("authorization", ["", "Bearer", "Bearer wrong", f"Basic {TOKEN}", "Bearer é".encode()])
def test_every_route_but_the_public_ones_needs_the_token(http, run, authorization):
    task, paths = run(), http.get("/openapi.json").json()["paths"]
    routes = [(method, path) for path, methods in paths.items() for method in methods if path != "/healthz"]
    assert len(routes) > 10
    for method, path in [*routes, ("get", "/no/such/route")]:
        response = http.request(method, path.format(id=task.id, name="x"), headers={"Authorization": authorization})
        assert is_problem(response, 401)
    assert http.get("/healthz", headers={"Authorization": authorization}).status_code == 200


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.example"},
        {"Host": "localhost.example:80"},
        {"Origin": "https://elsewhere.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Origin": "https://elsewhere.example", "Connection": "Upgrade", "Upgrade": "websocket"},
    ],
)
def test_a_foreign_host_or_origin_is_refused_even_with_the_token(http, headers):
    assert is_problem(http.get(SESSIONS, headers=headers), 403)


def test_the_servers_own_names_are_accepted(http, server, install):
    assert http.get(SESSIONS, headers={"Origin": server.url}).status_code == 200
    assert http.get(SESSIONS, headers={"Host": f"LocalHost:{server.port}"}).status_code == 200
    named = install(BOATYARD_ALLOWED_HOSTS="one.example, two.example").start()
    assert http.get(
        f"{named.url}{SESSIONS}", headers={"Host": "two.example", "Origin": "https://two.example"}
    ).is_success


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("{}", "prompt: Field required"),
        ('{"prompt": " "}', "prompt: must not be blank"),
        ('{"prompt": "x", "repository": "y"}', "repository: Extra inputs"),
        ('{"prompt": "x", "repo": "/a\\u0000"}', "repo:"),
        ('{"prompt": "x", "repo": "/a\\ud800"}', "repo:"),
        ('{"prompt": "x", "agent": "../coder"}', "There is no agent ../coder to start"),
        ('{"prompt": "x", "uncommitted": "?"}', "base64"),
        ('{"prompt": ', "the JSON body"),
        (json.dumps({"prompt": "x" * 1_000_001}), "at most 1000000"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_body_is_a_problem_that_names_the_cause(http, body, words):
    assert is_problem(http.post(SESSIONS, content=body, headers={"Content-Type": "application/json"}), 422, words)


def test_other_mistakes_are_problems_too(http):
    assert is_problem(http.get(f"{SESSIONS}/absent"), 404, "There is no session absent")
    assert is_problem(http.get(f"{SESSIONS}/absent/stream"), 404)
    assert is_problem(http.put(SESSIONS), 405)
    assert is_problem(http.get(SESSIONS, params={"before": "x"}), 422, "before")
    assert is_problem(http.get(f"{SESSIONS}/x/events", params={"after": 2**70}), 422, "after")
    assert is_problem(http.post(SESSIONS, content=b" " * (33 << 20)), 413, "32 MB")
    assert is_problem(http.post(SESSIONS, content=iter([b" " * (1 << 20)] * 33)), 413, "32 MB")


def test_a_session_has_the_documented_shape(http, models, repo):
    created = http.post(SESSIONS, json={"prompt": models.script(bash("echo a >f")).prompt + "\0", "repo": str(repo)})
    assert (created.status_code, created.json()["status"]) == (201, "queued")
    assert {"id", "sandbox_status", "branch", "pull_request_url", "usage", "owner"} <= set(created.json())


def test_listings_are_paged_without_gaps_or_repeats(http, run):
    ours = [run().id for _ in range(5)]
    found, query = [], {"limit": 2}
    for _ in range(3):
        page = http.get(SESSIONS, params=query).json()
        found += [session["id"] for session in page["sessions"]]
        query["before"] = page["next"]
    assert found[:5] == ours[::-1]
    events = http.get(f"{SESSIONS}/{ours[0]}/events", params={"after": 2, "limit": 3}).json()["events"]
    assert [event["seq"] for event in events] == [3, 4, 5]


def test_a_stream_resumes_exactly_where_it_was_dropped(http, run):
    task = run(*(bash(f"echo {n}") for n in range(16)))
    assert [int(event.id) for event in streamed(http, task.id, 50)] == list(range(1, 51))
    last = task.then(bash("true"), Say("Done.")).session.last_seq
    resumed = streamed(http, task.id, last - 50, **{"Last-Event-ID": "50"})
    assert [json.loads(event.data) for event in resumed] == http.get(f"{SESSIONS}/{task.id}/events?after=50").json()[
        "events"
    ]


def test_the_reference_covers_the_api_and_runs_no_script(http):
    page = http.get("/docs", headers={"Authorization": ""})
    assert all(path in page.text for path in http.get("/openapi.json").json()["paths"])
    assert "<script" not in page.text
