import math

import pytest

from harness_gym.envs.bpe import SkillBank, diversity_weight, reward_terms, save_bank, use_bank
from harness_gym.envs.bpe.reward import diversity_of, repeats_in
from harness_gym.envs.sandbox.layout import NOTES
from harness_space import ToolCall, UsageError
from support.playing import BASE, bash, play, use
from support.tasks import write_task
from support.workspace import ALFWORLD, CLAWGYM

VECTOR = {"score": 1, "steps": 14, "max_turns": 70, "diversity": 0.5, "repeats": 1, "invalid": 2}


def test_the_test_vector():
    terms = reward_terms(**VECTOR, weight=diversity_weight(75))
    assert list(terms.values()) == pytest.approx([10, 0.8, 0.25, -0.1, -0.2])
    assert math.fsum(terms.values()) == pytest.approx(10.75, abs=1e-12)


def test_the_test_vector_played_in_the_env(make):
    from harness_gym.envs.alfworld import expert_plan

    options = {"space": "evoharness", "max_turns": 70, "diversity": "bpe_coverage", "update": 75}
    env = make(ALFWORLD, tasks="generated:1", **options)
    env.reset(seed=0)
    plan = expert_plan(env.unwrapped.episode.world.unwrapped.engine)
    actions = ["recall [mug]", "RECALL  [Mug]", "fly away", None]
    actions += [f"track [{n}]" for n in range(14 - len(actions) - len(plan))] + plan
    steps = [env.step(f"<action>{a}</action>" if a else "no action") for a in actions]
    assert [step[1] for step in steps] == pytest.approx([0] * 13 + [10.75])
    assert env.unwrapped.episode.score.value == 1


def test_the_weight_anneals_and_stays_down():
    weights = [diversity_weight(update) for update in (0, 50, 75, 150, 300)]
    assert weights == pytest.approx([1, 0.75, 0.5, 0, 0])


def test_the_caps():
    terms = reward_terms(**VECTOR | {"steps": 99, "repeats": 40, "invalid": 40}, weight=0)
    assert (terms["efficiency"], terms["repeats"], terms["invalid"]) == (0, -1, -4)


def test_both_definitions_of_diversity():
    actions = ["go to a", "Go to b", "recall[x]", "", "note [y]", "recall [z]"]
    assert diversity_of(actions, "verb_ratio") == 3 / 5
    assert diversity_of(actions, "bpe_coverage") == 2 / 4
    assert diversity_of([], "verb_ratio") == 0
    assert repeats_in(["a b", "A  b", "a b", "c", "a b"]) == 2


def diversity_term(env):
    env.reset(seed=0, options={"harness": BASE})
    use(env, "track")
    return env.unwrapped.episode.score.terms["diversity"]


def test_the_weight_is_restored_from_the_banks_file_unless_it_is_constant(make, tmp_path):
    save_bank(SkillBank.model_validate({"meta": {"updates": 100}}), tmp_path / "bank.json")
    env = make(ALFWORLD, tasks="generated:1", max_turns=1, bank=tmp_path / "bank.json")
    assert diversity_term(env) == pytest.approx(0.25)
    use_bank(env, tmp_path / "bank.json", update=50)
    assert diversity_term(env) == pytest.approx(0.75)
    control = make(ALFWORLD, tasks="generated:1", max_turns=1, update=150, constant_weight=0.4)
    assert diversity_term(control) == 0.4


def test_calls_in_one_message_are_each_a_step(make):
    env = make(ALFWORLD, tasks="generated:1")
    env.reset(seed=0, options={"harness": BASE})
    block = '<tool_call>{"name": "track", "arguments": {}}</tool_call>'
    env.step(block * 3)
    env.unwrapped.finish()
    assert env.unwrapped.episode.world.evidence()["workspace"]["steps"] == 3


def test_a_distractor_costs_what_it_would_where_there_is_none(make):
    env, rewards = make(ALFWORLD, tasks="generated:1", max_turns=1), []
    for harness in (BASE, "S0T1O0C0W0"):
        env.reset(seed=0, options={"harness": harness})
        reward = env.step('<tool_call>{"name": "service_status", "arguments": {}}</tool_call>')[1]
        rewards.append((env.unwrapped.episode.dialogue.steps[0].calls[0].status, reward))
    assert rewards == [("unknown_tool", -0.1), ("distractor", -0.1)]


