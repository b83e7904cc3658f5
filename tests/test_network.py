"""The proxy: what a sandbox may reach, and the secrets that it uses without seeing them."""

import gzip
from base64 import b64encode
from ipaddress import IPv6Address, ip_address

import pytest
from hypothesis import given
from hypothesis import strategies as st

from boatyard.egress.addresses import Target, host_pattern, is_public, may_connect
from boatyard.errors import Conflict, Invalid
from boatyard.guest.masking import Mask
from tests.fakes.models import Say, bash, call
from tests.fakes.sites import UNNAMED
from tests.support.server import until

CANARY = "canary-5ecret/value+0123456789"


def curl(*words):
    return bash(f"curl -sS {' '.join(words)}")


def ask(host):
    return call("request_access", host=host, reason="To read the docs")


def assert_nowhere(secret, task, *, but_in_sandbox=False):
    seen = [task.events(), task.script.requests, list(task.client.requests(task.id)), task.server.log, task.diff]
    assert secret not in repr(seen)
    stored = list(task.server.home.glob("boatyard.db*"))
    stored += [] if but_in_sandbox else [path for path in task.server.files(task.id).rglob("*") if path.is_file()]
    assert not [path for path in stored if secret.encode() in path.read_bytes()]


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "0.0.0.0", "10.1.2.3", "172.31.0.1", "192.168.1.1", "169.254.7.7", "100.64.0.1", "224.0.0.1"),
        *(
            "255.255.255.255",
            "::",
            "::1",
            "fe80::1",
            "fd00::1",
            "ff02::1",
            "::ffff:10.0.0.1",
            "64:ff9b::7f00:1",
            "2002:a00:1::",
        ),
    ],
)
def test_a_private_address_is_refused_unless_it_or_its_host_is_named(address):
    target = Target.parse("https://db.example.test")
    assert not may_connect(target, address, ["db.example.test:5432", "*.other.test", "192.0.2.0/24"])
    assert may_connect(target, address, ["*.example.test"])
    assert may_connect(target, address, [f"{address}/{128 if ':' in address else 32}"])


@given(st.ip_addresses(v=4))
def test_an_address_is_judged_alike_in_each_of_its_forms(address):
    forms = (f"::ffff:{address}", f"64:ff9b::{address}", IPv6Address(b"\x20\x02" + address.packed + bytes(10)))
    assert {is_public(ip_address(form)) for form in forms} == {is_public(address)}


@pytest.mark.parametrize(
    ("written", "url", "matches"),
    [
        ("HTTPS://Example.test/docs", "https://example.test./x", True),
        ("example.test", "https://example.test:8443", False),
        ("example.test", "https://a.example.test", False),
        ("example.test", "https://example.test@other.test", False),
        ("*.example.test", "http://a.b.example.test", True),
        ("*.example.test", "https://badexample.test", False),
        ("example.test:443", "https://example.test", True),
        ("bücher.test", "https://xn--bcher-kva.test", True),
    ],
)
def test_a_pattern_covers_only_its_own_hosts(written, url, matches):
    assert Target.parse(url).is_among([host_pattern(written)]) is matches


@given(st.lists(st.sampled_from([b"abab", b"ab", b"c", b"ababc", b"x"])), st.lists(st.integers(1, 5), min_size=1))
def test_masking_does_not_depend_on_where_chunks_end(parts, sizes):
    whole, mask, shown, at = b"".join(parts), Mask([b"ababc", b"cxab"]), b"", 0
    while at < len(whole):
        shown += mask.piece(whole[at : (at := at + sizes[at % len(sizes)])])
    assert shown + mask.rest() == mask.whole(whole)


def test_an_unknown_host_is_refused_with_the_way_to_ask(run, site):
    web, plain = site(), site(tls=False)
    task = run(curl(web.url), bash(f"curl -sf {plain.url}/a?key=1"), curl("--noproxy '*'", web.url))
    assert f'request_access(host="{web.host}")' in task.shown[0]
    assert (f"may not reach {plain.host}" in task.told, task.results[2].exit_code) == (True, 7)
    assert (web.heard, plain.heard) == ([], [])
    assert [(r.url, r.status) for r in task.client.requests(task.id)] == [(f"{web.url}/", 403), (f"{plain.url}/a", 403)]
    assert f"refused  0      GET {web.url}/" in task.server.cli("network", "log", task.id).stdout


