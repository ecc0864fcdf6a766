"""What Docker is asked for, where its defaults differ from Podman's. No engine is run."""

import pytest

from harness_gym.envs import Limits
from harness_gym.envs.sandbox.container import container
from harness_gym.envs.sandbox.container.engine import Engine, Image


class Asked(Exception):
    pass


def test_docker_adds_no_init_and_the_hostname_resolves_without_a_network(monkeypatch):
    def refuse(command):
        raise Asked(*command)

    monkeypatch.setattr(container, "Session", refuse)
    with pytest.raises(Asked) as asked:
        container.Container(Engine("docker", False), Image("id", "", "/", (), {}), Limits(), (), "")
    assert {"--init=false", "--hostname=sandbox", "--add-host=sandbox:127.0.1.1"} <= set(
        asked.value.args
    )
