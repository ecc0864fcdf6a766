"""A low score with a mechanical cause says so first. Every policy here is scripted."""

import shutil
from dataclasses import replace

import gymnasium as gym
import pytest
from gymnasium.envs.registration import EnvSpec

from harness_gym.report import Report
from harness_gym.report.causes import CAUSES, FIXES_IN_TRAINING
from harness_gym.report.curves import CURVES, SAMPLED_EPISODES
from harness_gym.rollouts import Sampled, run_episode
from harness_gym.rollouts.record_file import encode
from harness_space import load_space
from harness_space.parsing.sampled import FILTERED
from support.broken_servers import BROKEN
from support.chat import call
from support.episodes import episode
from support.in_process import run_command
from support.model_server import ModelServer
from support.playing import BASE
from support.tally import TallyWorld, tally_env
from support.tasks import PROJECT


@pytest.mark.parametrize("cause", BROKEN)
def test_eval_leads_with_the_cause_and_its_fix(cause, tmp_path, capsys, monkeypatch):
    monkeypatch.setitem(gym.registry, "Small-v0", EnvSpec("Small-v0", "support.tally:tally_env"))
    reply, headline, fix = BROKEN[cause]
    with ModelServer(reply) as server:
        line = f"eval --env Small-v0 --harnesses {BASE} --limit 2 --max-turns 2"
        line += f" --model {server.model} --base-url {server.url} --out {tmp_path}"
        _, said, _ = run_command(capsys, line)
    first, *rest = said.splitlines()
    assert headline in first
    assert "2 of 2 scored episodes" in first
    assert fix in first
    assert not [line for line in rest if line.startswith("!") or "easier tasks" in line]


def played(*replies, **arguments):
    replies = iter(replies)
    return run_episode(tally_env(**arguments), lambda _: next(replies), task="t0", harness=BASE)


def causes_of(records):
    return {cause["cause"]: cause["episodes"] for cause in Report(records).summary["causes"]}


def test_bad_calls_under_some_harnesses_are_a_finding_and_no_cause():
    lost, won = played(call("add", {}), max_turns=1), episode("t0", BASE, 1.0)
    assert causes_of([lost] * 2 + [won]) == {}
    assert causes_of([lost] * 4 + [won]) == {"unknown_tools": 4}


def test_a_limit_is_a_cause_once_it_is_common_and_only_for_low_scores():
    lost, won = episode("t", BASE, 0.0, end_reason="context_overflow"), episode("t", BASE, 1.0)
    assert causes_of([lost] + [won] * 4) == {"overflow": 1}
    assert causes_of([lost] + [won] * 5) == {}
    assert causes_of([replace(lost, score=0.9)]) == {}


def test_a_training_run_is_told_the_recipe_s_key_and_no_flag(tmp_path, capsys):
    shutil.copy(PROJECT / "tests/samples/curves-v1.json", tmp_path / CURVES)
    lost = episode("t", BASE, 0.0, end_reason="context_overflow")
    (tmp_path / SAMPLED_EPISODES).write_bytes(encode(lost))
    _, said, _ = run_command(capsys, f"report {tmp_path}")
    assert "tokens.response" in said.splitlines()[0]
    assert "--max-tokens" not in (tmp_path / "report/report.html").read_text()
    assert BROKEN.keys() <= FIXES_IN_TRAINING.keys() < CAUSES.keys()


def test_a_wrong_answer_has_no_mechanical_cause():
    assert causes_of([played(call("add_to_tally", {"amount": 1}), "Done.")]) == {}
    assert causes_of([replace(played("Paris."), tools=[])]) == {}


@pytest.mark.parametrize(
    ("cause", "sampling"),
    [
        ("timed_out", {"finish_reason": "length", "timed_out": True}),
        ("filtered", {"call_error": FILTERED}),
    ],
)
def test_a_reply_that_the_server_stopped_is_named(cause, sampling):
    assert causes_of([played(Sampled("", sampling), max_turns=1)]) == {cause: 1}


@pytest.mark.parametrize(
    ("space", "reply"),
    [
        ("evoharness", "I would add 20."),
        ("paper", {"role": "assistant", "content": "", "reasoning_content": "Let me see."}),
        ("paper", "<think>Let me see."),
    ],
)
def test_a_reply_that_is_no_call_at_all_is_not_blamed_on_the_server(space, reply):
    env, base = tally_env(space=space, max_turns=2), load_space(space).base.name
    record = run_episode(env, lambda _: reply, task="t0", harness=base)
    assert causes_of([record]) == {"reply_format": 1}


def test_a_scorer_that_raises_is_counted_and_named(monkeypatch):
    monkeypatch.setattr(TallyWorld, "score", lambda self, ending: 1 / 0)
    with pytest.warns(UserWarning, match="ZeroDivisionError"):
        record = played("Done.")
    assert causes_of([record]) == {"scorer_failed": 1}
    assert Report([record]).summary["mishaps"]["scorer_failures"] == 1
