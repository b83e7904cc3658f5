"""Setup runs once, and each session starts from its result."""

import hashlib
import json
import os
import signal

import pytest

from tests.fakes.models import bash
from tests.fakes.sites import tarball
from tests.support.repos import Repo
from tests.support.server import processes_with, until

STAMP = "date +%s%N >~/stamp"


def warnings(task):
    return "\n".join(task.events("environment")[-1].warnings)


@pytest.mark.parametrize("overlay", [True, False])
def test_setup_runs_once_and_sessions_get_their_own_view_at_the_latest_commit(begin, run, configured, overlay):
    setup = f"{STAMP}; mkdir deps; echo lib >deps/lib; echo built >unignored; echo changed >>README.md"
    repo = configured({".gitignore": "deps/\n", "old": "1"}, setup=setup, overlay=overlay, env={"MODE": "test"})
    first, second = [begin(bash("cat ~/stamp deps/lib; echo $MODE; rm -r deps ~/stamp"), repo=repo) for _ in range(2)]
    assert first.finish().shown == second.finish().shown
    assert (first.shown[0].split()[1:], first.diff, "put back: README.md" in warnings(first)) == (
        ["lib", "test"],
        "",
        True,
    )

    (repo.path / "old").unlink()
    repo.commit({"new": "2\n"}, "Move on")
    later = run(bash("cat ~/stamp deps/lib new; ls; git status -sb; git log -1 --format=%s; echo 3 >>new"), repo=repo)
    listing = ["README.md", "deps", "new", "unignored", f"## {later.session.branch}", "Move on"]
    assert later.shown[0].split("\n") == [first.shown[0].split()[0], "lib", "2", *listing]
    assert repo.git("diff", "--name-only", "main", later.session.branch) == "new"


def test_it_is_rebuilt_when_what_went_into_it_changes_or_on_request(run, server, configured):
    repo = configured({"prepare.sh": STAMP, "web/package-lock.json": "1"}, setup="sh ./prepare.sh")
    changes = (
        lambda: None,
        lambda: repo.commit({"web/package-lock.json": "2"}),
        lambda: repo.commit({"requirements/base.txt": "new"}),
        lambda: repo.commit({"prepare.sh": f"{STAMP} # again"}),
        lambda: server.cli("env", "rebuild", "--repo", repo),
        lambda: server.cli("env", "set", "-", cwd=repo.path, stdin=f'\ufeffSetup = ["{STAMP}"]\r\n'),
    )
    stamps = {(change(), run(bash("cat ~/stamp"), repo=repo).shown[0])[1] for change in changes}
    assert len(stamps) == len(changes)
    assert f"setup       {STAMP}\nbuilt       just now" in server.cli("env", "show", cwd=repo.path).stdout


def test_a_slow_setup_shows_progress_and_a_failed_one_its_log(server, models, configured, site):
    web = site()
    repo = configured(setup=f"echo working; sleep .3; curl -s {web.url}; ls absent; echo unreached")
    script = models.script(bash("echo ran"))
    done = server.cli("run", script.prompt, "--repo", repo)
    assert (done.returncode, "    working\n" in done.stdout, len(web.heard)) == (1, True, 1)
    assert all(words in done.stderr for words in ("exit code 2:\nworking\nhello\nls: cannot access", "env test"))
    server.client.set_repo_settings(str(repo), 'setup = "true"')
    assert server.cli("resume", cwd=repo.path).returncode == 0
    assert script.requests[-1].all("result") == ["ran"]


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ("setup =", "not valid TOML"),
        ('steup = "x"', "did you mean setup"),
        ('submodules = ["/etc"]', "for an administrator"),
        ('image = "--privileged"', "image: String should match"),
    ],
)
def test_a_mistake_in_the_settings_is_named_before_a_model_is_paid(begin, tmp_path, config, words):
    task = begin(repo=Repo(tmp_path, {".boatyard/config.toml": config})).finish("failed")
    assert (words in task.session.reason, task.script.requests) == (True, [])


def test_a_configuration_can_be_tried_before_it_is_committed(server, repo):
    def attempt(toml):
        repo.write({".boatyard/config.toml": toml})
        return server.cli("env", "test", cwd=repo.path)

    good = attempt('setup = "echo ok >~/f"\nservices = "cp ~/f /tmp/served; sleep 6050"\nchecks = ["cat /tmp/served"]')
    assert (good.returncode, good.stdout.endswith("$ cat /tmp/served\nok\nThe configuration works.\n")) == (0, True)
    assert not processes_with("sleep 6050")
    assert "`false` failed with exit code 1" in attempt('checks = "false"').stderr
    assert "still running after 0.2 seconds" in attempt('setup = "sleep 9"\nsetup_timeout = 0.2').stderr


