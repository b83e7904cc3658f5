import pytest
from hypothesis import settings

from tests.fakes.models import FakeModels
from tests.support.repos import Repo
from tests.support.server import Installation
from tests.support.tasks import Task

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--heavy", action="store_true", help="also run the suites that need large downloads or programs")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--heavy"):
        items[:] = [item for item in items if not item.get_closest_marker("heavy")]


@pytest.fixture(scope="session")
def models():
    with FakeModels() as fake:
        yield fake
        fake.shutdown()


@pytest.fixture(scope="session")
def server(models, tmp_path_factory):
    """One server with default settings, for all tests that leave it standing."""
    installation = Installation(tmp_path_factory.mktemp("server"), models.environment | {"CANARY": "host-canary"})
    yield installation.start()
    installation.close()


@pytest.fixture
def install(models, tmp_path_factory):
    """Makes a data folder of the test's own."""
    made = []

    def install(folder=None, options=None, **environment):
        folder = folder or tmp_path_factory.mktemp("own")
        made.append(Installation(folder, models.environment | environment, **(options or {})))
        return made[-1]

    yield install
    for installation in made:
        installation.close()


@pytest.fixture
def repo(tmp_path):
    return Repo(tmp_path / "repo", {"README.md": "Hello\n"})


@pytest.fixture
def begin(request, models):
    """Starts a session whose model makes these moves."""

    def begin(*moves, on=None, repo=None, **options):
        return Task(on or request.getfixturevalue("server"), models.script(*moves), repo, **options)

    return begin


@pytest.fixture
def run(begin):
    """Runs such a session until it is idle."""
    return lambda *moves, **options: begin(*moves, **options).finish()
