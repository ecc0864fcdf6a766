"""SmolLM2-135M-Instruct behind a real llama.cpp server."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest

from harness_gym.envs import Briefing, HarnessEnv, Score, ToolResult, ToolSpec
from harness_gym.policies import OpenAIPolicy
from harness_gym.rollouts import run_episode
from harness_gym.rollouts.diagnostics import count_mishaps
from harness_space import UsageError
from support.llama_server import llama_server, save_gguf
from support.playing import BASE
from support.real_templates import template_file

pytestmark = [
    pytest.mark.heavy,
    pytest.mark.skipif(not shutil.which("llama-server"), reason="needs llama.cpp's llama-server"),
]
NAME, WINDOW = "smol.gguf", 1024
LIGHT = ToolSpec("switch_light", "Turn the light on or off.", {"state": {"type": "string"}})


class Room:
    """Each result is long, so that a few calls fill the window."""

    source, task_ids = "room", ("room",)

    def __init__(self, tasks, runtime, task="Turn the light on."):
        self.briefing = Briefing(task, (LIGHT,))

    def open(self, task_id, seed):
        self.was_switched = False
        return self

    def call(self, call):
        self.was_switched = True
        return ToolResult("The light flickers. " * 100)

    def score(self, ending):
        return Score(float(self.was_switched))

    def close(self):
        pass


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    pytest.importorskip("gguf")
    return save_gguf("HuggingFaceTB/SmolLM2-135M-Instruct", tmp_path_factory.mktemp("gguf") / NAME)


@pytest.fixture(scope="module")
def url(model):
    with llama_server(model, template_file("qwen2_5"), "-t", 1, "-c", WINDOW) as url:
        yield url


def test_check_takes_the_listed_name_and_no_other(url):
    OpenAIPolicy(NAME, url).check()
    with pytest.raises(UsageError, match=r"Did you mean 'smol\.gguf'"):
        OpenAIPolicy("smoll.gguf", url).check()


def test_native_calls_run_until_the_window_overflows_and_the_work_is_scored(url):
    policy = OpenAIPolicy(
        NAME, url, temperature=0, max_tokens=60, extra_body={"tool_choice": "required"}
    )
    record = run_episode(HarnessEnv(Room), policy, harness=BASE)
    assert (record.score, record.end_reason) == (1, "context_overflow")
    assert record.steps[0].reply["tool_calls"][0]["function"]["name"] == LIGHT.name
    assert count_mishaps(record)["overflows"] == 1


def test_a_reply_that_is_cut_off_is_a_format_error(url):
    policy = OpenAIPolicy(NAME, url, temperature=0, max_tokens=2)
    record = run_episode(HarnessEnv(Room, max_turns=2), policy, harness=BASE)
    assert (record.end_reason, count_mishaps(record)["replies_cut_off"]) == ("max_turns", 2)


def test_a_first_prompt_that_overflows_is_the_user_s_mistake(url):
    with pytest.raises(UsageError, match=f"first prompt .*{WINDOW} tokens"):
        run_episode(HarnessEnv(Room, task="Go on. " * WINDOW), OpenAIPolicy(NAME, url))


def test_prompts_that_fit_alone_but_not_together_are_all_answered(model):
    with llama_server(model, template_file("qwen2_5"), "-t", 1, "-c", 256) as url:
        policy = OpenAIPolicy(NAME, url, max_tokens=20, extra_body={"ignore_eos": True}, retries=2)
        prompts = [{"messages": [{"role": "user", "content": f"{n} and " * 50}]} for n in range(3)]
        with ThreadPoolExecutor(3) as pool:
            replies = list(pool.map(policy, prompts))
    assert [reply.sampling["usage"]["completion_tokens"] for reply in replies] == [20] * 3
    log = model.with_name(f"{urlsplit(url).port}.log").read_text()
    assert "Context size has been exceeded" in log


def test_a_template_that_refuses_two_user_messages_is_bridged(model, tmp_path):
    space = tmp_path / "text.yaml"
    space.write_text("format: 1\nextends: paper\ndefaults: {protocol: {form: text}}\n")
    with llama_server(model, template_file("gemma3"), "-t", 1, "-c", WINDOW) as url:
        policy = OpenAIPolicy(NAME, url, max_tokens=4)
        with pytest.warns(UserWarning, match="user messages in a row are joined"):
            policy.check(tools=False)
        env = HarnessEnv(Room, space=space, max_turns=1)
        record = run_episode(env, policy, harness="S0T0O0C0W1")
    assert record.score is not None, record.error
