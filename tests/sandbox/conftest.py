import pytest

from harness_gym.envs import Limits, Runtime
from harness_gym.envs.sandbox import Sandboxes


@pytest.fixture
def open_box(backend):
    """Opens a sandbox on the backend under test, with any limits changed."""
    opened = []

    def open_sandbox(private=(), shared=(), python=None, **limits):
        sandboxes = Sandboxes(Runtime(backend, python, Limits(**limits)), private, shared)
        opened.extend([sandboxes, sandboxes.open()])
        return opened[-1]

    yield open_sandbox
    for each in reversed(opened):
        each.close()


@pytest.fixture
def box(open_box):
    return open_box()
