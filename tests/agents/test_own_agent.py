import asyncio
import json
import os
import sqlite3
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import cloudpickle
import pytest

from harness_gym import register_agent
from harness_gym.envs.sandbox.daemon.processes import descendants
from harness_gym.policies.token_policy import Completion, TokenFormat
from harness_gym.rollouts import ContextOverflow, EpisodeRecord, run_episode
from harness_gym.rollouts.replays import first_difference, replay
from harness_gym.sft import chat_rows
from harness_gym.sft.solutions import play_solution
from harness_gym.training.samples import episode_samples
from harness_space import UsageError
from support import own_agent
from support.byte_tokenizer import Bytes
from support.chat import block, call
from support.own_agent import ADD, TASKS, ask
from support.pages import examples

BASE = "S0T0O0"
SOLVE = call("add_numbers", {"right": 40, "left": 2})


def solver(observation):
    if not observation["tools"]:
        return "Some words"
    return "42" if observation["messages"][-1]["role"] == "tool" else SOLVE


class BytesWithCalls(Bytes):
    def apply_chat_template(self, messages, tools, **_):
        def written(message):
            calls = (each["function"] for each in message.get("tool_calls", ()))
            return message["content"] + "".join(block(c["name"], c["arguments"]) for c in calls)

        return super().apply_chat_template([m | {"content": written(m)} for m in messages], tools)


@pytest.fixture
def env_of(make):
    def made(run=own_agent.run, score=own_agent.score, env=None, **options):
        return make(register_agent("Sums", TASKS, run, score=score, **options), **env or {})

    return made


@pytest.fixture
def play(env_of):
    def played(run=own_agent.run, policy=solver, harness=BASE, **options):
        return run_episode(env_of(run, **options), policy, task="t2", harness=harness, seed=0)

    return played