def test_hosts_that_setup_used_may_be_read_but_not_written(run, site, configured):
    web, cdn = site(), site()
    web.pages["/moved"] = lambda _: (302, {"Location": f"{cdn.url}/"}, [])
    attempts = (f"-d x {web.url}", f"-X GET -d x {web.url}", f"-X PUT {web.url}", f"{cdn.url}/other")
    task = run(curl("-L", f"{web.url}/moved"), *map(curl, attempts), repo=configured(setup=f"curl -sf -d x {web.url}"))
    assert task.shown[0] == "hello"
    assert all("request_access" in shown for shown in task.shown[1:])
    assert ([heard.method for heard in web.heard], len(cdn.heard)) == (["POST", "GET"], 1)
    assert [request.phase for request in task.client.requests(task.id)][:3] == ["setup", "setup", "agent"]


@pytest.mark.parametrize(
    ("answer", "opens"),
    [
        ("Session", [1, 0, 0]),
        ("2", [1, 1, 0]),
        ("everywhere", [1, 1, 1]),
        ("deny", [0, 0, 0]),
        ("not the session", [0, 0, 0]),
    ],
)
def test_a_person_opens_a_host_as_widely_as_they_choose(begin, run, site, repo, answer, opens):
    upload = curl("-d x", (web := site()).url)
    task = begin(ask(web.url), upload, repo=repo).finish("waiting")
    assert web.host in task.session.reason
    others = task.then(text=answer), run(upload, repo=repo), run(upload)
    assert [other.shown[-1] == "hello" for other in others] == opens


def test_waiting_holds_nothing_and_survives_a_crash(begin, install, site):
    server, web = install(BOATYARD_HIBERNATE_AFTER="0.2", BOATYARD_MAX_RUNNING="1").start(), site()
    both = Say(calls=[*ask(web.host).calls, *curl(web.url).calls])
    task = begin(bash("true"), both, on=server).finish("waiting")
    begin(on=server).finish()
    until(lambda: task.session.sandbox_status == "hibernated")
    server.kill()
    server.start()
    with pytest.raises(Conflict, match="waiting for an answer"):
        server.client.resume(task.id)
    assert task.then(text="yes").shown[-1] == "hello"
    assert server.cli("network", "revoke", web.host, "--session", task.id).returncode == 0
    assert "may not reach" in task.then(curl(web.url)).shown[-1]


def test_a_waiting_session_can_be_stopped(begin, server, models):
    done = server.cli("run", (script := models.script(ask("example.test"))).prompt, "--no-repo")
    assert (done.returncode, "1. session" in done.stdout, "boatyard send" in done.stderr) == (3, True, True)
    assert server.cli("stop", "last").stdout.endswith("is idle.\n")
    server.cli("send", "last", "session")
    assert "did not run" in script.requests[-1].all("result")[0]


def test_open_reaches_anything_public_and_off_reaches_nothing(run, install, site):
    web, private = site(), site(UNNAMED, tls=False)
    by_number = f"http://{int(ip_address(UNNAMED))}:{private.server_port}/"
    through_the_name = bash(f"python3 -c \"import urllib.request as u; u.urlopen('{by_number}')\"")
    task = run(curl("-d x", web.url), curl(private.url), through_the_name, on=install(BOATYARD_NETWORK="open").start())
    assert (task.shown[0], private.heard) == ("hello", [])
    assert all("is at a private address" in shown for shown in task.shown[1:])

    closed = install(BOATYARD_NETWORK="OFF").start()
    closed.client.grant(web.host)
    assert all("switched off" in shown for shown in run(curl(web.url), ask(web.host), on=closed).shown)


def test_large_bodies_kept_connections_and_upgrades_pass(run, server, site):
    web, plain = site(), site(tls=False)
    web.pages["/echo"] = lambda heard: (200, {}, [heard.body])
    for host in (web.host, plain.host):
        server.client.grant(host)
    upgrade = f"printf 'GET {plain.url}/ HTTP/1.1\\r\\nHost: x\\r\\nConnection: upgrade\\r\\nUpgrade: echo\\r\\n\\r\\nping\\n'"
    task = run(
        bash(
            f"head -c 9M /dev/urandom >/tmp/f; curl -sS --data-binary @/tmp/f {web.url}/echo | cmp - /tmp/f && echo same"
        ),
        curl("-H 'Host: other.test'", web.url, web.url, "--next -I -sS", web.url),
        bash(f"exec 3<>/dev/tcp/127.0.0.1/3128; {upgrade} >&3; head -5 <&3; echo nonsense >/dev/tcp/127.0.0.1/3128"),
    )
    assert (task.shown[0], task.shown[1][:24], task.shown[2][-4:]) == ("same", "hello\nhello\nHTTP/1.1 200", "ping")
    assert {heard.headers["host"] for heard in web.heard} == {web.host}


