import compileall
import os

import gymnasium as gym
import pytest
from hypothesis import HealthCheck, settings

import harness_gym  # noqa: F401
from harness_gym.rollouts import own_files
from support.containers import configure_podman
from support.tasks import PROJECT, require_backend

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")
configure_podman()


def pytest_configure(config):
    # Many tests cause this on purpose: the tally's argument has no description.
    config.addinivalue_line("filterwarnings", "ignore:.*amount of add_to_tally:UserWarning")
    # Under PYTHONDONTWRITEBYTECODE, each process that a test starts would compile all anew.
    if not hasattr(config, "workerinput"):
        for package in ("envs", "harness_gym", "harness_space", "orthogonal_designs"):
            compileall.compile_dir(PROJECT / package, quiet=2)


@pytest.fixture(autouse=True, scope="session")
def _empty_data_home(tmp_path_factory):
    """What the person running the tests has downloaded must not change their result."""
    os.environ["HARNESS_GYM_DATA"] = str(tmp_path_factory.mktemp("data"))


@pytest.fixture(
    params=["bubblewrap", "landlock", pytest.param("container", marks=pytest.mark.heavy)]
)
def backend(request):
    require_backend(request.param)
    return request.param


@pytest.fixture
def make():
    """`gym.make`, on the starter tasks unless told otherwise, with each env closed afterwards."""
    made = []

    def make_env(env_id="HarnessScaled-ClawGym-v0", **arguments):
        if "ClawGym" in env_id:
            arguments.setdefault("tasks", "starter")
        made.append(gym.make(env_id, **arguments))
        return made[-1]

    yield make_env
    for env in made:
        env.close()


@pytest.fixture(autouse=True, scope="session")
def _scripts_are_a_library():
    """A scripted policy stands for a model, so one may stop a run and another resume it."""
    folders = (*own_files.library_folders(), f"{PROJECT.resolve() / 'tests'}{os.sep}")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(own_files, "library_folders", lambda: folders)
        yield


@pytest.fixture(autouse=True)
def _retry_at_once(monkeypatch):
    monkeypatch.setattr("harness_gym.envs.core.failures.RETRY_SECONDS", (0, 0, 0))
