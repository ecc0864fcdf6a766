"""The env: its masks, features, reward and failures. Every model here is scripted."""

import json

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from harness_gym.controllers.mdp import ACTIONS, State, play_episode
from harness_gym.controllers.mdp.prompts import draft_text
from harness_gym.controllers.mdp.scripts import Exploring, base_script
from harness_gym.envs.crm.family import CRMWorld
from harness_gym.rollouts import ContextOverflow, EpisodeRecord, Sampled
from harness_space import UsageError
from support.chat import tool_names
from support.drafting import asked, improves_after_a_check, solves, take
from support.small_tasks import PROBLEM, QUESTION, TABLE_TASKS, write_lines
from support.tasks import reference_file

CRM = "HarnessMDP-CRM-v1"
OWN_TASKS = {"HumanEval": [PROBLEM], "HotpotQA": [QUESTION], "DBBench": TABLE_TASKS}


@pytest.fixture
def start(make):
    def start(policy, task="delete-000", **arguments):
        env = make(CRM, policy=policy, **arguments)
        env.reset(seed=0, options={"task": task})
        return env

    return start


@pytest.fixture
def own(make, tmp_path):
    def own(name, policy):
        tasks = write_lines(tmp_path / "tasks.jsonl", OWN_TASKS[name])
        return make(f"HarnessMDP-{name}-v1", tasks=tasks, policy=policy)

    return own


def in_turn(*replies):
    """A model that gives these replies, and keeps its prompts."""

    def model(prompt):
        model.prompts.append(asked(prompt))
        return replies[min(len(model.prompts), len(replies)) - 1]

    model.prompts = []
    return model


def test_each_small_family_has_an_id():
    names = {name.split("-")[1] for name in gym.registry if name.startswith("HarnessMDP-")}
    assert names == {"CRM", "HumanEval", "HotpotQA", "DBBench", "TauRetail"}


@pytest.mark.parametrize("native_tools", [True, False])
def test_tools_are_offered_natively_or_else_in_text(start, native_tools):
    prompts = []
    env = start(lambda prompt: prompts.append(prompt) or "Done.", native_tools=native_tools)
    take(env, "call-tool draft revise")
    assert len(prompts) == 3
    for prompt in prompts:
        assert ("delete_contact" in tool_names(prompt)) == native_tools
        assert ("delete_contact" in prompt["messages"][0]["content"]) != native_tools


@pytest.mark.filterwarnings("ignore:.*out of date")
def test_the_first_version_describes_tools_in_text(make):
    assert not make("HarnessMDP-CRM-v0", policy=solves).unwrapped.native_tools


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["CRM", *OWN_TASKS])
def test_check_env(make, own, name):
    env = make(CRM, policy=solves) if name == "CRM" else own(name, lambda prompt: "Answer: no")
    check_env(env.unwrapped)
    assert (env.action_space, env.observation_space.shape) == (gym.spaces.Discrete(7), (17,))


@pytest.mark.parametrize("name", OWN_TASKS)
def test_base_scores_the_reference_solution_and_nothing_else(own, name):
    reply = [""]
    env = own(name, lambda prompt: reply[0])
    family = env.unwrapped.family
    for task in family.task_ids:
        base = base_script(family.domain, family.profile(task).is_code)
        reply[0] = draft_text(family.solution(task))
        assert play_episode(env, base, task=task).score == 1
        reply[0] = "I do not know."
        assert (
            play_episode(env, lambda s, _: "submit" if s.draft else "draft", task=task).score == 0
        )


def test_retail_is_not_won_by_never_drafting(make):
    reply = ["Goodbye."]
    tasks = f"{reference_file('tau2-retail.tar.xz')}:all"
    env = make("HarnessMDP-TauRetail-v1", tasks=tasks, policy=lambda prompt: reply[0])
    check_env(env.unwrapped)
    family, base = env.unwrapped.family, base_script("tau-retail", False)
    idle = next(task for task in family.task_ids if not family.task(task).expected)
    assert play_episode(env, base, task=idle).score == 1
    assert play_episode(env, lambda *_: "observe", task=idle).score == 0
    busy = next(task for task in family.task_ids if family.task(task).expected)
    assert play_episode(env, base, task=busy).score == 0
    reply[0] = draft_text(family.solution(busy))
    assert play_episode(env, base, task=busy).score == 1