def outcome(env, calls, harness):
    reward = play(env, calls, harness=harness)[1]
    return reward, env.unwrapped.episode.world.evidence()


@pytest.mark.parametrize(
    "reading",
    [
        ToolCall("read_note", {"name": "summary.md"}),
        ToolCall("file_editor", {"command": "view", "path": f"{NOTES}/summary.md"}),
        bash(f"cat '{NOTES}/summary.md'"),
    ],
    ids=lambda call: call.tool,
)
def test_reading_the_summary_that_a_harness_put_in_a_file_is_no_step(make, reading):
    env = make(ALFWORLD, tasks="generated:1") if reading.tool == "read_note" else make(CLAWGYM)
    work = [ToolCall("track", {"text": str(number)}) for number in range(6)]
    in_the_prompt = outcome(env, work, "S0T0O0C1W0")
    assert outcome(env, [*work, reading], "S0T0O0C2W0") == in_the_prompt
    assert "My summarize" in env.unwrapped.episode.dialogue.steps[-2].calls[0].output


def test_work_that_rides_on_reading_the_summary_is_a_step(make):
    riders = ["; touch a", " > a", "\ntouch a", "$(id)", "/../../workspace/a"]
    calls = [bash(f"cat {NOTES}/summary.md{rider}") for rider in riders]
    assert outcome(make(CLAWGYM), calls, BASE)[1]["workspace"]["steps"] == len(calls) + 1


@pytest.mark.parametrize(
    ("command", "score", "efficiency"),
    [("touch answer.txt", 0.5, 0), ("echo 42 > answer.txt", 1, 0.7)],
)
def test_a_partial_score_scales_the_task_term_alone(make, tmp_path, command, score, efficiency):
    write_task(tmp_path / "t")
    env = make(CLAWGYM, tasks=tmp_path, max_turns=10, constant_weight=0)
    env.reset(seed=0, options={"harness": BASE})
    use(env, "execute_bash", command="false")
    use(env, "execute_bash", command=command)
    assert env.step("Done.")[1] == pytest.approx(10 * score + efficiency)
    assert env.unwrapped.episode.score.value == score


@pytest.mark.parametrize("max_turns", [8, 50])
@pytest.mark.parametrize("start", ["true", "touch answer.txt"])
def test_quitting_clawgym_earns_no_more_than_trying(make, tmp_path, start, max_turns):
    env = make(CLAWGYM, tasks=write_task(tmp_path / "t"), max_turns=max_turns)
    quit_at_once = play(env, [bash(start)], harness=BASE)[1]
    assert quit_at_once == 10 * env.unwrapped.episode.score.value
    for attempt in ([bash(f"ls {n}") for n in range(7)], [bash("false")] * 7):
        assert play(env, [bash(start), *attempt], harness=BASE)[1] == quit_at_once


def test_quitting_alfworld_costs_what_idling_out_the_turns_does(make):
    env = make(ALFWORLD, tasks="generated:1", max_turns=8)

    def reward(*commands):
        return play(env, [ToolCall("act", {"command": each}) for each in commands], harness=BASE)[1]

    assert reward("look", *["fly"] * 7) == pytest.approx(2 / 8 - 0.6 - 0.7)
    assert reward("look") == pytest.approx(-0.7 - 0.7)


def test_the_plain_reward_is_there_for_a_baseline(make):
    env = make(ALFWORLD, tasks="generated:1", cost_aware=False)
    env.reset(seed=0, options={"harness": BASE})
    use(env, "act", command="fly")
    assert env.unwrapped.finish()[1] == 0


@pytest.mark.parametrize(
    "wrong",
    [
        {"mode": "inlin"},
        {"diversity": "verbs"},
        {"belief": "no"},
        {"constant_weight": math.nan},
        {"anneal_updates": 0},
        {"update": -1},
        {"top_k": 0},
        {"bank": 3},
        {"charged": False, "max_meta_actions": 201},
    ],
)
def test_a_wrong_argument_is_named(make, wrong):
    with pytest.raises(UsageError, match=list(wrong)[-1]):
        make(ALFWORLD, tasks="generated:1", **wrong)
