import copy
import json
import pickle
import subprocess
import sys
import warnings

import gymnasium as gym
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils.env_checker import check_env
from openai.types.chat import ChatCompletionMessage

from harness_space import UsageError, harness_set
from support.chat import assert_valid_prompt, last_result
from support.playing import BASE, bash, play

INFO_TYPES = dict.fromkeys(["task", "source", "harness", "phase", "end_reason", "error"], str) | {
    "turn": int,
    "segment": int,
}


@pytest.mark.parametrize(
    "env_id",
    ["HarnessScaled-ClawGym-v0", "HarnessHeldOut-ClawGym-v0", "Harness-ClawGym-S2T2O2C2W2-v0"],
)
def test_check_env_passes_without_a_warning(make, env_id):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(make(env_id, render_mode="ansi").unwrapped)


def test_each_fixed_id_runs_its_own_harness():
    for number, harness in enumerate(harness_set("all")):
        env_id = f"Harness-ClawGym-{harness.name}-v0"
        with gym.make(env_id, tasks="starter:1") as env:
            assert [each.name for each in env.unwrapped.harnesses] == [harness.name]
            # A reset starts a sandbox, so only a sample gets one.
            if number % 22 == 0:
                observation, info = env.reset()
                assert info["harness"] == harness.name
                assert_valid_prompt(observation)
        assert EnvSpec.from_json(gym.spec(env_id).to_json()) == gym.spec(env_id)


def test_equal_seeds_give_equal_episodes_and_other_seeds_other_noise(make):
    pins = {"task": "sales_totals-000", "harness": "S1T1O2C2W2"}
    calls = [bash("pwd; ls; nonsense")] * 7
    first, second, other = (play(make(), calls, seed=seed, **pins)[0] for seed in (5, 5, 6))
    assert first == second
    assert last_result(first[-1][0]) != last_result(other[-1][0])
    assert all({key: type(value) for key, value in info.items()} == INFO_TYPES for _, info in first)


def test_the_caller_may_change_what_it_gave_and_got(make):
    env = make()
    env.reset(options={"harness": BASE})
    action = env.unwrapped.action_for("execute_bash", command="true")
    observation = env.step(action)[0]
    untouched = copy.deepcopy(observation)
    action["tool_calls"][0]["function"]["name"] = "changed"
    observation["messages"][0]["content"] = "changed"
    observation["messages"][2]["tool_calls"][0]["function"].clear()
    observation["tools"][0]["function"]["parameters"]["properties"].clear()
    later = env.step("Done.")[0]
    assert later == {**untouched, "messages": [*untouched["messages"], later["messages"][-1]]}


def test_the_sdks_message_is_an_action(make):
    env = make()
    env.reset(options={"harness": BASE})
    given = env.unwrapped.action_for("execute_bash", command="echo hi")
    given |= {"content": None, "reasoning_content": "Greet."}
    message = ChatCompletionMessage.model_validate(given)
    assert env.action_space.contains(message)
    observation = env.step(message)[0]
    assert observation["messages"][-2] == given
    assert last_result(observation) == "hi\n"


@pytest.mark.parametrize(
    "options",
    [
        {"vectorization_mode": "sync"},
        {"vectorization_mode": "async"},
        {"vectorization_mode": "async", "vector_kwargs": {"context": "spawn"}},
    ],
    ids=["sync", "async", "spawned"],
)
def test_make_vec(make, options):
    alone = make()
    envs = gym.make_vec("HarnessScaled-ClawGym-v0", 2, tasks="starter", **options)
    try:
        prompts, _ = envs.reset(seed=3, options={"harness": BASE})
        assert prompts == tuple(alone.reset(seed=s, options={"harness": BASE})[0] for s in (3, 4))
        assert envs.observation_space.contains(prompts)
        long = alone.unwrapped.action_for("execute_bash", command="echo é #" + "x" * 900_000)
        later, _, terminated, truncated, infos = envs.step((long, "Done."))
        assert (list(terminated), list(truncated)) == ([False, True], [False, False])
        assert list(infos["end_reason"]) == ["", "answer"]
        assert last_result(later[0]) == "é\n"
        assert len(prompts[0]["messages"]) == 2
        assert list(envs.step(("Done.", "Done."))[4]["turn"]) == [2, 0]
    finally:
        envs.close()


def test_an_env_works_again_after_close(make):
    env = make()
    env.reset()
    env.close()
    env.close()
    assert "workspace" in last_result(play(env, [bash("pwd")])[0][-1][0])


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_an_env_is_copied_between_episodes_and_not_during_one(make, clone):
    env = make(max_turns=7, harnesses="heldout")
    with clone(env) as twin:
        assert twin.unwrapped.spec == env.unwrapped.spec
        assert twin.reset(seed=4) == env.reset(seed=4)
    with pytest.raises(UsageError, match="during an episode"):
        clone(env)
    assert env.unwrapped.finish()[2]
    clone(env).close()


def test_importing_is_light_and_the_id_works_without_it(tmp_path):
    (tmp_path / "envs").mkdir()
    (tmp_path / "envs/__init__.py").write_text("OWNER = 'user'")
    script = """
import json, sys, gymnasium, harness_gym
loaded = list(sys.modules)
gymnasium.make("harness_gym:HarnessScaled-ClawGym-v0", tasks="starter").close()
import envs
print(json.dumps([loaded, envs.OWNER]))
"""
    run = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, check=True
    )
    loaded, owner = json.loads(run.stdout)
    heavy = {
        "yaml",
        "jinja2",
        "pydantic",
        "typer",
        "rich",
        "openai",
        "pooch",
        "matplotlib",
        "scipy",
    }
    assert (heavy & set(loaded), owner) == (set(), "user")
