import gc
import random
import re
import sys
from concurrent.futures import ThreadPoolExecutor

import gymnasium as gym
import pytest

from harness_gym.envs.alfworld import TASK_TYPES, ALFWorld, Expert, expert_plan, generator
from harness_gym.envs.alfworld.files import CACHED_GAMES
from harness_gym.envs.alfworld.game import Game
from harness_gym.envs.alfworld.native import NativeEngine
from harness_space import ToolCall, UsageError, harness_set
from support.alfworld import real_games, write_game
from support.alfworld_corner import corner_game
from support.chat import last_result
from support.playing import BASE, play, use

ENV = "HarnessScaled-ALFWorld-v0"


def acts(*commands):
    return [ToolCall("act", {"command": command}) for command in commands]


@pytest.mark.parametrize("source", ["generated", "real"])
def test_the_expert_wins_a_game_of_each_type_under_all_243_harnesses(make, source):
    tasks = real_games() if source == "real" else source
    env = make(ENV, tasks=tasks)
    expert, harnesses = Expert(env), harness_set("all", env.unwrapped.space)
    assert len(harnesses) == 243
    for task_type in TASK_TYPES:
        task, courses = ALFWorld(tasks, task_types=task_type).task_ids[0], set()
        for harness in harnesses:
            observation, info = env.reset(seed=0, options={"task": task, "harness": harness.name})
            said = {}
            while not info["end_reason"]:
                observation, reward, terminated, _, info = env.step(expert(observation))
                said[info["turn"]] = info["feedback"]
            assert (reward, terminated, info["end_reason"]) == (1, True, "done")
            courses.add(tuple(said.values()))
        assert len(courses) == 1


@pytest.mark.parametrize("env_id", ["HarnessHeldOut-ALFWorld-v0", "Harness-ALFWorld-S2T2O2C2W2-v0"])
def test_the_other_ids_play(make, env_id):
    env = make(env_id, tasks="generated:1")
    plan = expert_plan(env.unwrapped.family.start(env.unwrapped.task_ids[0]))
    assert play(env, acts(*plan))[1] == 1


def test_anything_short_of_a_win_scores_nothing(make):
    env = make(ENV, tasks="generated:1", max_turns=8)
    plan = expert_plan(env.unwrapped.family.start(env.unwrapped.task_ids[0]))
    for calls, reason in ((acts(*plan[:-1]), "answer"), (acts("look") * 8, "max_turns")):
        seen, reward = play(env, calls, answer="I have won.")
        assert (reward, seen[-1][1]["end_reason"]) == (0, reason)


def test_a_win_stands_though_the_same_message_goes_on_to_undo_it(make):
    env = make(ENV, tasks="generated:1", harnesses=BASE)
    env.reset(seed=0)
    plan = expert_plan(env.unwrapped.episode.world.unwrapped.engine)
    plan.append(plan[-1].replace("move ", "take ").replace(" to ", " from "))
    calls = [env.unwrapped.action_for("act", command=each)["tool_calls"][0] for each in plan]
    assert env.step({"role": "assistant", "tool_calls": calls})[1:3] == (1, True)


@pytest.mark.parametrize("shown", [False, True])
def test_admissible_commands_are_in_the_prompt_only_when_asked_for(make, shown):
    env = make(ENV, tasks="generated:1", harnesses=BASE, show_admissible=shown)
    (first, start), (second, info), _ = play(env, acts("inventory"))[0]
    choices = f"\n\nAdmissible now: {', '.join(info['admissible_commands'])}" if shown else ""
    assert "look" in info["admissible_commands"]
    assert info["feedback"] == "You are not carrying anything."
    assert first["messages"][1]["content"] == start["feedback"] + choices
    assert last_result(second) == info["feedback"] + choices


@pytest.mark.parametrize(("grammar", "form"), [("old", "put X in/on R"), ("new", "move X to R")])
def test_the_rules_teach_the_games_own_grammar(make, grammar, form):
    observation, _ = make(ENV, tasks="generated:1", grammar=grammar).reset(seed=0)
    assert form in observation["messages"][0]["content"]


def test_renamed_tools_leak_no_canonical_name(make):
    env = make(ENV, tasks="generated:1", harnesses="S0T2O0C0W0", show_admissible=True)
    assert not re.search(r"\b(act|command|read_note)\b", str(env.reset(seed=0)[0]))


def test_under_c2_the_policy_can_read_its_summary(make):
    env = make(ENV, tasks="generated:1", harnesses="S0T2O0C2W0")
    env.reset(seed=0)
    for _ in range(6):
        use(env, "act", command="look")
    observation = env.step("The mug is on shelf 9.")[0]
    assert "shelf 9" not in str(observation)
    observation = env.step(env.unwrapped.action_for("read_note", name="summary.md"))[0]
    assert last_result(observation) == "The mug is on shelf 9."


def test_a_broken_game_is_an_error_at_reset(make, tmp_path):
    path = write_game(tmp_path, corner_game())
    path.write_text(path.read_text()[:-900])
    with pytest.raises(UsageError, match=f"{re.escape(str(path))} .*cut off"):
        make(ENV, tasks=tmp_path).reset()


def test_eight_threads_give_the_transcripts_that_one_gives():
    def transcript(seed):
        env, rng = gym.make(ENV, tasks="generated:6", max_turns=25), random.Random(seed)
        seen = [env.reset(seed=seed)]
        while not seen[-1][-1]["end_reason"]:
            command = rng.choice(seen[-1][-1]["admissible_commands"])
            seen.append(env.step(env.unwrapped.action_for("act", command=command)))
        return seen

    generator._cached_game.cache_clear()
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(8) as pool:
            together = list(pool.map(transcript, range(32)))
    finally:
        sys.setswitchinterval(interval)
    assert together == [transcript(seed) for seed in range(32)]


def test_resets_keep_a_bounded_number_of_games_and_engines(make):
    def alive(kind):
        gc.collect()
        return sum(type(each) is kind for each in gc.get_objects())

    generator._cached_game.cache_clear()
    games, engines = alive(Game), alive(NativeEngine)
    env = make(ENV, tasks="generated:400", harnesses=BASE)
    for _ in range(400):
        env.reset()
    assert alive(Game) - games <= CACHED_GAMES
    assert alive(NativeEngine) - engines <= 1