def test_setup_is_inferred_from_lock_files_and_its_failure_is_a_warning(run, install, site, tmp_path):
    (mirror := site()).offer_wheel("pip")
    mirror.offer_wheel("needed")
    repo = Repo(tmp_path, {"requirements.txt": "needed\n", "package-lock.json": "broken"})
    server = install(PIP_INDEX_URL=f"{mirror.url}/simple").start()
    for name in ("setuptools", "wheel", "packaging"):
        mirror.offer_wheel(name)
    task = run(bash("python -m needed"), repo=repo, on=server)
    assert (task.shown, task.diff) == (["needed works"], "")
    assert "(`npm ci`) failed" in warnings(task)
    assert "(`npm ci`) failed" in task.told


def test_toolchains_come_from_the_home_folder_or_are_downloaded_or_are_named_as_missing(run, install, site, tmp_path):
    archive, name = tarball({"n/bin/node": "#!/bin/sh\necho v98.1.0"}), "node-v98.1.0-linux-{}.tar.gz"
    names = [name.format(machine) for machine in ("x64", "arm64")]
    (web := site()).pages |= {
        "/index.json": json.dumps([{"version": f"v{n}.1.0", "lts": False} for n in (99, 98)]).encode(),
        "/v98.1.0/SHASUMS256.txt": "".join(f"{hashlib.sha256(archive).hexdigest()}  {n}\n" for n in names).encode(),
        **{f"/v98.1.0/{n}": archive for n in names},
    }
    server = install(NVM_NODEJS_ORG_MIRROR=web.url)
    for version in ("3.98.2", "3.98.10", "3.99.0"):
        (program := server.folder / f".pyenv/versions/{version}/bin/python3").parent.mkdir(parents=True)
        program.write_text(f"#!/bin/sh\necho {version}")
        program.chmod(0o755)
    repo = Repo(tmp_path, {".python-version": "\ufeff3.98\r\n", ".nvmrc": "v98\n", ".tool-versions": "golang 0.1\n"})
    task = run(bash(f"python3; node; ls {server.folder}/.pyenv/versions"), repo=repo, on=server.start())
    assert task.shown == ["3.98.10\nv98.1.0\n3.98.10"]
    assert warnings(task).startswith("The repository asks for go 0.1, which is not installed")


def test_a_service_is_started_again_when_it_crashes(run, configured):
    repo = configured(services=["echo up >>/tmp/starts; [ -e /tmp/once ] && exec sleep 6051; touch /tmp/once; exit 1"])
    task = run(bash("until [ $(wc -l </tmp/starts) = 2 ]; do sleep .05; done 2>&-; echo twice", timeout=20), repo=repo)
    assert (task.shown, "These services run as jobs" in task.told) == (["twice"], True)


def test_submodules_are_fetched_if_vouched_for_and_otherwise_named(run, server, repo, tmp_path):
    library = Repo(tmp_path / "library", {"lib": "pinned\n"})
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", "../library", "vendor/library")
    repo.commit({".gitattributes": "*.psd filter=lfs diff=lfs -text\n"})
    library.commit({"lib": "newer\n"})
    look = bash("cat vendor/library/lib; git status --short")
    checked_out = run(look, bash("echo edit >>vendor/library/lib"), repo=repo)
    assert (checked_out.shown[0], "only pointers: *.psd" in warnings(checked_out)) == ("pinned", True)
    assert checked_out.events("committed")[-1].held_back[0].reason == "changes inside a submodule"

    repo.git("clone", "--bare", ".", bare := tmp_path / "bare.git")
    forbidden = run(look, bash("echo mine >vendor/library/f"), repo=bare)
    assert ("No such file" in forbidden.shown[0], "submodule vendor/library could not be" in warnings(forbidden)) == (
        True,
        True,
    )
    assert forbidden.events("committed")[-1].held_back[0].path == "vendor/library"
    server.client.set_repo_settings(str(bare), f'submodules = ["{library}"]')
    assert run(look, repo=bare).shown == ["pinned"]


def test_a_crash_during_setup_leaks_nothing_and_the_turn_goes_on(begin, install, configured, site):
    server, web, marker = install().start(), site(), f"sleep 6052.{os.getpid()}"
    task = begin(bash("echo ran"), repo=configured(setup=f"curl -sf {web.url}/second-time || {marker}"), on=server)
    until(lambda: processes_with(marker))
    server.kill()
    web.pages["/second-time"] = b""
    server.start()
    assert task.finish().shown == ["ran"]
    until(lambda: [path.name for path in server.home.glob("sandboxes/*")] == [task.id])
    assert not processes_with(marker)
    server.kill(signal.SIGTERM)
    assert not processes_with(str(server.home))
    with open("/proc/mounts") as mounts:
        assert str(server.home) not in mounts.read()


def test_work_in_a_folder_that_setup_made_is_published(run, configured):
    repo = configured(setup="mkdir -p migrations; touch migrations/__init__.py")
    task = run(bash("touch migrations/0001.py"), repo=repo)
    assert [name for name in repo.files(task.session.branch) if "migrations" in name] == ["migrations/0001.py"]
    assert warnings(task).endswith("`git add -f`: migrations")


def test_setup_fails_with_any_of_its_commands(begin, configured):
    task = begin(bash("true"), repo=configured(setup=["cd /tmp", "false && echo installed", "echo next"])).finish(
        "failed"
    )
    assert "exit code 1" in task.session.reason
