import json
import threading
from types import SimpleNamespace

import pytest

from harness_gym.blackbox import Agent, load_adapter, register_program
from harness_gym.blackbox.adapter import PORT
from harness_gym.blackbox.family import Program, env_arguments, play_each
from harness_gym.evaluation import evaluate
from harness_gym.policies import ModelError, OpenAIPolicy
from harness_gym.rollouts import (
    ContextOverflow,
    EpisodeRecord,
    Job,
    collect,
    read_records,
    run_episode,
)
from harness_space import UsageError
from support.benchmarks import ScriptedJudge, write_pinchbench
from support.chat import block, call
from support.cli import harness_gym
from support.model_server import ModelServer
from support.pages import examples
from support.tasks import require_backend, write_task

ENV = "HarnessScaled-ClawGym-v0"
NAME = "my-agent@1.0.0"
BASE = "S0T0O0"
PROMPT = '--help \'"$(touch oops)" {{ key }}\nWrite 42 to answer.txt, café.'


def bash(command):
    return call("bash", {"command": command})


SOLVE = bash("echo 42 > answer.txt")


def script(*replies):
    """Gives a reply for each turn, and then repeats the last."""

    def policy(observation):
        turn = sum(message["role"] == "assistant" for message in observation["messages"])
        reply = replies[min(turn, len(replies) - 1)]
        if isinstance(reply, Exception):
            raise reply
        return reply

    return policy


@pytest.fixture(autouse=True)
def _needs_bubblewrap():
    require_backend("bubblewrap")


@pytest.fixture
def tasks(tmp_path):
    return write_task(tmp_path / "tasks/t", user_query=PROMPT).parent


@pytest.fixture
def run(toy, make, tasks):
    def play(policy, agent=toy / "my-agent.yaml", env=None, task="t", seconds=900, **options):
        env_id = register_program(agent, seconds=seconds)
        made = make(env_id, **{"tasks": tasks, **options, **(env or {})})
        return run_episode(made, policy, task=task, harness=BASE)

    return play


def test_an_episode_is_graded_and_recorded_as_the_model_saw_it(run):
    seen, policy = [], script(bash("echo 42 > answer.txt; ls -A"), "Done.")
    record = run(lambda observation: seen.append(observation) or policy(observation))
    assert (record.score, record.end_reason, record.turns, record.harness) == (1, "answer", 2, BASE)
    assert list(record.prompts()) == [observation["messages"] for observation in seen]
    assert [m["content"] for m in seen[1]["messages"]] == [PROMPT, "", "answer.txt"]
    assert [(step.kept, step.segment) for step in record.steps] == [(0, 0), (1, 0)]
    assert EpisodeRecord.from_dict(json.loads(json.dumps(record.to_dict()))) == record


