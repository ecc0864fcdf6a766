"""The examples run as they are, and the tutorials' commands print what their pages say."""

import html
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.pages import examples
from support.tasks import PROJECT

EXAMPLES = PROJECT / "examples"
EXPECTED = {
    "two_harnesses.py": r"reward: 1\.0.*reward: 1\.0",
    "own_component.py": r"729 harnesses.*Write your messages in French",
    "diagnose_a_script.py": r"Score: 0\.77\n[^\n]* under O2 [^\n]*\nOpen",
    "ablate_a_script.py": r"paragraph 2: \+0\.00, no effect found\nparagraph 3: -0\.\d+, needed",
}


def run(command, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = {**os.environ, "PATH": path}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def report_named_in(page):
    (report,) = re.findall(r"Open `(.*?)`", (PROJECT / page).read_text())
    return report


@pytest.mark.parametrize("name", EXPECTED)
def test_an_example_runs(name, tmp_path):
    printed = run([sys.executable, EXAMPLES / name], tmp_path)
    assert re.search(EXPECTED[name], printed, re.DOTALL), printed
    for report in re.findall(r"^Open (.*)", printed, re.M):
        assert (tmp_path / report).is_file()


def test_every_example_is_listed_and_run():
    files = {path.name for path in EXAMPLES.glob("*.*")} - {"README.md"}
    assert set(re.findall(r"\]\((\w+\.\w+)\)", (EXAMPLES / "README.md").read_text())) == files
    used_by_tutorials = {"refunds.py", "scripted_server.py", "shop_agent.py", "shop_env.py"}
    assert {name for name in files if name.endswith(".py")} == {*EXPECTED, *used_by_tutorials}


def test_the_picture_of_two_harnesses_quotes_their_episodes(tmp_path):
    printed = run([sys.executable, EXAMPLES / "two_harnesses.py"], tmp_path)
    printed = " ".join(printed.replace('\\"', '"').split())
    lines = re.findall(r'"seen"[^>]*>(.*)</text>', (PROJECT / "docs/two-harnesses.svg").read_text())
    quotes = [part.strip() for line in lines for part in html.unescape(line).split("…")]
    assert len(quotes) > 10
    assert [quote for quote in quotes if quote not in printed] == []


def test_the_ablation_tutorial_quotes_its_example():
    source = "".join(file.read_text() for file in EXAMPLES.glob("shop_*.py"))
    quoted = examples("docs/tutorials/ablate.md")
    assert quoted and all(block in source for block in quoted)


@pytest.fixture(scope="module")
def scripted_server():
    command = [sys.executable, EXAMPLES / "scripted_server.py", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        yield server.stdout.readline().split()[-1]
        server.terminate()


@pytest.mark.heavy
@pytest.mark.parametrize("name", ["diagnose", "ablate"])
def test_a_tutorial_ends_in_its_report(name, scripted_server, tmp_path):
    if name == "ablate":
        pytest.importorskip("pydantic_ai")
    page = f"docs/tutorials/{name}.md"
    shutil.copytree(EXAMPLES, tmp_path / "examples")
    steps = "".join(examples(page, "sh")).replace("http://127.0.0.1:8000/v1", scripted_server)
    printed = " ".join(run(["bash", "-ec", steps], tmp_path).split())
    (output,) = examples(page, "text")
    assert [line for line in output.splitlines() if " ".join(line.split()) not in printed] == []
    assert (tmp_path / report_named_in(page)).is_file()


@pytest.mark.heavy
def test_the_training_tutorial_ends_in_its_report(tmp_path):
    pytest.importorskip("trl")
    from support.tiny_model import save_tiny_model

    page = "docs/tutorials/train.md"
    # The tiny model has a token for each byte.
    model = save_tiny_model(tmp_path / "model")
    tiny = "--steps 1 tokens.prompt=12000 tokens.reply=2 lora.modules=null settings.bf16=false"
    steps = "".join(examples(page, "sh"))
    for real, small in {
        "HuggingFaceTB/SmolLM2-135M-Instruct": model,
        "--steps 60": f"--model {model} {tiny}",
        "--steps 3": f"{tiny} rollouts=2",
        "--max-tokens 48": "--max-tokens 2",
        "--budget 42": "--budget 7",
    }.items():
        assert real in steps
        steps = steps.replace(real, small)
    run(["bash", "-ec", steps], tmp_path)
    assert (tmp_path / report_named_in(page)).is_file()
