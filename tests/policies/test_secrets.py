"""A key reaches only the server that it was given for, and no secret is written down."""

import json

import pytest

from harness_gym.cli.model_flags import ConsolidatorFlags, JudgeFlags, ModelFlags, TaskJudgeFlags
from harness_gym.policies import OpenAIPolicy
from harness_gym.rollouts import Job, collect
from harness_gym.rollouts.settings import described, differences
from harness_space import UsageError
from support.model_server import ModelServer, Raw, failure
from support.playing import BASE
from support.tally import tally_env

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


def test_a_redirect_to_another_server_does_not_carry_the_key(servers):
    first, second = servers
    first.reply = lambda request: Raw(307, b"", {"Location": f"{second.url}/chat/completions"})
    assert OpenAIPolicy("scripted")(PROMPT).action["content"] == "Hi."
    assert (first.got_key, second.got_key) == (True, False)


HARMLESS = {"top_k": 20, "chat_template_kwargs": {"enable_thinking": False}}
EXTRA = {
    **dict.fromkeys(("accessToken", "clientSecret", "auth", "tenant"), KEY),
    "credentials": {"user": "ann", "pin": 73905518, "api_key": KEY},
    "provider": {"routes": [{"url": f"https://example.org/?k={KEY}"}]},
    **HARMLESS,
}


def played(server, out, extra, jobs=1, url=None):
    policy = OpenAIPolicy("scripted", url or server.url, extra_body=extra, retries=0)
    jobs = [Job("t0", BASE, seed) for seed in range(jobs)]
    return list(collect(tally_env, policy, jobs, out=out, concurrency=1))


def test_only_harmless_values_are_written_even_if_the_server_repeats_them(tmp_path):
    out, replies = tmp_path / "out.jsonl", ["Done."]

    def echo(request):
        return replies.pop() if replies else failure(503, f"{request}, hunter22, sig=0p3n")

    with ModelServer(echo) as server:
        server.answer = lambda path, *rest, answer=server.answer: answer(path.split("?")[0], *rest)
        url = server.url.replace("//", "//ann:hunter22@") + "?sig=0p3n"
        first, second = played(server, out, EXTRA, 2, url)
    assert first.settings["policy"].items() >= HARMLESS.items() and "503" in second.error
    assert not [s for s in (KEY, "73905518", "hunter22", "0p3n") if s in out.read_text()]


@pytest.mark.parametrize("is_from_0_3", [False, True])
def test_a_run_resumes_with_the_same_hidden_values_and_with_no_others(tmp_path, is_from_0_3):
    out = tmp_path / "out.jsonl"
    with ModelServer(lambda request: "Done.") as server:
        played(server, out, EXTRA)
        if is_from_0_3:
            record, plain = json.loads(out.read_text()), {"user": "ann", "pin": 73905518}
            record["settings"]["policy"] = {"model": "scripted", **EXTRA, "credentials": plain}
            out.write_text(json.dumps(record) + "\n")
        assert (len(played(server, out, EXTRA, 2)), server.calls) == (2, 2)
        for other in ({**EXTRA, "tenant": "other"}, HARMLESS):
            with pytest.raises(UsageError, match="other settings") as caught:
                played(server, out, other, 3)
            assert KEY not in str(caught.value)


def test_an_env_s_or_a_trainer_s_secrets_are_hidden_too():
    plain = {"max_turns": 3, "auth": True, "stop_tokens": ["a"], "site": "https://example.org/a"}
    given = {"dbUrl": [f"postgres://ann:{KEY}@db/x"], "headers": {"X-Id": KEY}, "apiToken": KEY}
    stored = described(given | plain)
    assert stored.items() >= plain.items() and KEY not in str(stored)
    assert differences(given | plain, stored) == []
