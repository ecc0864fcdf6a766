"""The parts of a real program's prompt are found, and can be taken out. The model is a script."""

import gymnasium as gym
import pytest

from harness_gym.blackbox import Agent, register_program
from harness_gym.evaluation.ablation.own_loop import OwnLoopAgent
from harness_space.parsing.reply import text_of
from support.tasks import PROJECT, require_backend, write_task


def test_codexs_paragraph_with_the_date_and_a_tool_are_left_out(tmp_path):
    require_backend("bubblewrap")
    if not (program := PROJECT / ".venv-agents" / "codex/bin/codex").exists():
        pytest.skip("tests/heavy/blackbox/install-agents.sh has not installed codex")
    for task in "ab":
        write_task(tmp_path / task, user_query=f"Do job {task}.\n\nBe quick.")
    with gym.make(register_program(Agent("codex", program)), tasks=tmp_path) as env:
        agent = OwnLoopAgent.in_env(env.unwrapped, ["a", "b"])
        removed = [p for p in agent.parts if "<current_date>" in p.text or p.name == "view_image"]
        assert len(agent.parts) > 25 and len(removed) == 2
        assert not any("Be quick." in part.text for part in agent.parts)
        record = agent.play(
            env, lambda _: "Done.", task="a", harness=agent.variant(removed), seed=0
        )
    assert record.end_reason == "answer"
    shown = zip(record.steps, record.prompts(), record.tools_shown(), strict=True)
    ((prompt, tools),) = ((prompt, tools) for step, prompt, tools in shown if step.phase == "act")
    text, names = "\n".join(map(text_of, prompt)), [each["function"]["name"] for each in tools]
    is_shown = {
        "paragraph": lambda part: part.text in text,
        "tool": lambda part: part.name in names,
    }
    assert [part for part in agent.parts if not is_shown[part.kind](part)] == removed