def test_the_features_follow_their_definitions():
    state = State(
        steps=3,
        last_action="check",
        draft="x" * 125,
        coverage=0.75,
        errors=1,
        cost=0.5,
        cost_budget=2,
        facts=4,
        supported_share=0.5,
    )
    numbers = [0.3, 1, 0.25, 0.75, 0.25, 0.1, 0.25, 0.7, 0.4, 0.5]
    assert state.features() == pytest.approx([*numbers, 0, 0, 0, 0, 1, 0, 0])
    assert State().features().tolist() == [0] * 7 + [1] + [0] * 9
    assert State(is_code=True).features()[8:10].tolist() == [-1, 0]
    tested = State(is_code=True, tests_passed=3, tests_failed=1, facts=9)
    assert tested.features()[8:10] == pytest.approx([0.75, 0.2])
    spent = State(steps=30, draft="x" * 900, errors=30, cost=7, facts=50)
    assert spent.features()[:9].tolist() == [1, 1, 1, 0, 0, 1, 1, 0, 1]


@pytest.mark.parametrize("action", ["check", "revise", "submit"])
def test_an_illegal_action_becomes_the_first_legal_one(start, action):
    env = start(solves)
    features, reward, terminated, _, info = take(env, action)
    assert (info["action"], reward, terminated, features[10]) == ("observe", 0, False, 1)
    assert info["action_mask"].tolist() == [True] * 4 + [False] * 3
    assert take(env, "draft")[4]["action_mask"].all() and env.unwrapped.action_masks().all()


def test_a_check_keeps_its_coverage_until_the_next_and_informs_a_revision(start):
    env = start(improves_after_a_check)
    assert take(env, "draft check")[0][3:5] == pytest.approx([0.8, 0.2])
    assert take(env, "revise")[0][3:5] == pytest.approx([0.8, 0.2])
    assert take(env, "check")[0][3:5] == pytest.approx([1, 0])
    assert take(env, "submit")[1:4] == (1, True, False)
    assert take(start(improves_after_a_check), "draft revise check submit")[1] == 0


def test_an_older_drafts_faults_are_not_shown(start):
    model = in_turn("One.", "Two.", "Three.")
    take(start(model), "draft check revise revise")
    assert ["Not met" in prompt for prompt in model.prompts] == [False, True, False]
    assert "Your draft:\nTwo." in model.prompts[2]


def test_only_the_submitted_drafts_calls_count(start):
    env = start(solves, "create-000")
    assert take(env, "draft check revise check draft submit")[1] == 1
    env = start(solves, "create-000")
    assert take(env, "call-tool draft submit")[1] == 0, "the contact was created twice"


def test_the_hidden_verifier_is_asked_only_at_the_end(start, monkeypatch):
    asked_at = []
    score = CRMWorld.score
    monkeypatch.setattr(CRMWorld, "score", lambda *given: asked_at.append(1) or score(*given))
    env = start(solves)
    take(env, "observe retrieve draft check revise check")
    assert not asked_at
    take(env, "submit")
    assert asked_at == [1]


def test_limits_force_a_scored_submit(start):
    *_, reward, terminated, truncated, info = take(start(solves, max_steps=2), "draft observe")
    assert (reward, terminated, truncated, info["end_reason"]) == (1, True, False, "max_steps")
    assert take(start(solves, max_steps=2), "observe observe")[1:4] == (0, True, False)
    assert take(start(solves, max_steps=2), "draft submit")[4]["end_reason"] == "submit"

    def priced(prompt):
        return Sampled(solves(prompt), {"usage": {"prompt_tokens": 1000, "completion_tokens": 50}})

    env = start(priced, prices=(100, 3000), cost_budget=0.5)
    assert take(env, "draft")[0][6] == pytest.approx(0.5)
    _, reward, terminated, _, info = take(env, "draft")
    assert (reward, terminated, info["end_reason"]) == (1, True, "budget_exceeded")
    with pytest.raises(gym.error.ResetNeeded):
        take(env, "observe")
    assert take(start(solves), "draft")[4]["cost"] > 0


def test_partial_credit_changes_the_reward_and_not_the_score(make, tmp_path):
    tasks = write_lines(tmp_path / "tasks.jsonl", [QUESTION])
    env = make("HarnessMDP-HotpotQA-v1", tasks=tasks, policy=in_turn("Blue"), partial_credit=True)
    record = play_episode(env, base_script("hotpotqa", False))
    assert (record.score, record.reward) == (0, pytest.approx(2 / 3))


def test_code_is_revised_with_the_errors_of_its_public_tests(own):
    model = in_turn("def double(n):\n    return 0", "def double(n):\n    return 2 * n")
    record = play_episode(own("HumanEval", model), base_script("humaneval", True))
    assert record.score == 1
    assert record.detail == "Actions: observe, draft, check, revise, check, submit."
    assert record.evidence["mdp"]["moves"][3]["features"][8:10] == pytest.approx([0.5, 0.2])
    assert "Not met: double(2)" in model.prompts[1] and "21" not in model.prompts[1]


