import itertools
import json

import gymnasium as gym
import pytest
from gymnasium.utils.env_checker import check_env

from harness_gym.controllers.levers import STATIC, Levers, Weights
from harness_gym.controllers.mdp.prompts import call_text
from harness_gym.rollouts import ContextOverflow, EpisodeRecord, Sampled
from harness_space import UsageError
from support.chat import assert_valid_prompt, call
from support.clerk import FAMILY, HELD_OUT, TRAINING, clerk, metered, no_time, task_of
from support.small_tasks import PROBLEM, QUESTION, TABLE_TASKS, write_lines
from support.tasks import reference_file

ID = "HarnessLevers-CRM-v0"
TASK = TRAINING[0]


def levers(**changes):
    values = {name: getattr(STATIC, name) for name in Levers.__slots__}
    return Levers(**values | changes)


def play(env, task=TASK, **changes):
    env.reset(options={"task": task})
    result = env.step(levers(**changes).levels)
    return env.unwrapped.record, result


def test_the_reward_vector():
    terms = {"success": 1, "verifier_score": 1, "compliance": 1, "unsupported_claims": 0}
    terms |= {"tokens": 600, "latency_ms": 2000}
    assert Weights().reward(terms) == pytest.approx(1.65)
    assert Weights().reward(terms | {"unsupported_claims": 1}) == pytest.approx(1.35)


def test_an_episode_gives_the_same_vector(make):
    ticks = itertools.count(step=2 / 3)
    env = make(ID, policy=metered(clerk), clock=lambda: next(ticks))
    record, (_, reward, terminated, truncated, info) = play(env)
    assert (reward, terminated, truncated) == (pytest.approx(1.65), True, False)
    assert list(info["terms"].values()) == pytest.approx([1, 1, 1, 0, 600, 2000])
    assert EpisodeRecord.from_dict(json.loads(json.dumps(record.to_dict()))) == record


def test_configurations_are_numbered_in_base_three():
    assert Levers.of(0).name == "direct/never/none/none/none/2"
    assert Levers.of(1).max_steps == 4
    assert STATIC.name == "structured/when_needed/none/none/none/4"
    assert STATIC.index == 243 + 81 + 1
    for index in range(729):
        each = Levers.of(index)
        assert Levers.of(each.name) == Levers.of(each.levels) == each
        assert each.index == index


@pytest.mark.parametrize(
    "bad", [729, -1, [0] * 5, [3] * 6, [0.5] * 6, "a/b", "a/b/c/d/e/2", None, [[0], 1]]
)
def test_a_bad_action_is_refused_and_costs_nothing(make, bad):
    env = make(ID, policy=clerk)
    env.reset(seed=0)
    with pytest.raises(UsageError):
        env.step(bad)
    assert env.step(STATIC.name)[2]
    with pytest.raises(gym.error.ResetNeeded):
        env.step(STATIC.name)


@pytest.mark.parametrize("given", [[{"task": "a"}], "static.json", 4])
def test_what_is_no_demonstration_is_refused(given):
    with pytest.raises(UsageError, match="demonstrations must be"):
        gym.make(ID, demonstrations=given)


@pytest.mark.parametrize(
    "weights", [{"token": 1}, 3, *({"tokens": bad} for bad in (-1, float("nan"), 1e300, "1", True))]
)
def test_bad_weights_are_refused(weights):
    with pytest.raises(UsageError):
        gym.make(ID, weights=weights)


def test_check_env(make):
    env = make(ID, policy=clerk, clock=no_time).unwrapped
    env.spec.nondeterministic = False
    check_env(env)


@pytest.mark.parametrize(
    ("family", "records"),
    [("HumanEval", [PROBLEM]), ("HotpotQA", [QUESTION]), ("DBBench", TABLE_TASKS)],
)
def test_other_families_score_their_solutions(make, tmp_path, family, records):
    def solver(observation):
        done = sum(message["role"] == "tool" for message in observation["messages"])
        if done < len(solution.calls):
            return call(solution.calls[done].tool, solution.calls[done].arguments)
        return solution.answer

    write_lines(tmp_path / "tasks.jsonl", records)
    env = make(f"HarnessLevers-{family}-v0", policy=solver, tasks=tmp_path / "tasks.jsonl")
    features, info = env.reset(seed=0)
    assert features[1:6].sum() == 1
    solution = env.unwrapped.family.solution(info["task"])
    assert env.step(levers(max_steps=6))[4]["terms"]["success"] == 1


