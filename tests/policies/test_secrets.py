"""A key reaches only the server that it was given for, and no secret is written down."""

import pytest

from harness_gym.cli.model_flags import ConsolidatorFlags, JudgeFlags, ModelFlags, TaskJudgeFlags
from harness_gym.policies import OpenAIPolicy
from support.model_server import ModelServer

KEY = "sk-made-up-0123456789"
PROMPT = {"messages": [{"role": "user", "content": "Hello."}]}


class Listener(ModelServer):
    def __init__(self, reply=lambda request: "Hi."):
        super().__init__(reply)
        self.keys = set()

    def answer(self, path, authorization, body):
        self.keys.add(authorization)
        return super().answer(path, authorization, body)

    @property
    def got_key(self):
        assert self.keys
        return f"Bearer {KEY}" in self.keys


@pytest.fixture
def servers(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with Listener() as first, Listener() as second:
        monkeypatch.setenv("OPENAI_BASE_URL", first.url)
        yield first, second


@pytest.mark.parametrize("flags", [JudgeFlags, TaskJudgeFlags, ConsolidatorFlags])
def test_a_second_server_gets_a_key_only_if_one_is_named_for_it(servers, flags):
    first, second = servers
    for policy in (
        ModelFlags(model="scripted", base_url=first.url),
        ModelFlags(model="folder", local=True),
        None,
    ):
        flags("scripted", second.url).build(policy)(PROMPT)
    assert not second.got_key
    flags("scripted", second.url, "OPENAI_API_KEY").build(None)
    assert second.got_key


@pytest.mark.parametrize("is_named", [False, True])
def test_a_second_model_on_the_policy_s_server_shares_its_key(servers, is_named):
    _, server = servers
    JudgeFlags("scripted", f"{server.url}/" * is_named).build(
        ModelFlags(model="scripted", base_url=server.url)
    )
    assert server.keys == {f"Bearer {KEY}"}


def test_in_python_the_default_key_goes_to_the_default_server_alone(servers):
    first, second = servers
    OpenAIPolicy("scripted", first.url, "")(PROMPT)
    assert not first.got_key
    for server in servers:
        OpenAIPolicy("scripted", server.url)(PROMPT)
    assert (first.got_key, second.got_key) == (True, False)