def test_the_jail_has_no_key_no_checker_and_only_its_loopback(run, tasks, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-real-secret")
    look = f"env; cat ../agent/*; cat {tasks}/t/reward/check.py; echo NET; tail -n+3 /proc/net/dev"
    with ModelServer(script(bash(look), "Done."), api_key="sk-real-secret") as server:
        record = run(OpenAIPolicy(server.model, server.url, "sk-real-secret"))
    found, _, devices = record.steps[1].added[-1]["content"].rpartition("NET\n")
    assert "MY_AGENT_KEY=sk-episode-" in found and "check.py: No such file" in found
    assert "sk-real-secret" not in json.dumps(record.to_dict()) and server.url not in found
    assert "lo:" in devices and "eth" not in devices
    assert record.steps[0].sampling["usage"]["prompt_tokens"] > 0


@pytest.mark.parametrize(
    ("replies", "options", "reason", "turns"),
    [
        ([block("bash", {"command": "echo 42 > answer.txt"}), "Done."], {}, "answer", 2),
        ([SOLVE, "Exit with 1."], {}, "answer", 2),
        ([SOLVE], {"max_turns": 3}, "max_turns", 3),
        ([SOLVE, ContextOverflow()], {}, "context_overflow", 1),
        ([SOLVE, call("bash", {})], {}, "agent_failed", 2),
        ([SOLVE, bash("rm ../relay.sock")], {}, "agent_failed", 2),
        ([bash("echo 42 > answer.txt; (sleep 20; rm *) >&- 2>&- &"), "Done."], {}, "answer", 2),
    ],
)
def test_every_ending_of_the_policys_making_is_scored(run, replies, options, reason, turns):
    record = run(script(*replies), **options)
    assert (record.score, record.end_reason, record.turns) == (1, reason, turns)
    assert ("Traceback" in record.detail) == (reason == "agent_failed")


def test_the_time_limit_counts_the_program_and_not_the_model(run, monkeypatch):
    waited = []
    clock = SimpleNamespace(monotonic=lambda: sum(waited))
    monkeypatch.setattr("harness_gym.envs.agents.episode.time", clock)

    def slow(observation):
        waited.append(1000)
        return script(SOLVE, "Done.")(observation)

    assert run(slow, seconds=500).end_reason == "answer"
    # Now time passes between any two readings, so the first wait uses the limit up.
    clock.monotonic = lambda: waited.append(1000) or sum(waited)
    record = run(script(bash("sleep 60")), seconds=500)
    assert (record.score, record.end_reason, record.turns) == (0, "time_limit", 1)


def test_a_model_that_fails_leaves_the_episode_unscored(run):
    record = run(script(SOLVE, ConnectionError("gone")))
    assert (record.score, record.end_reason, len(record.steps)) == (None, "error", 1)
    assert record.error == "the policy failed: ConnectionError: gone"


@pytest.mark.parametrize("status", [400, 500])
def test_a_request_of_the_policy_s_code_that_the_server_refuses_is_scored(run, status):
    request = json.dumps({"messages": [{"role": "user", "content": "POISON"}]})
    send = f"""python3 -c 'import sys, urllib.request as u
try: u.urlopen("http://127.0.0.1:{PORT}/v1/chat/completions", sys.argv[1].encode())
except OSError as error: print(error.read())' '{request}'"""
    replies = script(bash(send), "I give up.")

    def policy(observation):
        if observation["messages"][0]["content"] == "POISON":
            raise ModelError(f"https://secret.example/v1 answered {status}", status)
        return replies(observation)

    record = run(policy)
    assert (record.score, record.end_reason) == (0, "answer")
    assert "server refused the request" in record.steps[1].added[-1]["content"]
    assert "secret.example" not in json.dumps(record.to_dict())


def test_a_server_that_fails_on_everything_leaves_the_episode_unscored(run):
    replies = [SOLVE]

    def policy(observation):
        if not replies:
            raise ModelError("answered 500", 500)
        return replies.pop()

    assert run(policy).score is None


def test_an_overflow_before_the_first_turn_is_the_users_mistake(run):
    with pytest.raises(UsageError, match=r"first prompt .* does not fit the model \(4096"):
        run(script(ContextOverflow("4096 tokens")))


def test_reasoning_is_relayed_and_a_call_that_was_not_read_is_counted(run):
    attempt = '{"name": "bash", "arguments": {"command": "ls"}}'
    record = run(script({**SOLVE, "reasoning": "Hm."}, attempt))
    assert record.steps[1].added[0]["reasoning"] == "Hm."
    assert [step.unread_calls for step in record.steps] == [0, 1]


def test_a_program_that_never_reaches_the_model_is_unscored(run, toy):
    arguments = ["--endpoint={{ url }}/v2", "--task={{ task }}"]
    adapter = load_adapter(toy / "my-agent.yaml").model_copy(update={"arguments": arguments})
    record = run(script("Done."), Agent(adapter))
    assert record.score is None
    assert "before its first turn" in record.error and "not /v2/chat/completions" in record.error


def test_a_judge_sees_the_programs_calls(run, tmp_path):
    judge = ScriptedJudge({"total": 0.5})
    env = {"tasks": write_pinchbench(tmp_path / "skill", kind="hybrid"), "task_judge": judge}
    policy = script(bash("echo 42 | tee answer.txt"), "Done.")
    assert run(policy, env=env, task="task_01").score == 0.75
    assert 'tee answer.txt"}\nResult: 42\nAnswer: Done.' in judge.questions[0]


def test_other_backends_and_versions_are_refused(run, toy):
    with pytest.raises(UsageError, match="need the bubblewrap sandbox"):
        run(script("Done."), env={"sandbox": "none"})
    adapter = load_adapter(toy / "my-agent.yaml").model_copy(update={"version": "1.0"})
    with pytest.raises(UsageError, match=r"is not version 1.0; it says 'my-agent 1.0.0'"):
        register_program(adapter)


def test_a_missing_helper_is_refused(toy):
    helpers = {"helpers": ["cat", "no-such-helper"]}
    with pytest.raises(UsageError, match="no 'no-such-helper'"):
        register_program(load_adapter(toy / "my-agent.yaml").model_copy(update=helpers))


def test_closing_the_collector_ends_a_running_program(toy, tasks):
    before, env_id = set(threading.enumerate()), register_program(toy / "my-agent.yaml")
    replies, both_asked = [bash("sleep 100"), "Done."], threading.Barrier(2, timeout=60)
    records = collect(
        env_id,
        lambda _: replies[both_asked.wait()],
        [Job("t", BASE, seed) for seed in range(2)],
        env_kwargs={"tasks": tasks},
    )
    assert next(records).end_reason == "answer"
    records.close()
    for thread in set(threading.enumerate()) - before:
        thread.join(40)
        assert not thread.is_alive()


def test_the_command_writes_a_report_and_resumes(toy, tasks, tmp_path):
    with ModelServer(script(SOLVE, "Done.")) as server:
        flags = ["--agent", toy / "my-agent.yaml", "--tasks", tasks, "--out", tmp_path / "out"]
        flags += ["--model", server.model, "--base-url", server.url, "--scripted"]
        dry = harness_gym("blackbox", *flags, "--dry-run")
        assert "A first prompt is about" in dry.stdout and not server.calls, dry.stderr
        first, again = harness_gym("blackbox", *flags), harness_gym("blackbox", *flags, "--json")
    assert first.stdout.count(f"{NAME}: 100") == 1, first.stderr
    assert (json.loads(again.stdout)["score"], server.calls) == (1, 2)
    assert NAME in (tmp_path / "out/report.html").read_text()


def test_a_run_is_not_resumed_with_other_settings_once_it_has_a_score(toy, tasks, tmp_path):
    def run(policy, seconds=900, context_tokens=1000, **edits):
        adapter = load_adapter(toy / "my-agent.yaml").model_copy(update=edits)
        agent = Agent(adapter, context_tokens=context_tokens)
        play = play_each([Program(agent, seconds)])
        given = {"play": play, "outside": [NAME], **env_arguments([agent])}
        return evaluate(ENV, policy, out=tmp_path / "out", model="m", tasks=tasks, **given)

    assert run(script(ConnectionError()), seconds=60)["unscored"] == 1
    assert run(script("Done."))["unscored"] == 0
    for change, complaint in (
        ({"seconds": 60}, "seconds was 900.0 and is now 60.0"),
        ({"context_tokens": 5}, "context_tokens was 1000 and is now 5"),
        ({"environment": {}}, "adapter was"),
    ):
        with pytest.raises(UsageError, match=complaint):
            run(script("Done."), **change)


def test_the_pages_example_runs(toy, monkeypatch):
    monkeypatch.chdir(toy)
    names = {"policy": script("I give up.")}
    exec(examples("docs/own-agent.md")[-1], names)
    assert (names["summary"]["episodes"], names["summary"]["unscored"]) == (2, 0)
    assert {record.harness for record in read_records("runs/my-agent/episodes.jsonl")} == {BASE}