def test_the_hosts_own_proxy_and_authorities_are_used(run, install, site):
    web, company = site(), site(tls=False)
    through = install(BOATYARD_NETWORK="open", https_proxy=f"http://me:pass@{company.host}").start()
    assert run(curl(web.url), on=through).shown == ["hello"]
    assert [(heard.path, heard.headers["proxy-authorization"]) for heard in company.heard] == [
        (web.host, "Basic bWU6cGFzcw==")
    ]
    distrusting = install(BOATYARD_NETWORK="open", SSL_CERT_FILE="").start()
    assert "certificate verify failed" in run(curl(web.url), on=distrusting).shown[0]


def test_packages_come_from_the_hosts_mirror_with_its_login_and_no_prompt(run, install, site, configured):
    mirror = site(UNNAMED)
    mirror.login = "Basic " + b64encode(b"ci:mirror-canary").decode()
    for name in ("first", "second"):
        mirror.offer_wheel(name)
    (npm := site(UNNAMED, tls=False)).offer_npm_package("third")
    npm.login = "Bearer mirror-canary"
    server = install(PIP_INDEX_URL=f"https://ci:mirror-canary@{mirror.host}/simple")
    (server.folder / ".npmrc").write_bytes(
        f"\ufeffregistry = {npm.url}/npm/\r\n//{npm.host}/:_authToken=mirror-canary\r\n".encode()
    )
    task = run(
        bash("uv venv -q && uv pip install -q first && python -m first"),
        bash("pip install -q second && cd /tmp && PATH=${PATH#*:} python3 -m second"),
        bash("cd /tmp; npm install --silent third && node node_modules/third; env"),
        curl("-T /etc/hosts", mirror.url),
        repo=configured({"a.py": "", "a.js": ""}),
        on=server.start(),
    )
    assert [result.stdout.split("\n")[0] for result in task.results[:3]] == [
        "first works",
        "second works",
        "third works",
    ], task.shown
    assert "but not send to it" in task.shown[3]
    assert_nowhere("mirror-canary", task)


def test_a_bound_secret_reaches_only_its_host_and_never_comes_back(run, server, site, repo):
    web, other = site(), site()
    web.pages["/echo"] = lambda heard: (200, {"X-Seen": CANARY}, [bytes([byte]) for byte in repr(heard).encode()])
    server.client.grant(other.host)
    done = server.cli("secret", "set", "API_KEY", "--host", web.url, "--repo", repo, stdin=f"\ufeff{CANARY}\r\n")
    assert done.returncode == 0
    task = run(
        curl(
            '-i --compressed -H "Authorization: Bearer $API_KEY" -H "X-Note: $API_KEY"',
            f'"{web.url}/echo?api_key=$API_KEY" | tee f',
        ),
        curl('-u "me:$API_KEY"', f"{web.url}/echo"),
        curl('-H "Authorization: Bearer $API_KEY"', other.url),
        bash("env; cat /proc/*/environ; git remote -v; git config -l"),
        repo=repo,
    )
    bearer, basic = web.heard
    assert (bearer.headers["authorization"], bearer.path) == (
        f"Bearer {CANARY}",
        "/echo?api_key=canary-5ecret%2Fvalue%2B0123456789",
    )
    encoded = b64encode(f"me:{CANARY}".encode()).decode()
    assert basic.headers["authorization"] == f"Basic {encoded}"
    assert all("placeholder" in text for text in (bearer.headers["x-note"], other.heard[0].headers["authorization"]))
    assert [request.secrets for request in task.client.requests(task.id)] == [["API_KEY"], ["API_KEY"], []]
    for form in ("5ecret", encoded):
        assert_nowhere(form, task)
    assert "API_KEY" in server.cli("secret", "list").stdout

    server.client.remove_secret("API_KEY", repo=str(repo))
    assert task.say(f'echo "[$API_KEY]"; curl -s {web.url}').startswith("[]\nThis sandbox may not reach")


def test_an_answer_that_could_hide_a_secret_from_masking_is_withheld(run, server, site, repo):
    (web := site()).pages["/"] = lambda _: (200, {"Content-Encoding": "gzip"}, [gzip.compress(CANARY.encode())])
    server.client.set_secret("API_KEY", CANARY, host=web.host, repo=str(repo))
    assert "compressed" in run(curl("--compressed", web.url), repo=repo).shown[0]


