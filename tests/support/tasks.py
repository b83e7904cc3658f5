"""A session under test, seen through the API and by the model."""

from copy import copy

from tests.fakes.models import bash
from tests.support.server import until


class Task:
    def __init__(self, server, script, repo=None, **options):
        self.server, self.script = server, script
        self.id = server.client.create(script.prompt, repo=repo and str(repo), **options).id

    @property
    def client(self):
        return self.server.client

    @property
    def session(self):
        return self.client.get(self.id)

    def finish(self, status="idle"):
        session = self.client.wait(self.id)
        assert (session.status, self.script.refusals) == (status, []), session.reason
        return self

    def then(self, *moves, text="Go on", status="idle", **options):
        """A follow-up message, answered with these moves."""
        self.script.moves += moves
        self.client.send(self.id, text, **options)
        return self.finish(status)

    def say(self, command, **more):
        """What the model is shown for one more command, in a turn of its own."""
        return self.then(bash(command, **more)).shown[-1]

    def fork(self, at):
        fork = copy(self)
        fork.id = self.client.fork(self.id, at).id
        return fork

    def events(self, *types):
        return list(self.client.events(self.id, types=types))

    def await_event(self, type, count=1):
        return until(lambda: self.events(type)[count - 1 :])[0]

    def await_output(self, text):
        """Returns once a running command has printed `text`, which it has to go on printing."""
        next(item for item in self.client.follow(self.id, live=True) if item.type == "output" and text in item.text)

    @property
    def results(self):
        return [event.result for event in self.events("observation")]

    @property
    def shown(self):
        """The tool results as the model last saw them."""
        return self.script.requests[-1].all("result")

    @property
    def told(self):
        return "\n".join(self.script.requests[-1].all("user"))

    @property
    def diff(self):
        return self.client.diff(self.id).decode()
