"""The examples of `docs/own-agent.md`, as a new user would run them, with a scripted model."""

import json
import os
import re
import shlex
import subprocess
import sys

from support.chat import call
from support.cli import harness_gym
from support.model_server import ModelServer
from support.pages import examples

PAGE = "docs/own-agent.md"


def needs_the_second_paragraph(request):
    system, task, *rest = request["messages"]
    if rest or not request.get("tools"):
        return "Done."
    prefix = "A-" if "A-" in system["content"] else ""
    return call("refund", {"order_id": prefix + re.search(r"\d+", task["content"])[0]})


def test_the_one_import_reaches_ablate():
    code = "import harness_gym; harness_gym.evaluation.ablate; assert not hasattr(harness_gym, 'x')"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_from_nothing_to_a_report_in_15_lines(tmp_path):
    program, command = examples(PAGE)[1], examples(PAGE, "sh")[0]
    assert len([line for line in (program + command).splitlines() if line]) <= 15
    (tmp_path / "my_agent.py").write_text(program)
    (tmp_path / "prompt.md").write_text("Be naïve.\n\nOrder ids start with A-.\n", "utf-8")
    rows = "".join(f"Refund order {number}.,A-{number}\n" for number in range(30))
    (tmp_path / "tasks.csv").write_text(f"prompt,order\n{rows}")

    with ModelServer(needs_the_second_paragraph, model="my-model") as server:
        command = command.replace("http://127.0.0.1:8000/v1", server.url).replace("700", "150")
        words = shlex.split(command.replace("\\\n", ""))[1:]
        run = harness_gym(*words, "--json", cwd=tmp_path)
        assert run.returncode == 0, run.stderr
        needed = [part["name"] for part in json.loads(run.stdout)["parts"] if part["significant"]]
        assert sorted(needed) == ["paragraph 2", "refund"]
        assert (tmp_path / "runs/mine/report.html").is_file()

        (tmp_path / "my_agent.py").write_text(program.replace("state ==", "state !="))
        assert "my_agent.py, the score" in harness_gym(*words, cwd=tmp_path).stderr
        words.append("--keep-scores")
        again = harness_gym(*words, cwd=tmp_path, env={**os.environ, "PYTHONIOENCODING": "ascii"})
    assert "Be na\\xefve." in again.stdout
    assert "This result is mixed" in again.stdout
