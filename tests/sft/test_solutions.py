import gymnasium as gym
import pytest

import harness_gym
from harness_gym.sft.solutions import play_solution
from harness_space import UsageError, harness_set

HOTEL = "HarnessScaled-Hotel-v0"


def colour(item: str):
    """Look up an item's colour."""
    return "red"


def played(solution):
    env_id = harness_gym.register_tasks(
        "Solved",
        ["What colour is the hat?"],
        [colour],
        score=lambda task, state, answer, calls: answer == "Red." and len(calls) == 1,
        solution=solution,
    )
    with gym.make(env_id) as env:
        return play_solution(env, "task-1", "S1T2O2C0W1", 0)


async def solve_later(task):
    return (["colour", {"item": "hat"}], "Red.")


@pytest.mark.parametrize("solution", [lambda t: [("colour", {"item": "hat"}), "Red."], solve_later])
def test_a_users_solution_is_played_under_any_harness(solution):
    record = played(solution)
    assert record.score == 1
    assert record.steps[1].reply["tool_calls"][0]["function"]["name"].startswith("fn_")


@pytest.mark.parametrize(
    ("solution", "message"),
    [
        (None, "register them with solution="),
        (lambda task: None, "must be .* not None"),
        (lambda task: [("colour", {"item": "hat"})], "and then the answer"),
        (lambda task: [("color", {"item": "hat"}), "Red."], "color"),
        (lambda: [], r"solution must be a function of \(task\)"),
    ],
)
def test_a_mistake_in_a_solution_is_named(solution, message):
    with pytest.raises(UsageError, match=message):
        played(solution)


@pytest.mark.parametrize("kind", ["Scaled", "HeldOut", "Randomized", "Unseen"])
def test_hotels_solutions_score_in_full_in_two_turns(kind):
    with gym.make(f"Harness{kind}-Hotel-v0", max_turns=2) as env:
        core = env.unwrapped
        for task, harness in zip(core.task_ids, harness_set("train"), strict=False):
            assert play_solution(env, task, harness.name, 0).score == 1


def test_hotels_splits_share_no_request():
    requests = []
    for split in ("train", "validation", "test"):
        with gym.make(HOTEL, tasks=f"hotel:{split}") as env:
            family = env.unwrapped.family
            requests.append({family.task_definition(t)["value"] for t in family.task_ids})
    assert sum(map(len, requests)) == len(set().union(*requests)) > 80


@pytest.mark.parametrize(
    ("task", "calls", "answer", "score"),
    [
        ("test-002", ["get_price"], "That is ${price}.", 1),
        ("test-002", [], "It costs {price}.", 0),
        ("test-002", ["get_price"], "It costs 5 or {price}.", 0),
        ("test-002", ["get_price"], "It costs 1{price}.", 0),
        ("test-002", ["get_price", "book_room"], "{price}", 0),
        ("test-000", ["book_room"], "Done.", 1),
        ("test-000", ["book_room", "book_room"], "Done.", 0),
        ("test-000", ["order_taxi"], "Done.", 0),
        ("test-000", [], "Done.", 0),
    ],
)
def test_hotel_pays_for_the_work_alone(task, calls, answer, score):
    names = {"get_price": "item", "book_room": "guest", "order_taxi": "destination"}
    with gym.make(HOTEL, harnesses="base") as env:
        env.reset(options={"task": task})
        given = env.unwrapped.family.task_definition(task)
        for tool in calls:
            env.step(env.unwrapped.action_for(tool, **{names[tool]: given["value"]}))
        assert env.step(answer.format(**given))[1] == score
