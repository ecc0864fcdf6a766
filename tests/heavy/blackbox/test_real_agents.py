"""The real programs, in the sandbox, against scripted models.

An episode takes seconds, so a few harnesses stand for all, unless HARNESS_GYM_EVERY_HARNESS is set.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import gymnasium as gym
import pytest

from harness_gym.blackbox import Agent, load_adapter, register_program
from harness_gym.blackbox.agent import RELAY_SOCKET
from harness_gym.rollouts import run_episode
from support.agent_checks import (
    BASE,
    assert_same_requests,
    described,
    number_in_results,
    outcome,
    reader,
    served,
)
from support.chat import call, tool_names
from support.model_server import OVERFLOW, ModelServer
from support.pages import examples
from support.plain_server import plain_server
from support.tasks import PROJECT, require_backend, write_task

pytestmark = pytest.mark.heavy
INSTALLED = ("mini-swe-agent", "opencode", "codex", "pi")
IS_THOROUGH = bool(os.environ.get("HARNESS_GYM_EVERY_HARNESS"))
PROMPT = '- Add one to the "number" in n.txt, café,\nand write it to answer.txt.'
ADD_ONE = "echo $(($(cat n.txt) + 1)) | tee answer.txt; ls -A"


def program_of(name):
    require_backend("bubblewrap")
    program = load_adapter(name).program
    installed = PROJECT / ".venv-agents" / name / "bin" / program
    if installed.exists():
        return installed
    if name in INSTALLED:
        pytest.skip(f"tests/heavy/blackbox/install-agents.sh has not installed {name}")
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


def shell(command):
    about = "Executes? a (given )?bash command|Runs a command in a PTY"
    return described(about, {"command to execute": command})


def write_answer(observation):
    return f"echo {number_in_results(r'number (4.)', observation) + 1} > answer.txt"


def task_in(folder):
    return write_task(folder / "t", inputs={"n.txt": "41\n"}, user_query=PROMPT)


@pytest.fixture(scope="module", params=INSTALLED)
def program(request, tmp_path_factory):
    name, tasks = request.param, task_in(tmp_path_factory.mktemp("tasks"))
    agent = Agent(name, program_of(name))
    submit = shell("echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT")
    end = submit if name == "mini-swe-agent" else "Done."
    model = reader(shell("echo number $(cat n.txt); ls -A"), shell(write_answer), end)
    with gym.make(register_program(agent), tasks=tasks) as env:
        record, requests, replies = served(env, model, harness=BASE)
        assert outcome(record) == (1, "answer", 3, ""), record.detail
        yield SimpleNamespace(**locals())


def test_at_the_base_the_model_gets_what_it_gets_without_us(program):
    with closing(program.env.unwrapped.family.unwrapped.open("t", 0)) as world:
        run = program.agent.prepare(world.sandbox, PROMPT, "key")
        with plain_server(program.replies, world.sandbox.layout.real(RELAY_SOCKET)) as server:
            assert run().exit_code == 0
    assert_same_requests(program.requests, server)
    seen = json.dumps(program.requests[-1]["messages"]).replace("\\\\n", "\\n")
    assert json.dumps(PROMPT)[1:-1] in seen and "number 41\\nn.txt" in seen


@pytest.mark.parametrize("kind", ["Scaled", "Randomized", "Unseen"])
def test_a_model_that_reads_descriptions_scores_the_same_under_every_harness(program, make, kind):
    every = {"harnesses": "all"} if kind == "Scaled" else {}
    env = make(f"Harness{kind}-{program.name}-v0", tasks=program.tasks, **every)
    harnesses = [str(each) for each in env.unwrapped.harnesses]
    if not IS_THOROUGH:
        harnesses = ["S1T1O1", "S2T2O2"] if kind == "Scaled" else harnesses[-1:]
    for seed, harness in enumerate(harnesses):
        record = run_episode(env, program.model, harness=harness, seed=seed)
        assert outcome(record) == outcome(program.record), (harness, record.detail)


def test_a_model_that_remembers_names_falls_under_unseen_ones(program, make):
    model = reader(*(lambda _, reply=reply: reply for reply in program.replies))
    env = make(f"HarnessUnseen-{program.name}-v0", tasks=program.tasks, max_turns=4)
    for harness in env.unwrapped.harnesses[: None if IS_THOROUGH else 1]:
        record = run_episode(env, model, harness=str(harness))
        assert (record.score, record.steps[0].calls[0].status) == (0, "unknown_tool"), harness


@pytest.mark.parametrize("name", ["openclaw", "claude-code"])
def test_it_solves_a_task(make, tmp_path, name):
    env = make(register_program(Agent(name, program_of(name))), tasks=task_in(tmp_path))
    record, requests, _ = served(env, solver, harness=BASE)
    assert outcome(record) == (1, "answer", 2, "")
    seen = json.dumps(requests[-1]["messages"])
    assert json.dumps(PROMPT)[1:-1] in seen and "x-anthropic-billing-header" not in seen


def test_opencode_compacts_when_the_prompt_is_too_long(make, tmp_path):
    env = make(register_program(Agent("opencode", program_of("opencode"))), tasks=task_in(tmp_path))
    replies = iter([call("bash", {"command": ADD_ONE}), OVERFLOW, "A summary.", "Done."])
    record, _, _ = served(env, lambda _: next(replies), harness=BASE)
    assert [step.phase for step in record.steps] == ["act", "side", "act"]
    assert outcome(record) == (1, "answer", 2, "")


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


def test_codex_starts_a_sub_agent_through_a_renamed_tool_of_a_namespace(make, tmp_path):
    register_program(Agent("codex", program_of("codex")))
    env = make("HarnessUnseen-codex-v0", tasks=task_in(tmp_path))

    def child_id(observation):
        return re.findall(r"[0-9a-f]{8}(?:-[0-9a-f]+){4}", observation["messages"][-1]["content"])

    spawn = described("Spawn a sub-agent for", {"Initial plain-text task": "Child, add one."})
    parent = reader(spawn, described("Wait for agents", {"Agent ids": child_id}), "Done.")
    child = reader(shell(ADD_ONE), "Added.")

    def model(observation):
        is_parent = "Add one to the" in str(observation["messages"])
        return (parent if is_parent else child)(observation)

    record = run_episode(env, model, harness=env.unwrapped.harnesses[-1].name)
    assert outcome(record) == (1, "answer", 5, ""), record.detail
    assert sorted(step.segment for step in record.steps) == [0, 0, 0, 1, 1]
