"""The plugin inside the real verifiers, with a scripted model behind its interception server."""

import asyncio
import json
import os
import re
import subprocess
import sys
import threading
from itertools import compress
from pathlib import Path

import gymnasium as gym
import pytest

from harness_gym.schedule import Schedule
from harness_gym.schedule.files import save_rows
from harness_space import UsageError
from support.chat import block
from support.model_server import OVERFLOW, ModelServer, Raw, failure
from support.pages import examples
from support.scripted_models import adder, shell_user
from support.tally import tally_env

pytest.importorskip("verifiers", reason="needs an environment with the verifiers extra")
pytestmark = pytest.mark.heavy

ID, TALLY = "harness-gym-verifiers", "VerifiersTally-v0"
QWEN_TAGS = ("tool_call", "tool_response", "think")
gym.register(TALLY, "support.tally:tally_env")


def configured(**agent):
    from verifiers.v1.utils.loaders import resolve_env_config

    return resolve_env_config({"taskset": {"id": ID}, **({"agent": agent} if agent else {})})


@pytest.fixture(autouse=True)
def _nothing_hosted(monkeypatch):
    """No test goes on unless the plugin's default keeps verifiers on this machine."""
    assert configured().agent.runtime.type == "subprocess"
    assert configured(max_turns=1).agent.runtime.type == "subprocess"
    monkeypatch.setenv("MODEL_KEY", "key")


@pytest.fixture
def evaluate(tmp_path):
    from verifiers.v1.cli.eval.runner import run_eval
    from verifiers.v1.configs.cli.eval import EvalConfig

    def traces(reply, harnesses=("S0T0O0C0W0",), env_kwargs=None, client=None, **agent):
        row = next(iter(Schedule(tally_env(), 1, 1)))
        save_rows([{**row, "harness": name} for name in harnesses], tmp_path / "rows.jsonl")
        taskset = {"id": ID, "schedule": tmp_path / "rows.jsonl", "env_id": TALLY}
        with reply if client else ModelServer(reply, api_key="key") as server:
            address = {"base_url": server.url, "api_key_var": "MODEL_KEY"}
            config = EvalConfig(
                env={"taskset": {**taskset, "env_kwargs": env_kwargs or {}}, "agent": agent},
                model=server.model,
                client={"type": "eval", **address, **(client or {})},
                **{"push": False, "rich": None, "output_dir": tmp_path},
            )
            episodes = asyncio.run(run_eval(config))
        found = [trace for episode in episodes for trace in episode.traces]
        return sorted(found, key=lambda trace: trace.task.data.idx), server.calls

    return traces


def after_two(then):
    return lambda request: adder(request) if len(request["messages"]) < 6 else then()


def test_an_episode_is_one_trace_with_a_branch_for_each_segment(evaluate):
    (plain, compacted), calls = evaluate(lambda r: adder(r, 2), ["S0T0O0C0W0", "S2T2O2C2W2"])
    assert [(each.ok, each.reward) for each in (plain, compacted)] == [(True, 1), (True, 1)]
    assert (len(plain.branches), len(compacted.branches)) == (1, 3)
    assert plain.num_turns + compacted.num_turns == calls
    assert compacted.info["harness_gym"]["harness"] == "S2T2O2C2W2"
    assert compacted.metrics["task_score"] == 1


class TokenEngine(ModelServer):
    """vLLM's token endpoint. It writes `replies` in turn, with a token for each letter."""

    def __init__(self, tokenizer, replies):
        super().__init__(None)
        self.tokenizer, self.replies, self.sampled = tokenizer, iter(replies), []

    def answer(self, path, authorization, body):
        if path != "/inference/v1/generate":
            return super().answer(path, authorization, body)
        pieces = re.findall(r"</?tool_call>|.", next(self.replies), re.DOTALL)
        ids = [n for piece in [*pieces, "<|im_end|>"] for n in self.tokenizer.encode(piece)]
        self.sampled += ids
        logprobs = {"content": [{"token": f"token_id:{n}", "logprob": -1.0} for n in ids]}
        choice = {"token_ids": ids, "logprobs": logprobs, "finish_reason": "stop"}
        return Raw(200, {"choices": [choice]})


def test_training_keeps_the_sampled_tokens_and_a_broken_call_is_no_answer(evaluate, tmp_path):
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct", unk_token=None)
    tokenizer.add_tokens([f"<{end}{tag}>" for tag in QWEN_TAGS for end in ("", "/")])
    tokenizer.save_pretrained(tmp_path)
    add = block("add_to_tally", {"amount": 10})
    engine = TokenEngine(tokenizer, [add, "Next. <tool_call>{oops</tool_call>", add, "Done."])
    renderer = {"name": "qwen3", "thinking_retention": "all"}
    client = {"type": "train", "renderer": renderer, "renderer_model_name": str(tmp_path)}
    (trace,), _ = evaluate(engine, client=client)
    assert (trace.ok, trace.reward, trace.num_turns, len(trace.branches)) == (True, 1, 4, 1)
    trained = [n for node in trace.nodes for n in compress(node.token_ids, node.mask)]
    assert trained == engine.sampled


def test_an_unscored_episode_is_a_failed_trace_with_no_reward(evaluate):
    (trace,), _ = evaluate(after_two(lambda: failure(403, "No more.")))
    assert (trace.ok, trace.rewards, "No more." in trace.last_error.message) == (False, {}, True)


def test_an_overflow_is_scored(evaluate):
    (trace,), _ = evaluate(after_two(lambda: OVERFLOW))
    assert (trace.ok, trace.reward) == (True, 0.5)


def test_its_limit_on_turns_scores_the_episode_as_it_stands(evaluate):
    (trace,), calls = evaluate(adder, max_turns=3)
    assert (trace.ok, trace.reward, trace.stop_condition, calls) == (True, 0.75, "max_turns", 3)


def test_its_limit_on_time_scores_the_episode_as_it_stands(evaluate):
    over = threading.Event()
    (trace,), _ = evaluate(after_two(lambda: over.wait(60) and "Late."), timeout={"rollout": 5})
    over.set()
    assert (trace.ok, trace.reward, trace.stop_condition) == (True, 0.5, "agent_timeout")


def test_a_schedule_for_other_tasks_is_refused_before_any_episode(evaluate):
    with pytest.raises(UsageError, match="for a task set"):
        evaluate(adder, env_kwargs={"count": 3})


def test_the_commands_in_the_docs_play_in_our_sandbox(tmp_path):
    commands = examples("docs/other-trainers.md", "bash")[-1]
    variables = {**os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    with ModelServer(shell_user, model="my-model", api_key="key") as server:
        commands = commands.replace("http://127.0.0.1:8000/v1", server.url)
        subprocess.run(["bash", "-ec", commands], cwd=tmp_path, env=variables, check=True)
    (file,) = tmp_path.rglob("traces.jsonl")
    episodes = [json.loads(line) for line in file.read_text().splitlines()]
    played = [trace["info"]["harness_gym"] for each in episodes for trace in each["traces"]]
    assert [each["end_reason"] for each in played] == ["answer"] * 8
    assert len({(each["task"], each["harness"]) for each in played}) == 4