def is_alive(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return False


def test_the_request_is_the_observation_and_the_model_gets_its_own_reply_back(env_of):
    env = env_of()
    first, info = env.reset(options={"task": "t2", "harness": BASE})
    assert first["tools"] == [ADD] and first["messages"][1]["content"] == "Add 2 and 40."
    second, reward, terminated, _, _ = env.step(SOLVE)
    result = {"role": "tool", "tool_call_id": "call_1", "content": "42"}
    assert second["messages"] == [*first["messages"], SOLVE, result]
    assert (reward, terminated) == (0, False)
    _, reward, terminated, truncated, last = env.step("42")
    assert (reward, terminated, truncated) == (1, True, False)
    assert (last["end_reason"], last["turn"], last.keys()) == ("answer", 2, info.keys())


@pytest.mark.parametrize("kind", ["Scaled", "HeldOut", "Randomized", "Unseen"])
def test_a_solution_plays_and_replays_under_each_id(make, kind):
    def solution(task):
        return [("add_numbers", {"left": task["sum"] - 40, "right": 40}), "Done."]

    register_agent("Sums", TASKS, own_agent.run, score=own_agent.score, solution=solution)
    env = cloudpickle.loads(cloudpickle.dumps(make(f"Harness{kind}-Sums-v0").unwrapped))
    try:
        record = play_solution(env, "t1", env.harnesses[-1].name, 0)
        assert (record.score, record.steps[0].calls[0].output) == (1, "41")
        assert record.tools != [ADD] or record.steps[1].added[-1]["content"] != "41"
        assert EpisodeRecord.from_dict(json.loads(json.dumps(record.to_dict()))) == record
        assert first_difference(record, replay(env, record)) == ""
    finally:
        env.close()


def test_a_hidden_name_fails_and_costs_a_turn(play):
    record = play(policy=lambda _: SOLVE, harness="S0T2O0", env={"max_turns": 3})
    assert (record.score, record.end_reason, record.turns) == (0, "max_turns", 3)
    assert {step.calls[0].status for step in record.steps} == {"unknown_tool"}


def test_branches_are_trained_apart_on_the_tokens_sampled_and_a_title_is_not(play):
    def run(task, state, model):
        ask(model, "Write a title for this chat.")
        helper = {"prompt": "Help."}
        return own_agent.run(task, state, model, lambda: own_agent.run(helper, {}, model))

    tokenizer, sampled = BytesWithCalls(), []
    # No template would space a call like this, so tokenizing it again would show.
    odd = '<tool_call>\n{"name":"add_numbers",  "arguments":{"right":40,"left":2}}\n</tool_call>'
    replies = iter(["Sums", odd, odd, "Helped.", "42"])

    def complete(request):
        sampled.append([*tokenizer.encode(next(replies)), tokenizer.eos_token_id])
        return Completion(sampled[-1])

    record = play(run, TokenFormat(tokenizer, 10_000, 200).policy(complete))
    shape = [(step.phase, step.segment) for step in record.steps]
    assert shape == [("side", 0), ("act", 1), ("act", 2), ("act", 2), ("act", 1)]
    assert (record.score, record.turns, len(chat_rows(record))) == (1, 4, 2)
    trained = [
        [token for token, mask in zip(each.response_ids, each.loss_mask, strict=True) if mask]
        for each in episode_samples(record)
    ]
    assert trained == [sampled[1] + sampled[4], sampled[2] + sampled[3]]


def test_a_title_that_is_used_is_a_turn_and_the_user_may_name_side_calls(play):
    def run(task, state, model):
        own_agent.run(task, state, model)
        return ask(model, "Write a title for the report.")["content"]

    assert [step.phase for step in play(run).steps] == ["act"] * 3
    record = play(run, is_side_call=lambda request: not request["tools"])
    assert ([step.phase for step in record.steps], record.turns) == (["act", "act", "side"], 2)


def test_a_retry_gets_the_reply_that_it_missed_and_a_resample_another(play, tmp_path):
    def run(task, state, model):
        with suppress(TimeoutError):
            ask(model, "Count.", timeout=0.1)
        (tmp_path / "gave up").touch()
        replies = [ask(model, "Count."), ask(model, "Count.")]
        replies.append(ask(model, "Count.", **{"X-Stainless-Retry-Count": "1"}))
        return " ".join(reply["content"] for reply in replies)

    def policy(observation, counts=iter("123")):  # noqa: B008
        while not (tmp_path / "gave up").exists():
            time.sleep(0.01)
        return next(counts)

    record = play(run, policy)
    assert (record.evidence["answer"], len(record.steps)) == ("1 2 2", 2)


def sleep_in_a_pool():
    with ThreadPoolExecutor() as pool:
        pool.submit(time.sleep, 60).result()


def swallow_everything():
    for _ in range(60):
        with suppress(BaseException):
            time.sleep(1)


@pytest.mark.parametrize(
    ("trouble", "reason"),
    [
        (lambda: 1 / 0, "agent_failed"),
        (lambda: (_ for _ in ()).throw(ConnectionError()), "agent_failed"),
        (lambda: os._exit(3), "agent_failed"),
        (sleep_in_a_pool, "time_limit"),
        (swallow_everything, "time_limit"),
    ],
)
def test_an_agent_that_raises_or_hangs_scores_0_and_leaves_nothing(
    env_of, tmp_path, trouble, reason
):
    def run(task, state, model):
        child = subprocess.Popen(["sleep", "60"], start_new_session=True)
        (tmp_path / "pids").write_text(f"{os.getpid()} {child.pid}")
        own_agent.run(task, state, model)
        trouble()

    threads, env = threading.active_count(), env_of(run)
    env.reset(options={"task": "t2", "harness": BASE})
    env.step(SOLVE)
    if reason == "time_limit":
        dialogue = env.unwrapped.episode.dialogue
        dialogue._seconds_left = dialogue._world.seconds = 0.3
    _, reward, terminated, _, info = env.step("42")
    assert (reward, terminated, info["end_reason"]) == (0, True, reason)
    for _ in range(500):
        pids = (tmp_path / "pids").read_text().split()
        if is_over := not any(map(is_alive, pids)) and threading.active_count() <= threads:
            break
        time.sleep(0.01)
    assert is_over


def test_closing_the_env_mid_episode_tears_down_and_ends_every_process(env_of, tmp_path):
    before = {each.pid for each in descendants(os.getpid())}
    env = env_of(teardown=lambda state: (tmp_path / "down").touch())
    env.reset()
    started = {each.pid for each in descendants(os.getpid())} - before
    env.close()
    assert len(started) == 2 and not any(map(is_alive, started))
    assert (tmp_path / "down").exists()


def test_what_the_policy_cannot_have_caused_is_unscored(play):
    record = play(lambda task, state, model: 1 / 0)
    assert record.score is None and "before its first turn" in record.error
    assert "ZeroDivisionError" in record.error and not record.steps
    assert "never used the address" in play(lambda task, state, model: "42").error

    def run(task, state, model):
        own_agent.run(task, state, model)
        raise LookupError("the database is away")

    assert play(run, unscored_on=LookupError).error == "Outage: LookupError: the database is away"


@pytest.mark.parametrize("is_async", [False, True])
def test_at_a_limit_the_state_is_scored_as_it_stands(play, is_async):
    def setup(task):
        return {"database": sqlite3.connect(":memory:")}

    async def run(task, state, model):
        return await asyncio.to_thread(own_agent.run, task, state, model)

    async def score(task, state, answer, calls):
        state["database"].execute("select 1")
        return (state["sum"], answer, calls[0].tool) == (42, "", "add_numbers")

    def overflows(observation):
        if len(observation["messages"]) > 2:
            raise ContextOverflow
        return SOLVE

    given = {"run": run if is_async else own_agent.run, "setup": setup, "score": score}
    text_call = block("add_numbers", {"left": 2, "right": 40})
    record = play(policy=lambda _: text_call, env={"max_turns": 2}, **given)
    assert (record.score, record.end_reason, record.turns) == (1, "max_turns", 2)
    record = play(policy=overflows, **given)
    assert (record.score, record.end_reason, record.turns) == (1, "context_overflow", 1)


def test_a_scorer_that_raises_gives_0(play):
    with pytest.warns(UserWarning, match="checker raised"):
        record = play(score=lambda task, state, answer: state["missing"])
    assert record.scorer_failed and "KeyError: 'missing'" in record.detail


def test_no_real_key_reaches_the_agent_and_each_episode_has_its_own(env_of, monkeypatch):
    for name in ("OPENAI_API_KEY", "ANTHROPIC_AUTH_TOKEN", "OPENROUTER_API_KEY", "A_COPY"):
        monkeypatch.setenv(name, "sk-real-secret-of-mine")
    monkeypatch.setenv("SEARCH_API_KEY", "for-a-tool")

    def run(task, state, model):
        ask(model, "Hello.")
        seen = subprocess.check_output("env", text=True)
        assert "real-secret" not in seen and "for-a-tool" in seen
        assert f"OPENAI_BASE_URL={model.base_url}\n" in seen
        assert os.environ["OPENAI_API_KEY"] == os.environ["ANTHROPIC_API_KEY"] == model.api_key
        return model.api_key

    env = env_of(run, lambda task, state, answer: "real-secret" in os.environ["OPENAI_API_KEY"])
    records = [run_episode(env, solver) for _ in range(2)]
    assert [record.score for record in records] == [1, 1], records[0].detail
    assert records[0].evidence["answer"] != records[1].evidence["answer"]


def test_mistakes_are_named(env_of):
    with pytest.raises(UsageError, match=r"run must be a function of \(task, state, model\)"):
        env_of(lambda task: "")
    with pytest.raises(UsageError, match="seconds must be a positive number"):
        env_of(seconds=0)
    with pytest.raises(UsageError, match="Use the space agent"):
        env_of(env={"space": "paper"})


def test_the_manuals_example_runs(make, tmp_path, monkeypatch):
    def answer(prompt, orders, base_url, api_key, name):
        orders.append(ask(SimpleNamespace(**locals()), prompt)["content"])

    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "my_shop", SimpleNamespace(answer=answer))
    (tmp_path / "tasks.csv").write_text("prompt,order\nWhich order?,7\n")
    exec(examples("docs/own-agent.md")[0], names := {})
    env = make(names["env_id"])
    assert [run_episode(env, lambda _, n=n: n).score for n in "78"] == [1, 0]