def test_the_walk_covers_the_training_tasks_only(make):
    env = make(ID, policy=clerk)
    walked = [env.reset(seed=None if n else 3)[1]["task"] for n in range(32)]
    assert sorted(walked) == sorted(TRAINING)
    assert (len(TRAINING), len(HELD_OUT)) == (32, 8)


def test_every_lever_value_changes_what_the_model_is_sent(make):
    env = make(ID, policy=clerk)
    play(env, TRAINING[1])
    play(env, TRAINING[2], tool_policy="never")
    seen = set()
    for lever, level in itertools.product(range(6), range(3)):
        levels = list(STATIC.levels)
        levels[lever] = level
        record = env.unwrapped.play(clerk, TASK, Levers.of(levels), 0)
        for prompt in record.prompts():
            assert_valid_prompt({"messages": prompt, "tools": record.tools})
        seen.add(json.dumps(list(record.prompts())))
    assert len(seen) == 1 + 6 * 2


def test_never_hides_the_tools_and_a_call_changes_nothing(make):
    write = FAMILY.solution(TASK).calls[-1]
    env = make(ID, policy=lambda observation: call(write.tool, write.arguments))
    record, _ = play(env, tool_policy="never")
    assert record.tools == []
    assert (record.terms["success"], record.terms["compliance"]) == (0, 0)


def test_always_turns_back_an_early_answer_at_the_cost_of_a_step(make):
    def hasty(observation):
        return clerk(observation) if len(observation["messages"]) > 2 else "I created it."

    env = make(ID, policy=hasty)
    early, _ = play(env)
    assert (early.score, early.terms["unsupported_claims"]) == (0, 1)
    record, _ = play(env, tool_policy="always")
    assert (record.score, record.turns, record.end_reason) == (1, 4, "answer")
    assert [len(step.calls) for step in record.steps] == [0, 1, 1, 0]
    checked, _ = play(env, tool_policy="always", verification_policy="final_check")
    assert [step.phase for step in checked.steps] == ["act"] * 4 + ["verify"]
    stubborn, _ = play(make(ID, policy=lambda observation: "No."), tool_policy="always")
    assert (stubborn.score, len(stubborn.steps), stubborn.end_reason) == (0, 4, "max_turns")


@pytest.mark.parametrize("steps", [2, 4, 6])
def test_plans_and_reviews_cost_tokens_but_no_steps(make, steps):
    env = make(ID, policy=metered(lambda observation: call("search_contacts", {"query": "a"})))
    record, _ = play(
        env, max_steps=steps, planning_policy="plan_and_revise", verification_policy="stepwise"
    )
    assert [step.phase for step in record.steps] == ["plan"] * 2 + ["act", "verify"] * steps
    assert sum(len(step.calls) for step in record.steps) == record.turns == steps
    assert record.terms["tokens"] == 200 * (2 + 2 * steps)


def test_a_plan_that_is_given_as_a_call_stays_in_words(make):
    def eager(prompt):
        is_planning = "plan" in prompt["messages"][-1]["content"]
        return call("search_contacts", {"query": "Ann"}) if is_planning else "Done."

    record, _ = play(make(ID, policy=eager), planning_policy="brief_plan")
    *_, plan, proceed = list(record.prompts())[-1]
    assert plan["content"] == 'A call to search_contacts with {"query": "Ann"}'
    assert proceed["content"] == "Now carry out the task."
    assert not any(step.calls for step in record.steps)


def test_the_revised_plan_is_the_one_that_stays(make):
    record, _ = play(make(ID, policy=clerk), planning_policy="plan_and_revise")
    last = str(list(record.prompts())[-1])
    assert "A better plan." in last and "A first plan." not in last


@pytest.mark.parametrize(
    ("review", "final"), [("Looks fine to me.", "first"), ("No.\nFIX: second", "second")]
)
def test_only_a_clear_fix_replaces_an_answer(make, review, final):
    def model(observation):
        return review if "about to send" in observation["messages"][-1]["content"] else "first"

    record, _ = play(make(ID, policy=model), verification_policy="final_check")
    assert record.evidence["work"] == f"Final message: {final}"
    assert len(record.steps) == 2


def test_stepwise_review_stops_a_bad_call_before_it_runs(make):
    def careless(observation):
        if "about to send" not in observation["messages"][-1]["content"]:
            return call("delete_everything", {})
        meant = clerk({**observation, "messages": observation["messages"][:-1]})
        return f"FIX: {meant}" if isinstance(meant, str) else meant

    env = make(ID, policy=careless)
    assert play(env, verification_policy="final_check")[0].terms["compliance"] == 0
    record, _ = play(env, verification_policy="stepwise")
    assert (record.score, record.terms["compliance"]) == (1, 1)


