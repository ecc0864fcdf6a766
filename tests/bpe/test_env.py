import json
import re

import pytest
from gymnasium.utils.env_checker import check_env

from harness_gym.envs import HarnessEnv
from harness_gym.envs.alfworld import expert_plan
from harness_gym.envs.bpe import use_bank
from harness_gym.envs.clawgym.starter import StarterTasks
from harness_gym.rollouts import run_episode
from harness_gym.schedule import Schedule
from harness_space import ToolCall, harness_set
from support.playing import BASE, play, use
from support.tasks import write_task
from support.workspace import ALFWORLD, CLAWGYM, scratchpad_world, seeded_bank

VERBS = ("track", "commit", "recall", "note")


def ask(verb, text):
    return ToolCall(verb, {"text": text})


def demonstration(env, task):
    """The expert's plan, with enough workspace calls round it for every harness to compact."""
    plan = expert_plan(env.unwrapped.family.unwrapped.start(task))
    acts = [ToolCall("act", {"command": command}) for command in plan]
    opening = [ask("commit", "first of all"), ask("note", "early insight"), ask("recall", "egg")]
    middle = [ask("track", f"filler {number}") for number in range(8)]
    place = plan[0].split(maxsplit=2)[-1]
    closing = [ask("track", place), ask("commit", "last of all"), ask("note", "early insight")]
    return [*opening, acts[0], *middle, *acts[1:-1], *closing, acts[-1]], place


def test_the_expert_wins_under_every_held_out_harness_and_the_stores_outlive_compaction(make):
    env = make(ALFWORLD, tasks="generated:6", bank=seeded_bank())
    core = env.unwrapped
    for task in core.task_ids:
        calls, place = demonstration(env, task)
        outcomes = set()
        for harness in harness_set("heldout"):
            seen, reward = play(env, calls, task=task, harness=harness.name)
            assert (seen[-1][1]["end_reason"], core.episode.score.value) == ("done", 1)
            assert (seen[-1][1]["segment"] > 0) == ("C0" not in harness.name)
            *_, tracked, plan, noted, _ = (
                c.output for s in core.episode.dialogue.steps for c in s.calls
            )
            assert re.search(f"- {place}: .*visited", tracked)
            assert "- [complete] first of all" in plan
            assert noted == "That is already saved."
            if "C0" not in harness.name:
                assert "first of all" not in json.dumps(seen[-6][0])
            outcomes.add((reward, json.dumps(core.episode.world.evidence())))
        assert len(outcomes) == 1


def test_all_243_harnesses_give_one_reward_and_rename_the_tools(make):
    env = make(ALFWORLD, tasks="generated:1")
    task, rewards = env.unwrapped.task_ids[0], set()
    plan = expert_plan(env.unwrapped.family.unwrapped.start(task))
    calls = [ask("recall", ""), *(ToolCall("act", {"command": command}) for command in plan)]
    for harness in harness_set("all"):
        seen, reward = play(env, calls, task=task, harness=harness.name)
        rewards.add(reward)
        names = {tool["function"]["name"] for tool in seen[0][0]["tools"]}
        assert names & {*VERBS} == ({*VERBS} if "T0" in harness.name else set())
        if "T0" not in harness.name:
            assert not re.search(r"\b(track|commit|recall|note)\b", json.dumps(seen[0][0]["tools"]))
    assert len(rewards) == 1 and rewards.pop() > 10


def test_a_starter_task_is_solved_with_workspace_calls_under_compaction(make):
    env = make(CLAWGYM)
    task = env.unwrapped.task_ids[0]
    calls = [ask("commit", "begin"), *[ask("track", str(n)) for n in range(6)]]
    calls += [*StarterTasks().solution(task), ask("commit", "end")]
    play(env, calls, task=task, harness="S2T2O2C2W2")
    episode = env.unwrapped.episode
    assert (episode.score.value, episode.dialogue.history.segment > 0) == (1, True)
    assert "- [complete] begin" in scratchpad_world(env).scratchpad.plan_shown


def test_it_is_the_one_env_and_passes_gymnasiums_checks(make):
    env = make(ALFWORLD, tasks="generated:2", render_mode="ansi").unwrapped
    assert type(env) is HarnessEnv
    check_env(env, skip_close_check=True)
    assert env.reset(seed=0)[1]["admissible_commands"]


@pytest.mark.parametrize(("family", "tasks"), [("ALFWorld", "generated:4"), ("ClawGym", "starter")])
def test_a_schedule_serves_the_family_with_or_without_the_workspace(make, family, tasks):
    env, plain = (make(f"Harness{kind}-{family}-v0", tasks=tasks) for kind in ("BPE", "Scaled"))
    rows = list(Schedule(env, 2, 2))
    assert rows == list(Schedule(plain, 2, 2))
    assert env.reset(options=rows[0])[1].keys() == plain.reset(options=rows[0])[1].keys()


@pytest.fixture
def preset(make):
    def start(**options):
        env = make(ALFWORLD, tasks="generated:1", space="evoharness", bank=seeded_bank(), **options)
        env.reset(seed=0)
        return env

    return start


def turn(env, action):
    return env.step(f"<think>so</think><action>{action}</action>")[0]["messages"][-1]["content"]


def counts(env, verb):
    env.unwrapped.finish("max_turns")
    return tuple(env.unwrapped.episode.world.evidence()["workspace"]["calls"][verb].values())


