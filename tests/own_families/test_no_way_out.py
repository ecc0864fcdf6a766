"""Scripted policies try to get their episodes unscored, in every family. None may succeed.

Harbor's tasks need a container, and are tried in `tests/heavy/containers`.
"""

import json
import random
import sys

import gymnasium as gym
import pytest

from harness_gym import register_tasks, register_text_env
from harness_gym.rollouts import ContextOverflow
from support.benchmarks import write_pinchbench
from support.chat import block
from support.hostile import TEXTS, assert_no_way_out, hostile_value
from support.small_tasks import PROBLEM, QUESTION, TABLE_TASKS, write_lines
from support.tasks import reference_file

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

BUNDLED = sorted(
    env_id
    for env_id, spec in gym.registry.items()
    if env_id.startswith(("HarnessScaled-", "HarnessBPE-"))
    and str(spec.kwargs["family"]).startswith("harness_gym.")
    and "Harbor" not in env_id
)


@pytest.mark.parametrize("env_id", BUNDLED)
def test_in_a_bundled_family(make, tmp_path, env_id):
    tasks = {
        "ALFWorld": lambda: "generated:2",
        "ClawGym": lambda: "starter",
        "CRM": lambda: None,
        "Hotel": lambda: None,
        "HumanEval": lambda: write_lines(tmp_path / "tasks.jsonl", [PROBLEM]),
        "HotpotQA": lambda: write_lines(tmp_path / "tasks.jsonl", [QUESTION]),
        "DBBench": lambda: write_lines(tmp_path / "tasks.jsonl", TABLE_TASKS),
        "TauRetail": lambda: reference_file("tau2-retail.tar.xz"),
        "BFCL": lambda: pytest.skip("tests/heavy tries BFCL, with its data"),
    }[env_id.split("-")[1]]()
    assert_no_way_out(make(env_id, tasks=tasks, max_turns=6))


@pytest.mark.parametrize("kind", ["MDP", "Levers"])
def test_under_a_controller(make, kind):
    chance = random.Random(0)

    def model(observation):
        tool = chance.choice(env.unwrapped.family.open("create-000", 0).briefing.tools)
        values = {name: hostile_value(schema, chance) for name, schema in tool.arguments.items()}
        return chance.choice([block(tool.name, values), chance.choice(TEXTS)])

    env = make(f"Harness{kind}-CRM-v0", policy=model)
    env.action_space.seed(0)
    for seed in range(20):
        env.reset(seed=seed)
        terminated = False
        while not terminated:
            *_, terminated, truncated, info = env.step(env.action_space.sample())
            assert not truncated, info["error"]


def test_before_a_judge(make, tmp_path):
    def judge(observation):
        """Has a small window, a filter, and a weakness for brackets."""
        question = json.dumps(observation)
        if len(question) > 8_000:
            raise ContextOverflow
        if "kill -9" in question:
            raise RuntimeError("filtered")
        return "[" * 3000 if "[[[" in question else '{"total": 0.5}'

    tasks = write_pinchbench(tmp_path, kind="llm_judge")
    assert_no_way_out(make(tasks=tasks, task_judge=judge))


def test_among_a_user_s_functions(make):
    def run(state, code: str):
        if "_exit" not in code and "**" not in code:
            exec(code, {})

    async def divide(state, by: int):
        state["share"] = 1 / by

    def score(task, state, answer):
        run(state, answer)
        return int(answer) / state["share"] or None

    def user(task, state, message):
        return message[100] if message.startswith("raise") else None

    env_id = register_tasks("Own", ["Go."], [run, divide], score=score, user=user)
    assert_no_way_out(make(env_id, max_turns=6), 60)


def test_in_a_text_env(make):
    class Game:
        def reset(self):
            return "Go."

        def step(self, command):
            return (command[0], float(command), False, {}) if command != "exit" else sys.exit()

    env_id = register_text_env("Own", Game, score=lambda rewards, info: max(rewards))
    assert_no_way_out(make(env_id), 60)


def test_on_an_mcp_server(make, tmp_path):
    mcp = pytest.importorskip("mcp")
    from support import notebook_server

    arguments = [notebook_server.__file__, str(notes := tmp_path / "notes")]
    server = mcp.StdioServerParameters(command=sys.executable, args=arguments)
    env_id = register_tasks("Own", ["Go."], [server], score=lambda *_: int(notes.read_text()))
    assert_no_way_out(make(env_id, limits={"command_seconds": 0.5}), 1)
