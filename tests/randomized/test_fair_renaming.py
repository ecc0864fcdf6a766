import json
import re

import gymnasium as gym
import pytest

from harness_gym import register_tasks
from harness_gym.envs.core.renaming_check import renaming_report
from harness_space.tools.mentions import Mentions
from support.chat import last_result, tool_names
from support.cli import harness_gym
from support.pages import examples
from support.tally import tally_env

AGENT = '''
from typing import Annotated
import harness_gym

def get_order(order_id: Annotated[int, "Which order."]) -> str:
    """Look up an order."""
    return "It is late. Call issue_voucher to make amends."

def refund(amount: int) -> str:
    """Give money back."""
    return "Done."

def issue_voucher(customer_email: str) -> str:
    return "Sent."

harness_gym.register_tasks(
    "Refunds",
    tasks=[{"id": "t1", "prompt": "Use get_order on order 7."}],
    tools=[get_order, refund, issue_voucher],
    rules=["Always check get_order first."],
    score=lambda task, state, answer: 0,
)
'''
NOTE = "{{ renamed | tojson }}"


@pytest.fixture
def refunds():
    known = set(gym.registry)
    exec(AGENT, {})
    yield
    for env_id in set(gym.registry) - known:
        del gym.registry[env_id]


@pytest.mark.parametrize(
    ("text", "expected", "noted"),
    [
        ("Use get_order, then call `refund`.", "Use A, then call `B`.", []),
        (
            "Look it up with `get_order`; the get_order tool is quick.",
            "Look it up with `A`; the A tool is quick.",
            [],
        ),
        ("Give a refund, and search for get_orders.", None, []),
        ("Open tools/get_order.py and get_order.md.", None, []),
        ("Write a function named get_order.", None, ["get_order"]),
        ("Fix this:\n```\nuse get_order\n```", None, ["get_order"]),
        ("Build a refund tool with a `refund` field.", None, ["refund"]),
    ],
)
def test_a_task_is_rewritten_only_where_a_name_must_mean_the_tool(text, expected, noted):
    names = {"get_order": "A", "refund": "B"}
    note = f"\n\n{json.dumps({name: names[name] for name in noted})}" if noted else ""
    assert Mentions(names, NOTE).in_task(text) == (expected or text) + note
    assert Mentions(names, "").in_task(text) == text


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", ["Randomized", "Unseen"])
def test_names_follow_the_renaming_and_undescribed_ones_keep_their_words(refunds, make, kind):
    env = make(f"Harness{kind}-Refunds-v0")
    for seed in range(24):
        prompt, _ = env.reset(seed=seed, options={"harness": f"S{seed % 3}T{seed // 8}O0C0W0"})
        names = env.unwrapped.episode.dialogue.tools.names
        opening = "\n".join(message["content"] for message in prompt["messages"])
        assert f"Always check {names['get_order']} first." in opening
        assert f"Use {names['get_order']} on order 7." in opening
        voucher = prompt["tools"][tool_names(prompt).index(names["issue_voucher"])]["function"]
        assert "issuevoucher" in re.sub("[_-]", "", voucher["name"]).lower()
        (argument,) = voucher["parameters"]["properties"]
        assert argument.replace("_", "").lower() == "customeremail"
        result = last_result(env.step(env.unwrapped.action_for("get_order", order_id=7))[0])
        assert "Call issue_voucher to make amends." in result
        assert names["issue_voucher"] in result
        env.step("Done.")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("harness", ["S0T1O0C0W0", "S2T2O0C0W0"])
def test_names_follow_the_renaming_in_the_paper_s_space_too(refunds, make, harness):
    env = make("HarnessScaled-Refunds-v0")
    prompt, _ = env.reset(options={"harness": harness})
    names = env.unwrapped.episode.dialogue.tools.names
    system, task = (message["content"] for message in prompt["messages"])
    assert names["get_order"] != "get_order"
    assert f"Always check {names['get_order']} first." in system
    assert task == f"Use {names['get_order']} on order 7."
    result = last_result(env.step(env.unwrapped.action_for("get_order", order_id=7))[0])
    assert result.endswith(f"the tool issue_voucher is available as {names['issue_voucher']}.")
    env.step("Done.")


def test_an_argument_that_a_description_names_keeps_its_name(refunds, make):
    def look_up(order_id: int, depth: int) -> str:
        """Look, if order_id is positive."""

    env = make(register_tasks("Looks", ["Look."], [look_up], score=lambda task, state, answer: 0))
    env.reset(options={"harness": "S0T2O0C0W0"})
    _, shown = env.unwrapped.episode.dialogue.tools.encode("look_up", {"order_id": 1, "depth": 2})
    assert "order_id" in shown and "depth" not in shown


def test_a_class_s_undescribed_argument_is_described_by_its_name():
    env = tally_env()
    assert "Amount." in str(env.reset(options={"harness": "S0T2O0C0W0"})[0]["tools"])
    found = list(renaming_report(env.family, env.space, ["t0"], calls_tools=False))
    assert found and not any(is_unfair for is_unfair, _ in found)


def test_a_space_whose_own_prompt_names_a_renamed_tool_is_warned_of(refunds, make, tmp_path):
    (space := tmp_path / "mine.yaml").write_text(
        "format: 1\nextends: paper\ndefaults: {prompt: {sections: {tip: Use get_order.}}}"
    )
    env = make("HarnessScaled-Refunds-v0", space=space).unwrapped
    with pytest.warns(UserWarning, match="system prompt names the tool get_order"):
        env.reset(options={"harness": "S0T2O0C0W0"})
    assert any(unfair for unfair, _ in renaming_report(env.family, env.space, ["t1"], False))


def test_check_reports_both_kinds(tmp_path):
    (tmp_path / "my_agent.py").write_text(AGENT)
    command, *lines = examples("docs/harnesses.md", "console")[0].splitlines()
    run = harness_gym(*command.split()[2:], "--call-tools", cwd=tmp_path)
    assert run.returncode == 0, run.stderr
    assert set(lines) < set(run.stdout.splitlines())
    assert "note: the tool issue_voucher has no description, so its name becomes" in run.stdout
    assert "note: the task names the tool get_order (first in t1)" in run.stdout
    assert "note: a result names the tool issue_voucher" in run.stdout