def test_the_readmes_example_runs(make, tmp_path, monkeypatch):
    def answer(prompt, base_url, api_key, name):
        return ask(SimpleNamespace(**locals()), prompt)["content"]

    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "my_agent", SimpleNamespace(answer=answer))
    (tmp_path / "tasks.csv").write_text("prompt,answer\nWhich order?,7\n")
    exec(examples("README.md")[0], {})
    env = make("HarnessScaled-Mine-v0")
    assert [run_episode(env, lambda _, n=n: f"It is {n}.").score for n in "78"] == [1, 0]


def test_a_row_s_completion_starts_at_the_reply_when_system_messages_are_joined(play):
    def run(task, state, model):
        ask(model, [{"role": role, "content": "Hi."} for role in ("system", "system", "user")])

    [row] = chat_rows(play(run))
    assert row["completion"] == [{"role": "assistant", "content": "Some words"}]


def test_a_module_that_another_thread_is_importing_can_be_used(play, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "slow_tool.py").write_text("import time; time.sleep(0.2); READY = 'yes'")
    threading.Thread(target=import_module, args=["slow_tool"]).start()
    while "slow_tool" not in sys.modules:
        time.sleep(0.001)

    def run(task, state, model):
        ask(model, "Hello.")
        return sys.modules["slow_tool"].READY

    assert play(run).evidence == {"answer": "yes"}


@pytest.mark.parametrize(
    ("route", "more", "is_caught", "complaint"),
    [
        ("/chat/completions", {"n": 2}, False, "n Input should be 1"),
        ("/chat/completions", {"functions": [{}]}, True, "`functions` is not served"),
        ("/embeddings", {}, True, "not /v1/embeddings"),
        ("/messages/count_tokens", {}, False, "not /v1/messages/count_tokens"),
        ("/messages/count_tokens", {}, True, None),
        ("/chat/completions", {"messages": [{"role": "tool"}]}, False, None),
    ],
)
def test_our_own_refusal_never_costs_a_score(play, route, more, is_caught, complaint):
    def run(task, state, model):
        own_agent.run(task, state, model)
        with suppress(OSError if is_caught else ()):
            own_agent.post(model, {"messages": [{"role": "user", "content": "Hi."}], **more}, route)

    if complaint is None:
        assert play(run).score == is_caught
    else:
        with pytest.raises(UsageError, match=complaint):
            play(run)