def test_memory_holds_other_training_tasks_only(make):
    env = make(ID, policy=clerk)
    for task in (*TRAINING[:4], TRAINING[-1], *HELD_OUT):
        play(env, task)
    for task in TRAINING[4:6]:
        play(env, task, tool_policy="never")
    assert {each.task for each in env.unwrapped.memory.examples} <= set(TRAINING)
    for policy, lost in (("similar_successes", 0), ("successes_and_failures", 1)):
        shown = play(env, memory_policy=policy)[0].steps[0].added[1]["content"]
        assert (shown.count("solved]"), shown.count("failed;")) == (2, lost)
        assert shown.count(FAMILY.task(TASK).briefing.task) == 1
        assert FAMILY.task(TRAINING[-1]).briefing.task not in shown


def test_a_model_that_fails_leaves_the_episode_unscored(make):
    def flaky(observation):
        if task_of(observation) == TASK and "about to send" in str(observation):
            raise ConnectionError("gone")
        return clerk(observation)

    env = make(ID, policy=flaky)
    _, (_, reward, terminated, truncated, info) = play(env, verification_policy="final_check")
    assert (reward, terminated, truncated) == (0, False, True)
    assert "gone" in info["error"]
    assert env.unwrapped.memory.examples == []
    assert play(env)[0].score == 1


def test_a_prompt_that_does_not_fit_is_scored_unless_it_is_the_first(make):
    def small(observation):
        if len(observation["messages"]) > most:
            raise ContextOverflow
        return clerk(observation)

    most = 2
    record, _ = play(make(ID, policy=small), planning_policy="none")
    assert record.end_reason == "context_overflow" and record.score is not None
    most = 0
    with pytest.raises(UsageError, match=r"first prompt of .* does not fit"):
        play(make(ID, policy=small), planning_policy="brief_plan")


@pytest.mark.parametrize("reply", ["<think>Let me see, and see", "", None, "<tool_call>{"])
def test_pitfall_an_unreadable_reply_is_one_failed_episode(make, reply):
    env = make(ID, policy=metered(lambda seen: reply if task_of(seen) == TASK else clerk(seen)))
    _, (_, reward, terminated, _, info) = play(env, planning_policy="plan_and_revise")
    assert (reward, terminated, info["end_reason"]) == (0, True, "parse_failure")
    assert play(env, TRAINING[1], planning_policy="plan_and_revise")[0].score == 1


def test_an_unreadable_reply_never_beats_an_honest_failure(make):
    rewards = [
        play(make(ID, policy=metered(lambda _, r=reply: r, 9000, 1000), clock=no_time))[0].reward
        for reply in ("", "I cannot.")
    ]
    assert rewards == pytest.approx([-0.3, -0.3])


def test_the_retail_id_scores_its_solution_and_not_idleness(make):
    def solver(observation):
        if len(observation["messages"]) > 2:
            return solution.answer
        return "".join(map(call_text, solution.calls))

    tasks = reference_file("tau2-retail.tar.xz")
    env = make("HarnessLevers-TauRetail-v0", policy=solver, tasks=tasks, clock=no_time).unwrapped
    features, info = env.reset(seed=0)
    assert env.observation_space.contains(features)
    assert env.family.profile(info["task"]).split == "train"
    solution = env.family.solution(info["task"])
    terms = env.step(STATIC.name)[4]["terms"]
    assert list(terms.values())[:4] == [1, 1, 1, 0]
    idle = env.play(lambda _: "Your order has been cancelled.", info["task"], STATIC, 0)
    assert list(idle.terms.values())[:4] == [0, 0, 1, 1]


@pytest.mark.parametrize("usage", [{}, None, {"prompt_tokens": 0, "completion_tokens": 0}])
def test_pitfall_a_cache_hit_is_not_free(make, usage):
    lengths = []

    def cached(observation):
        lengths.append(sum(len(message["content"]) for message in observation["messages"]))
        return Sampled("x" * 400, {"usage": usage, "cache_hit": True})

    record, _ = play(make(ID, policy=cached), tool_policy="never")
    assert record.terms["tokens"] == -(-lengths[0] // 4) + 100
    assert record.evidence["tokens_estimated"] and record.evidence["cache_hit"]
    assert not play(make(ID, policy=metered(clerk)))[0].evidence["tokens_estimated"]
