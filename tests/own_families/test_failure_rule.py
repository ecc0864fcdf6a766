"""An episode is unscored only when the cause does not depend on what the policy did."""

import asyncio
import io
import sys
import urllib.error
from itertools import count

import gymnasium as gym
import pytest
import requests

from harness_gym import register_tasks, register_text_env
from harness_gym.envs import HarnessEnv
from harness_gym.evaluation import evaluate
from harness_gym.integrations import play_row
from harness_gym.rollouts import (
    CollectionError,
    ContextOverflow,
    Job,
    collect,
    read_records,
    run_episode,
)
from harness_space import UsageError
from support.chat import call
from support.model_server import ModelServer
from support.playing import BASE, use
from support.scripted_models import adder
from support.tally import Tally

pytestmark = pytest.mark.filterwarnings("ignore:.*so that episode scores 0")


def sums(score, tasks=20):
    return register_tasks("Sums", [f"{number}" for number in range(tasks)], score=score)


def number_of(observation):
    return int(observation["messages"][1]["content"].split()[0])


def is_four(task, state, answer):
    return int(answer) == 4


def true_or_nothing(task, state, answer):
    if answer == "4":
        return True


def raising(error, times=99):
    """A function that raises so many times, and then gives 1."""
    tries = count()

    def work(*arguments, **named):
        if next(tries) < times:
            raise error
        return 1

    return work


def with_status(status):
    response = requests.Response()
    response.status_code = status
    return requests.HTTPError(response=response)


@pytest.mark.parametrize(
    ("score", "tasks", "right", "reason"),
    [
        (is_four, 20, 16, "ValueError: invalid literal"),
        (true_or_nothing, 24, 20, "not None"),
        (lambda task, state, answer: answer == "4" or sys.exit(1), 20, 16, "SystemExit"),
    ],
)
def test_an_answer_that_breaks_the_scorer_scores_0(tmp_path, score, tasks, right, reason):
    def policy(observation):
        return "4" if number_of(observation) < right else "no idea"

    summary = evaluate(sums(score, tasks), policy, out=tmp_path, harnesses=BASE)
    assert (summary["score"], summary["unscored"]) == (pytest.approx(right / tasks), 0)
    failed = [record for record in read_records(tmp_path) if record.scorer_failed]
    assert len(failed) == tasks - right and all(reason in record.detail for record in failed)


@pytest.mark.parametrize("score", [is_four, true_or_nothing])
def test_running_again_gives_no_second_try(tmp_path, score):
    replies = count()

    def right_half_the_time(observation):
        return "no idea" if next(replies) % 2 else "4"

    for _ in range(3):
        summary = evaluate(sums(score), right_half_the_time, out=tmp_path, harnesses=BASE)
        assert summary["score"] == 0.5
    assert next(replies) == 20


@pytest.mark.parametrize("first_run", [0, 12])
def test_a_scorer_that_always_fails_stops_the_run_and_leaves_no_zeros(tmp_path, first_run):
    key = ["anser"]

    def score(task, state, answer):
        return {"answer": answer}[key[0]] == "4"

    env, out = sums(score, 60), tmp_path / "episodes.jsonl"
    jobs = [Job(f"task-{number}", BASE, 0) for number in range(1, 61)]
    assert len(list(collect(env, lambda _: "4", jobs[:first_run], out=out))) == first_run
    with pytest.raises(CollectionError, match=r"(?s)first 20 episodes.*in score.*KeyError"):
        list(collect(env, lambda _: "4", jobs, out=out))
    assert not list(read_records(out))
    key[0] = "answer"
    assert [record.score for record in collect(env, lambda _: "4", jobs, out=out)] == [1] * 60


def test_a_scorer_that_has_worked_once_stops_no_run_and_no_rerun(tmp_path):
    env, out = sums(is_four, 60), tmp_path / "episodes.jsonl"
    jobs = [Job(f"task-{number}", BASE, 0) for number in range(1, 61)]
    list(collect(env, lambda _: "5", jobs[:1], out=out))
    assert [record.score for record in collect(env, lambda _: "?", jobs[1:], out=out)] == [0] * 59


