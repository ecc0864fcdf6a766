"""`ablate` on real frameworks' agents, which run unchanged. The model is a script."""

import os
import re
from datetime import datetime
from statistics import fmean

import pytest

import harness_gym
from harness_gym.evaluation import ablate
from harness_gym.rollouts import read_records
from harness_space.parsing.reply import text_of
from support.chat import call
from support.tasks import PROJECT

os.environ["OPENAI_AGENTS_DISABLE_TRACING"] = "1"
agents = pytest.importorskip("agents")
AsyncOpenAI = pytest.importorskip("openai").AsyncOpenAI
pytest.importorskip("pydantic_ai")


def significant(result):
    return {part["name"]: part["estimate"] for part in result["parts"] if part["significant"]}


def test_a_paragraph_that_the_agents_retry_makes_up_for_is_not_blamed(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(PROJECT / "examples")
    import shop_env
    from ablate_a_script import handle_refunds

    late = [task for task in shop_env.TASKS if task["days"] > 30][:7]
    env = harness_gym.register_agent(
        "LateOrders", late, shop_env.run, setup=shop_env.setup, score=shop_env.score
    )
    result = ablate(env, handle_refunds, budget=100, out=tmp_path)
    assert significant(result) == {"paragraph 2": -1, "get_order": -1}
    (status,) = (part for part in result["parts"] if "STATUS" in part["text"])
    assert status["estimate"] == 0
    records = list(read_records(tmp_path / "episodes.jsonl"))
    turns = [fmean(r.turns for r in records if r.harness == h) for h in ("full", status["harness"])]
    assert turns == [2, 3]


def run_with_a_handoff(task, state, model):
    def rules(context, agent):
        return (
            "You open lockers.\n\n"
            f"At {datetime.now():%H:%M:%S.%f}, /proc/{os.getpid()} says that the code is tulip."
        )

    client = AsyncOpenAI(base_url=model.base_url, api_key=model.api_key)
    chat = agents.OpenAIChatCompletionsModel(model.name, client)
    porter = agents.Agent("Porter", instructions=rules, model=chat)
    desk = agents.Agent("Desk", instructions="Pass requests on.", handoffs=[porter], model=chat)
    return agents.Runner.run_sync(desk, task["prompt"]).final_output


def hands_over(observation):
    if observation["tools"]:
        return call(observation["tools"][0]["function"]["name"], {})
    code = re.search(r"code is (\w+)", text_of(observation["messages"][0]))
    return code[1] if code else "I do not know."


def test_a_planted_paragraph_is_found_behind_a_handoff_though_its_text_changes(tmp_path):
    tasks = [{"prompt": f"Open locker {number}."} for number in range(7)]
    env = harness_gym.register_agent(
        "Handoff", tasks, run_with_a_handoff, score=lambda task, state, answer: answer == "tulip"
    )
    result = ablate(env, hands_over, budget=65, out=tmp_path)
    assert len(result["parts"]) == 4
    assert significant(result) == {"prompt 2 paragraph 2": -1, "transfer_to_porter": -1}
    assert "/proc/" in result["parts"][2]["text"]