def test_tool_calls_give_facts_or_errors(start):
    search = {"name": "search_contacts", "arguments": json.dumps({"query": "a"})}
    native = {"role": "assistant", "content": None, "tool_calls": [{"function": search}]}
    model = in_turn("No call.", '<tool_call>{"name": "fly"}</tool_call>', native, "Done.")
    env = start(model)
    assert take(env, "call-tool call-tool")[0][[5, 8]] == pytest.approx([0.2, 0])
    assert take(env, "call-tool draft")[0][[5, 8]] == pytest.approx([0.2, 0.1])
    assert "fly: There is no such tool" in model.prompts[2]
    assert "search_contacts" in model.prompts[3] and "fly" not in model.prompts[3]


@pytest.mark.parametrize(
    "reply", ["", None, 7, "<think>hm", "<tool_call>{", "x" * 2_000_000], ids=range(6)
)
def test_an_unusable_reply_is_an_error_and_leaves_the_draft(start, reply):
    env = start(in_turn(reply, "Kept.", reply))
    assert take(env, "draft")[0][[1, 5]] == pytest.approx([0, 0.1])
    assert take(env, "draft revise")[0][[1, 5]] == pytest.approx([1, 0.2])
    assert env.unwrapped.episode.state.draft == "Kept."


def failing(error):
    def model(prompt):
        if "Your draft" in asked(prompt):
            raise error
        return solves(prompt)

    return model


def test_a_model_that_fails_leaves_the_episode_unscored(start):
    env = start(failing(ConnectionError("gone")))
    _, reward, terminated, truncated, info = take(env, "draft revise")
    assert (reward, terminated, truncated, info["end_reason"]) == (0, False, True, "error")
    assert info["error"] == "the policy failed: ConnectionError: gone"


def test_a_prompt_that_overflows_is_no_way_out_of_a_score(start):
    _, reward, terminated, _, info = take(start(failing(ContextOverflow())), "draft revise")
    assert (reward, terminated, info["end_reason"]) == (1, True, "context_overflow")


@pytest.mark.parametrize("method", ["__init__", "check", "grade"])
def test_a_world_that_fails_gives_0_unless_it_never_opened(make, monkeypatch, method):
    monkeypatch.setattr(CRMWorld, method, lambda *_: 1 / 0)
    record = play_episode(make(CRM, policy=solves), base_script("crm", False))
    assert record.score == record.reward == (None if method == "__init__" else 0)
    assert "ZeroDivision" in record.detail + record.error


def test_the_loop_honours_wrappers(make):
    script = base_script("crm", False)
    doubled = gym.wrappers.TransformReward(make(CRM, policy=solves), lambda reward: 2 * reward)
    record = play_episode(doubled, script, task="delete-000")
    assert (record.score, record.reward) == (1, 2)
    record = play_episode(make(CRM, policy=solves, max_episode_steps=1), script, task="delete-000")
    assert (record.score, record.end_reason, record.turns) == (0, "time_limit", 1)


def test_random_play_ends_in_bounds_and_repeats_from_its_seed(make):
    env, random = make(CRM, policy=improves_after_a_check), Exploring(None, 1)
    taken = set()
    for seed in range(40):
        record = play_episode(env, random, seed=seed)
        moves = record.evidence["mdp"]["moves"]
        assert record.score in (0, 1) and len(moves) <= 10
        assert all(np.float32(move["features"]) in env.observation_space for move in moves)
        assert not any(move["replaced"] for move in moves)
        assert play_episode(env, random, task=record.task, seed=seed) == record
        assert EpisodeRecord.from_dict(json.loads(json.dumps(record.to_dict()))) == record
        taken |= {move["action"] for move in moves}
    assert taken == set(ACTIONS)


@pytest.mark.parametrize(
    "arguments",
    [
        {"policy": None},
        {"max_steps": 0},
        {"cost_budget": 0},
        {"cost_budget": float("nan")},
        {"prices": 3},
        {"prices": (1, -1)},
        {"partial_credit": "no"},
    ],
)
def test_bad_arguments_are_refused(make, arguments):
    with pytest.raises(UsageError, match=next(iter(arguments)).rstrip("s")):
        make(CRM, **{"policy": solves, **arguments})


def test_bad_actions_and_options_are_refused(start):
    env = start(solves).unwrapped
    for action in (7, -1, 1.5, "draft"):
        with pytest.raises(UsageError, match="the action must be"):
            env.step(action)
    assert env.step(np.array(3))[4]["action"] == "draft"
    with pytest.raises(UsageError, match="Did you mean"):
        env.reset(options={"task": "delete-00"})
    with pytest.raises(UsageError, match="no option 'harness'"):
        env.reset(options={"harness": "S0T0O0C0W0"})
