"""The real programs, in the sandbox, against a scripted endpoint on loopback."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from harness_gym.blackbox import Agent, Lineup, load_adapter
from harness_gym.policies import OpenAIPolicy
from support.chat import call, tool_names
from support.model_server import OVERFLOW, ModelServer
from support.pages import examples
from support.tasks import PROJECT, require_backend, write_task

pytestmark = pytest.mark.heavy
PROMPT = '- Add one to the "number" in n.txt, café,\nand write it to answer.txt.'
ADD_ONE = "echo $(($(cat n.txt) + 1)) | tee answer.txt; ls -A"


def program_of(name):
    require_backend("bubblewrap")
    program = load_adapter(name).program
    installed = PROJECT / ".venv-agents" / name / "bin" / program
    if installed.exists():
        return installed
    if name in ("mini-swe-agent", "opencode"):
        pytest.skip("run tests/heavy/blackbox/install-agents.sh first")
    if shutil.which(program) is None:
        pytest.skip(f"{program} is not on PATH")
    return Path(shutil.which(program))


def solver(request):
    """Uses whichever shell the program offers, then ends in that program's way."""
    names = tool_names({"tools": request.get("tools", [])})
    shell = next((name for name in names if name in ("bash", "Bash", "exec")), None)
    if shell and not any(message["role"] == "tool" for message in request["messages"]):
        return call(shell, {"command": ADD_ONE})
    if names == ["bash"]:
        return call("bash", {"command": "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"})
    return "Done."


@pytest.mark.parametrize("name", ["mini-swe-agent", "opencode", "openclaw", "claude-code"])
def test_it_solves_a_task(make, tmp_path, name):
    lineup = Lineup([Agent(name, program_of(name))])
    write_task(tmp_path / "t", inputs={"n.txt": "41\n"}, user_query=PROMPT)
    env = make(tasks=tmp_path, **lineup.env_kwargs)
    with ModelServer(solver, api_key="sk-stays-outside") as server:
        policy = OpenAIPolicy(server.model, server.url, "sk-stays-outside")
        record = lineup.play(env, policy, task="t", harness=lineup.names[0])
    assert (record.score, record.end_reason, record.turns, record.error) == (1, "answer", 2, "")
    *_, prompt = record.prompts()
    assert any(PROMPT in message["content"] for message in prompt)
    [result] = [message["content"] for message in prompt if message["role"] == "tool"]
    assert "42\nanswer.txt\nn.txt" in result.replace("\\n", "\n")


def test_opencode_compacts_when_the_prompt_is_too_long(make, tmp_path):
    lineup = Lineup([Agent("opencode", program_of("opencode"))])
    env = make(tasks=write_task(tmp_path / "t", inputs={"n.txt": "41\n"}), **lineup.env_kwargs)
    replies = iter([call("bash", {"command": ADD_ONE}), OVERFLOW, "A summary.", "Done."])
    with ModelServer(lambda _: next(replies)) as server:
        policy = OpenAIPolicy(server.model, server.url, retries=0)
        record = lineup.play(env, policy, task="t", harness=lineup.names[0])
    assert [step.phase for step in record.steps] == ["act", "summarize", "act"]
    assert (record.score, record.end_reason, record.turns) == (1, "answer", 2)


def test_the_pages_command_puts_both_in_one_report(tmp_path):
    links = tmp_path / "bin"
    links.mkdir()
    for program in map(program_of, ("mini-swe-agent", "opencode")):
        (links / program.name).symlink_to(program)
    path = os.pathsep.join([str(links), os.path.dirname(sys.executable), os.environ["PATH"]])
    with ModelServer(solver) as server:
        variables = {**os.environ, "PATH": path, "MODEL": server.model, "URL": server.url}
        [command] = examples("docs/own-agent.md", "bash")
        subprocess.run(["bash", "-c", command], env=variables, cwd=tmp_path, check=True)
    summary = json.loads((tmp_path / "runs/agents/summary.json").read_text())
    assert list(summary["harnesses"]) == ["mini-swe-agent@2.4.6", "opencode@1.19.5"]
    assert (summary["episodes"], summary["unscored"]) == (2, 0)