def test_a_scorer_that_always_fails_stops_a_trainer(make):
    env_id = register_tasks("Trained", ["Say 4."], score=is_four)
    row = {"task": "task-1", "harness": BASE, "seed": 0, "hash": make(env_id).unwrapped.row_hash}

    def reward():
        return asyncio.run(play_row(row, server.url, None, server.model, env=env_id)).reward

    with ModelServer(lambda request: "no idea") as server:
        assert [reward() for _ in range(19)] == [0] * 19
        for _ in range(2):
            with pytest.raises(UsageError, match="first 20 episodes"):
                reward()


class APIConnectionError(Exception):
    """As OpenAI's and Anthropic's clients have it."""


OUTAGES = [
    ConnectionRefusedError(),
    requests.ConnectionError(),
    APIConnectionError(),
    urllib.error.HTTPError("", 503, "", {}, io.BytesIO()),
    with_status(429),
    LookupError("named in unscored_on"),
]


@pytest.mark.parametrize("error", OUTAGES, ids=repr)
@pytest.mark.parametrize("where", ["score", "tool", "user", "text env"])
def test_an_outage_is_retried_and_then_unscored(where, error):
    def played(times):
        fail, named = raising(error, times), {"unscored_on": LookupError}

        def act(command: str):
            return fail()

        class Game:
            def reset(self):
                return "Go."

            def step(self, command):
                return "Over.", fail(), True, {}

        hooks = {
            "score": {"score": fail},
            "tool": {"tools": [act], "score": lambda task, state, answer, calls: len(calls)},
            "user": {"user": lambda *_: fail() and None, "score": lambda *_: 1},
        }
        if where in hooks:
            env = register_tasks("Own", ["Go."], **hooks[where], **named)
        else:
            env = register_text_env("Own", Game, **named)
        replies = iter([call("act", {"command": "go"}), "Done."])
        return run_episode(gym.make(env), lambda _: next(replies), harness=BASE)

    assert played(times=3).score == 1
    record = played(times=4)
    assert record.score is None and type(error).__name__ in record.error


@pytest.mark.parametrize("error", [TimeoutError(), BrokenPipeError(), with_status(500)], ids=repr)
def test_what_an_answer_can_cause_is_no_outage(own, error):
    assert own(score=raising(error, times=1)).step("Done.")[1:4] == (0, True, False)


@pytest.mark.parametrize(
    "answer", ["raise ConnectionError", "def solve(): raise ConnectionResetError", "exit()"]
)
def test_a_policy_s_code_cannot_feign_an_outage(own, answer):
    def score(task, state, answer):
        exec(answer, names := {})
        return names["solve"]()

    assert own(score=score).step(answer)[1:4] == (0, True, False)


@pytest.mark.parametrize("arguments", [{"host": "nowhere"}, {"page": "http://nowhere"}])
def test_a_connection_to_a_server_of_the_policy_s_choice_is_a_tool_error(own, arguments):
    def fetch(host: str = "", page: str = ""):
        raise ConnectionRefusedError("refused")

    assert (
        use(own([fetch]), "fetch", **arguments).output == "Error: ConnectionRefusedError: refused"
    )


def test_a_move_that_breaks_a_text_env_erases_no_penalty(make):
    class Costly:
        def reset(self):
            return "Name a number."

        def step(self, command):
            return "No.", -float(command), False, {}

    env = make(register_text_env("Costly", Costly))
    env.reset(options={"harness": BASE})
    statuses = [use(env, "act", command=move).status for move in ("3", "three", "nan")]
    assert (statuses, env.step("Done.")[1]) == (["ok", "failed", "failed"], -3)


@pytest.mark.parametrize("error", [ContextOverflow(), ValueError("refused")], ids=repr)
def test_a_history_that_the_summarizer_cannot_take_is_summarized_mechanically(error):
    def summarizer(observation):
        return raising(error)() if len(observation["messages"]) > 1 else "OK"

    env = HarnessEnv(Tally, summarizer=summarizer)
    assert run_episode(env, lambda seen: adder(seen, 1), harness="S0T0O0C1W0").score == 1
