"""The shell of the Harbor agent, over one-off commands that run in a temporary folder here."""

import subprocess

import pytest

from harness_gym.envs import Limits
from harness_gym.envs.harbor.remote import RemoteHost
from harness_gym.envs.harbor.workdir import Workdir
from harness_gym.envs.sandbox.container.files import CommandFiles
from harness_gym.envs.sandbox.shell import Shell


@pytest.fixture
def host(tmp_path):
    def execute(script):
        done = subprocess.run(["bash", "-c", script], cwd=tmp_path, capture_output=True, text=True)
        return done.returncode, done.stdout

    return RemoteHost(execute, Workdir(str(tmp_path), "", False))


@pytest.fixture
def shell(host):
    made = Shell(host, Limits(flood_bytes=2**23, output_chars=400))
    yield made
    made.stop()


def test_it_keeps_its_folder_variables_and_jobs(shell, tmp_path):
    assert shell.run("mkdir a; cd a; x='é \"'; sleep 30 &").output == ""
    result = shell.run('echo "$PWD $x"; jobs -p | wc -l; false')
    assert (result.output, result.exit_code) == (f'{tmp_path}/a é "\n1\n[exit code 1]', 1)
    assert shell.run("cd /root/.openclaw/workspace; pwd").output == f"{tmp_path}\n"


def test_it_is_replaced_after_an_exit_a_time_out_or_a_flood(shell):
    assert "ended with exit code 3" in shell.run("exit 3").output
    assert shell.run("echo begun; sleep 30", 1).output.startswith("begun\n[stopped: it timed out")
    assert "printed more than 8 MiB" in shell.run("yes | head -c 20000000; sleep 30").output
    assert shell.run("echo well").output == "well\n"


def test_long_commands_files_and_output_get_through(shell, host):
    text = "it's é\n" * 30_000
    CommandFiles(host.execute).write("long", text)
    assert CommandFiles(host.execute).read("long", 2**20) == text
    assert shell.run(f"cmp long - <<'END'\n{text}END").exit_code == 0
    output = shell.run("seq 400000").output
    assert output.startswith("1\n2\n")
    assert output.endswith("399999\n400000\n")