def test_an_exposed_secret_is_masked_everywhere_and_never_published(run, server, repo):
    server.client.set_secret("DATABASE_PASSWORD", CANARY, exposed=True, repo=str(repo))
    task = run(
        bash(
            'v=$DATABASE_PASSWORD; echo ${#v}; printf %s "${v:0:12}"; sleep .2; echo "${v:12}"; echo "$v" | tee f >&2; touch g'
        ),
        call("read_file", path="f"),
        call("grep", pattern="canary"),
        bash('curl -s "https://example.test/$DATABASE_PASSWORD"'),
        repo=repo,
    )
    assert task.results[0].stdout == f"{len(CANARY)}\n{'*' * len(CANARY)}\n"
    assert_nowhere("5ecret", task, but_in_sandbox=True)
    assert b"5ecret" not in task.client.diff(task.id, held_back=True)
    assert set(repo.files(task.session.branch)) == {"README.md", "g"}


def test_setup_gets_the_repositorys_secrets_and_never_a_users(run, install, configured):
    server, repo = install().start(), configured(setup='echo "${#MINE} ${#OURS}" >~/seen')
    server.client.set_secret("MINE", "0123456789", exposed=True)
    server.client.set_secret("OURS", "abcdefghijk", exposed=True, repo=str(repo))
    task = run(bash('cat ~/seen; echo "${#MINE} ${#OURS}"'), repo=repo, on=server)
    assert task.shown == ["0 11\n10 11"]

    server.kill()
    server.environment["BOATYARD_SECRET_KEY"] = "another-key-altogether"
    server.start()
    assert "stored under another BOATYARD_SECRET_KEY" in task.then(bash("true"), status="failed").session.reason


@pytest.mark.parametrize(
    ("name", "value", "options", "words"),
    [
        ("A B", CANARY, {"exposed": True}, "only letters, digits and underscores"),
        ("A", CANARY, {}, "either the host"),
        ("A", "5ecret", {"exposed": True}, "cannot be masked"),
        ("A", f"{CANARY}\r\nX: y", {"host": "example.test"}, "no line break"),
        ("A", CANARY, {"host": "*"}, "a host is written as"),
    ],
)
def test_a_wrong_secret_is_refused_without_being_quoted(server, name, value, options, words):
    with pytest.raises(Invalid, match=words) as refusal:
        server.client.set_secret(name, value, **options)
    assert "5ecret" not in str(refusal.value)


def test_git_fetches_with_no_token_and_cannot_push(run, repo):
    task = run(bash("true"), repo=repo)
    repo.git("checkout", "-b", "feature")
    repo.commit({"news": "from upstream"})
    repo.git("tag", "v1")
    assert task.say("git fetch -q && git show origin/feature:news && echo && git tag") == "from upstream\nv1"
    assert "A sandbox cannot push" in task.say("git commit -q --allow-empty -m Planted; git push origin HEAD:main")
    assert repo.git("log", "-1", "--format=%s", "main") == "Start"


def test_a_registrys_login_goes_only_with_downloads_under_its_path(run, install, site, configured):
    server, npm = install(), site(tls=False)
    (server.folder / ".npmrc").write_text(
        f"@corp:registry={npm.url}/npm/\n//{npm.host}/npm/:_authToken=mirror-canary\n"
    )
    paths = ("npm/a -X PUT -d x", "api", "npm/../api --path-as-is", "npm/a")
    run(bash("true"), repo=configured(setup=[f"curl -s {npm.url}/{path}" for path in paths]), on=server.start())
    assert [heard.headers.get("authorization") for heard in npm.heard] == [None, None, None, "Bearer mirror-canary"]


def test_a_secret_stays_hidden_line_by_line_and_after_it_is_replaced(run, server, repo):
    server.client.set_secret("KEY", f"first line of it\n{CANARY}", exposed=True, repo=str(repo))
    task = run(bash("printenv KEY >key; echo $KEY; touch f"), call("read_file", path="key", offset=2), repo=repo)
    server.client.set_secret("KEY", "another-value", exposed=True, repo=str(repo))
    task.then(bash("cat key; touch g"))
    assert_nowhere("5ecret", task, but_in_sandbox=True)
    assert (b"5ecret" in task.client.diff(task.id, held_back=True), "key" in repo.files(task.session.branch)) == (
        False,
        False,
    )
