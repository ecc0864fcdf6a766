"""`ablate`, `evaluate` and the ladder on an agent with a loop of its own. Models are scripts."""

import json
import random
import re
import urllib.request
from datetime import datetime, timedelta

import pytest

import harness_gym
from harness_gym.evaluation import ablate, evaluate, evaluate_ladder
from harness_gym.evaluation.ablation.own_loop import OwnLoopAgent
from harness_gym.report.causes import cause_of
from harness_gym.report.transcripts import entries_of
from harness_gym.rollouts import EpisodeRecord, StepRecord, read_records
from harness_space import UsageError
from harness_space.parsing.reply import text_of
from harness_space.steps import CallLog

CUSTOMERS = ["Ada Byron", "Ben Okri", "Cy Twombly", "Di Lane", "Ed Wood", "Flo Rida", "Gus Hall"]
TASKS = [{"prompt": f"Open locker {n}.\n\nThanks.", "who": who} for n, who in enumerate(CUSTOMERS)]
ASK = {"name": "get_code", "description": "Get the code from the porter.", "parameters": {}}


def run(task, state, model):
    """Its sub-agent knows the code only from a paragraph that has a time and a path in it."""

    def ask(messages, tools=()):
        body = {"model": model.name, "messages": messages}
        body |= (
            {"tools": [{"type": "function", "function": tool} for tool in tools]} if tools else {}
        )
        headers = {"Authorization": f"Bearer {model.api_key}", "Content-Type": "application/json"}
        url = f"{model.base_url}/chat/completions"
        with urllib.request.urlopen(
            urllib.request.Request(url, json.dumps(body).encode(), headers)
        ) as reply:
            return json.load(reply)["choices"][0]["message"]

    def opening(*paragraphs, user):
        system = {"role": "system", "content": "\n\n".join(paragraphs)}
        return [system, {"role": "user", "content": user}]

    chance = random.SystemRandom()
    now = datetime(2030, 1, 1) + timedelta(hours=chance.randrange(9000))
    code = f"As of {now:%A %d %B, %H:%M}, the code in /tmp/{chance.getrandbits(32):x} is tulip."
    messages = opening(
        "# Desk", "You open lockers.", task["who"], user=f"{task['prompt']}\n\nHurry."
    )
    while (reply := ask(messages, [ASK])).get("tool_calls"):
        said = ask(opening("You are the porter.", code, user="What is the code?"))["content"]
        result = {"role": "tool", "tool_call_id": reply["tool_calls"][0]["id"], "content": said}
        messages += [reply, result]
    return reply["content"]


def reader(observation, name=None):
    messages = observation["messages"]
    text = " ".join(map(text_of, messages))
    found = [
        t["function"] for t in observation["tools"] if "porter" in t["function"]["description"]
    ]
    if found and not any(message["role"] == "tool" for message in messages):
        call = {"id": "1", "function": {"name": name or found[0]["name"], "arguments": "{}"}}
        return {"role": "assistant", "content": "", "tool_calls": [call]}
    return "It is tulip." if "tulip" in text else "I do not know."


@pytest.fixture(scope="module")
def env():
    return harness_gym.register_agent(
        "Lockers", TASKS, run, score=lambda task, state, answer: "tulip" in answer
    )


def test_the_parts_are_found_in_the_requests_and_each_is_taken_out(env, tmp_path):
    result = ablate(env, reader, budget=30, out=tmp_path)
    parts = {part["name"]: part for part in result["parts"]}
    assert {name: part["estimate"] for name, part in parts.items()} == {
        "paragraph 1": 0,
        "paragraph 2": 0,
        "prompt 2 paragraph 1": 0,
        "prompt 2 paragraph 2": -1,
        "user message paragraph 1": 0,
        "get_code": -1,
    }
    assert result["episodes"] <= 30
    assert result["notes"] == [
        "These change between episodes, and are shown as first seen: paragraph 2, "
        "prompt 2 paragraph 2."
    ]
    marks = ["You open lockers", "|".join(CUSTOMERS), "You are the porter", "As of", "Hurry"]
    lacking = dict(zip((part["harness"] for part in parts.values()), marks, strict=False))
    records = [r for r in read_records(tmp_path / "episodes.jsonl") if r.harness in lacking]
    assert {record.harness for record in records} == lacking.keys()
    for record in records:
        text = json.dumps(list(record.prompts()))
        assert [m for m in [*marks, "# Desk"] if not re.search(m, text)] == [
            lacking[record.harness]
        ]

    def never_asked(observation):
        raise AssertionError

    again = ablate(
        env, never_asked, budget=30, out=tmp_path, model=result["model"], keep_scores=True
    )
    assert again["parts"] == result["parts"]


@pytest.mark.parametrize("option", [{"prompt": "Be brief."}, {"harnesses": "S0T1O0"}])
def test_the_agent_is_measured_as_it_is(env, option, tmp_path):
    with pytest.raises(UsageError, match=r"so it takes no --(prompt|harness)"):
        ablate(env, reader, out=tmp_path, **option)


def test_a_sub_agent_that_the_first_episodes_never_met_is_reported():
    def played(prompt):
        step = StepRecord("act", 0, 0, [{"role": "system", "content": prompt}], {})
        return EpisodeRecord("", "", "t", "full", 0, 1, 1, "answer", steps=[step])

    agent = OwnLoopAgent()
    agent.notice(played("You open lockers.\n\nIt is 9:00."))
    agent.find_parts(["t"])
    agent.notice(played("You open lockers.\n\nIt is 10:30."))
    assert agent.notes == []
    agent.notice(played("Write a poem."))
    assert "were not measured" in agent.notes[0]


def remembers(observation):
    return reader(observation, "get_code")


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [("{}", "ok", "agent_failed"), ("{oops", "format_error", "broken_json")],
)
def test_the_cause_of_an_agents_failure_is_named(arguments, status, cause):
    reply = {"tool_calls": [{"function": {"name": "get_code", "arguments": arguments}}]}
    step = StepRecord("act", 0, 0, [], reply, [CallLog(status, "In the agent's own words.")])
    assert (
        cause_of(EpisodeRecord("", "", "t", "S0T0O0", 0, 0, 0, "agent_failed", steps=[step]))
        == cause
    )


@pytest.mark.heavy
def test_an_evaluation_blames_the_tools_and_shows_a_sub_agents_turns_once(env, tmp_path):
    summary = evaluate(env, remembers, limit=2, out=tmp_path)
    effects = {label: effect["estimate"] for label, effect in summary["effects"].items()}
    assert effects == pytest.approx({"S1": 0, "S2": 0, "T1": -1, "T2": -1, "O1": 0, "O2": 0})
    record = next(r for r in read_records(tmp_path / "episodes.jsonl") if r.harness == "S0T0O0")
    entries = entries_of(record)
    assert sum("You open lockers." in entry.text for entry in entries) == 1
    assert [entry.text for entry in entries if entry.role == "notice"] == [
        "Another conversation begins.",
        "An earlier conversation goes on.",
    ]


@pytest.mark.heavy
def test_the_ladder_uses_the_agent_spaces(env, tmp_path):
    ladder = evaluate_ladder(env, remembers, limit=1, out=tmp_path)
    assert [rung["episodes"] for rung in ladder["rungs"]] == [1, 9, 9]
    assert [rung["score"]["estimate"] for rung in ladder["rungs"]] == pytest.approx([1, 1 / 3, 0])
    assert ladder["memorised"]["estimate"] == pytest.approx(1 / 3)
    assert 'under=S0T0O0"' in (tmp_path / "report.html").read_text()
