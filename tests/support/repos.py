"""Real git repositories for tests."""

import os
import subprocess

ENVIRONMENT = {
    "PATH": os.environ["PATH"],
    "GIT_CONFIG_GLOBAL": os.devnull,
    **{f"GIT_{who}_NAME": "Test" for who in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{who}_EMAIL": "test@example.test" for who in ("AUTHOR", "COMMITTER")},
}


class Repo:
    def __init__(self, path, files=None, *options):
        self.path = path
        path.mkdir(parents=True, exist_ok=True)
        if not (path / ".git").exists():
            self.git("init", "-b", "main", *options)
        if files:
            self.commit(files)

    def __str__(self):
        return str(self.path)

    def raw(self, *args):
        done = subprocess.run(
            ["git", "-c", "safe.directory=*", *args], cwd=self.path, env=ENVIRONMENT, capture_output=True
        )
        assert not done.returncode, done.stderr
        return done.stdout

    def git(self, *args):
        return self.raw(*args).decode().strip()

    def write(self, files):
        for name, content in files.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_bytes(content.encode() if isinstance(content, str) else content)

    def commit(self, files, message="Start"):
        self.write(files)
        self.git("add", "-A")
        self.git("commit", "-m", message)

    def files(self, revision):
        names = self.raw("ls-tree", "-r", "-z", "--name-only", revision).decode().split("\0")[:-1]
        return {name: self.raw("show", f"{revision}:{name}") for name in names}

    def branches(self):
        return self.git("branch", "--format=%(refname:short)").split()