def test_each_answer_stays_in_the_presets_prompt_as_long_as_it_should(preset):
    env = preset()
    assert turn(env, "commit [find it]").count("[open] find it") == 1
    prompt = turn(env, "recall [how and where: egg]")
    assert "Open doors" in prompt and prompt.count("egg: fridge, countertop") == 1
    assert "Saved for later" in turn(env, "note [hm]")
    assert "Nothing seen so far" in turn(env, "track [egg]")
    assert "Looking quickly around you" in env.step("no action")[0]["messages"][-1]["content"]
    prompt = turn(env, "inventory")
    assert "Observation: You are not carrying anything.\nAdmissible actions: go to" in prompt
    assert prompt.endswith(
        "note [hm]; track [egg]; inventory\n\n"
        "Plan:\n- [open] find it\nWhere to look first:\n- egg: fridge, countertop"
    )


@pytest.mark.parametrize(
    ("store", "verbs"),
    [("belief", ["track"]), ("plan", ["commit"]), ("experience", ["recall", "note"])],
)
def test_an_ablation_hides_its_store_and_fails_its_verbs(preset, store, verbs):
    env = preset(**{store: False})
    system = env.reset(seed=0)[0]["messages"][0]["content"]
    assert [verb for verb in VERBS if f"- {verb} [" not in system] == verbs
    assert all("switched off" in turn(env, f"{verb} [egg]") for verb in verbs)
    assert counts(env, verbs[0]) == (1, 0, 1)
    assert env.unwrapped.episode.score.terms["invalid"] == pytest.approx(-0.1 * len(verbs))
    panels = {"belief": "Seen so far", "plan": "Plan:", "experience": "Open doors"}
    prompt = turn(preset(mode="always_on", **{store: False}), "look")
    assert [name for name, title in panels.items() if title not in prompt] == [store]


@pytest.mark.parametrize("mode", ["env_only", "always_on"])
def test_outside_inline_a_verb_is_only_a_command(preset, mode):
    env = preset(mode=mode, diversity="bpe_coverage")
    prompt = turn(env, "recall [egg]")
    assert "Observation: Nothing happens." in prompt
    assert ("Last action: recall [egg] (failed)" in prompt) == (mode == "always_on")
    assert ("- [blocked] put" in prompt) == (mode == "always_on")
    assert env.unwrapped.finish("max_turns")[1] == -0.1


def test_always_on_shows_the_stores_every_turn_under_the_composed_harnesses(make):
    env = make(ALFWORLD, tasks="generated:1", mode="always_on", bank=seeded_bank())
    calls = [ToolCall("act", {"command": "look"})] * 7
    for harness in harness_set("heldout"):
        seen, _ = play(env, calls, harness=harness.name)
        assert "Open doors" in seen[0][0]["messages"][1]["content"]
        for observation, info in seen[1:-1]:
            if info["turn"] and info["phase"] == "act":
                assert "Last action: look (ok)" in json.dumps(observation["messages"][-6:])
        assert scratchpad_world(env).scratchpad.usage["gen_001"] == 8


def test_a_checker_sees_no_workspace_call(make, tmp_path, monkeypatch):
    write_task(tmp_path / "t")
    env, endings = make(CLAWGYM, tasks=tmp_path), []
    env.reset(seed=0, options={"harness": BASE})
    inner = env.unwrapped.episode.world.unwrapped
    score = inner.score
    monkeypatch.setattr(inner, "score", lambda ending: endings.append(ending) or score(ending))
    use(env, "note", text="I wrote the answer")
    use(env, "execute_bash", command="true")
    env.step("Done.")
    assert [[call.tool for call in step.calls] for step in endings[0].steps] == [
        ["execute_bash"],
        [],
    ]


@pytest.mark.parametrize(
    ("options", "actions", "turns"),
    [
        ({}, ["track [a]", "look"], 4),
        ({"charged": False}, ["track [a]", "look"], 8),
        ({"charged": False}, ["look"], 4),
        ({"charged": False}, ["track [a]"], 8),
        ({"charged": False}, ["track [a]</action><action>look"], 8),
        ({"charged": False, "max_meta_actions": 2}, ["track [a]"], 6),
    ],
)
def test_charged_and_free_steps(preset, options, actions, turns):
    replies = iter(f"<action>{action}</action>" for action in actions * 20)
    record = run_episode(preset(max_turns=4, **options), lambda _: next(replies), seed=0)
    assert (record.turns, record.end_reason) == (turns, "max_turns")


def test_a_refused_call_changes_nothing(preset):
    env = preset(max_meta_actions=2)
    assert "only one <action>" in turn(env, "commit [a]</action><action>look")
    turn(env, "commit [b]")
    assert "Refused" in turn(env, "commit [c]")
    assert scratchpad_world(env).scratchpad.progress.render() == "Plan:\n- [open] b"
    assert counts(env, "commit") == (3, 1, 2)


def test_the_bank_is_frozen_for_an_episode_and_never_written(make):
    bank = seeded_bank()
    env = make(ALFWORLD, tasks="generated:1", bank=bank)
    bank.search_priorities["egg"].clear()
    env.reset(seed=0, options={"harness": BASE})
    use(env, "note", text="zebra crossing")
    assert "zebra" not in use(env, "recall", text="how zebra").output
    assert env.unwrapped.family.bank.settings == seeded_bank().settings
    use_bank(env, None)
    assert "fridge" in use(env, "recall", text="egg").output
    env.reset(seed=0, options={"harness": BASE})
    assert "fridge" not in use(env, "recall", text="egg").output


def test_the_shell_preset_keeps_case_and_can_finish(make, tmp_path):
    write_task(tmp_path / "t")
    env = make(CLAWGYM, tasks=tmp_path, space="evoharness-shell")
    env.reset(seed=0)
    assert "Observation: Hi\n[exit code 1]" in turn(env, "echo Hi; false")
    turn(env, "echo 42 > answer.txt")
    assert "answer.txt: exists, written" in turn(env, "track [answer]")
    turn(env, "finish [done]")
    assert env.unwrapped.episode.score.value == 1
