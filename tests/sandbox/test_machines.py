"""The same work earns the same score on a busy machine, with any Python, and after a crash."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
import venv
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness_gym.envs import Runtime
from harness_gym.envs.sandbox import Sandboxes, diagnostics, factory
from harness_gym.envs.sandbox.checker_slots import checker_slot
from harness_gym.envs.sandbox.daemon import cores, processes
from harness_gym.envs.sandbox.layout import remove_abandoned_folders
from harness_space import UsageError
from support.processes import eventually
from support.sandboxes import local_only
from support.tasks import require_backend, write_task

TIMED_CHECKER = """\
import json, subprocess, sys
try:
    ran = subprocess.run([sys.executable, sys.argv[1] + "/work.py"], timeout=10).returncode == 0
except subprocess.TimeoutExpired:
    ran = False
print(json.dumps({"ran": ran}))
"""
ON_ONE_CORE = """
import os, sys, threading
from concurrent.futures import ThreadPoolExecutor
import gymnasium as gym, harness_gym
os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
envs = [gym.make("Harness-ClawGym-S0T0O0C0W0-v0", tasks=sys.argv[1]) for _ in range(24)]
graded, together = int(sys.argv[2]), threading.Barrier(24)
def play(number):
    env = envs[number]
    env.reset()
    work = "import time\\nwhile time.process_time() < 0.6: pass"
    spin = "" if number < graded else "; timeout 90 sh -c 'while :; do :; done' &"
    env.step(env.unwrapped.action_for("execute_bash", command=f"echo '{work}' > work.py{spin}"))
    together.wait()
    return env.step("Done.")[1] if number < graded else None
with ThreadPoolExecutor(24) as pool:
    print(sum(filter(None, pool.map(play, range(24)))))
for env in envs:
    env.close()
"""


@pytest.mark.heavy
@pytest.mark.parametrize("graded", [24, 1], ids=["all graded at once", "the rest still at work"])
def test_24_episodes_on_one_core_all_score_in_full(tmp_path, graded):
    task = write_task(tmp_path / "task", checker=TIMED_CHECKER)
    total = subprocess.check_output([sys.executable, "-c", ON_ONE_CORE, task, str(graded)])
    assert float(total) == graded


@pytest.mark.parametrize(("idle", "most"), [(lambda: 0, 1), (time.monotonic, 2)])
def test_checkers_take_turns_unless_their_cores_are_idle(monkeypatch, idle, most):
    monkeypatch.setattr(cores, "usable", lambda: [f"of-test-{os.getpid()}"])
    monkeypatch.setattr(cores, "idle_seconds", idle)
    at_work, counts = [], []

    def grade(_):
        with checker_slot():
            at_work.append(1)
            eventually(lambda: counts.append(len(at_work)) or 2 in counts, 0.6 if most == 1 else 30)
            at_work.pop()

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(grade, range(2)))
    assert max(counts) == most


@local_only
def test_a_conda_python_finds_its_time_zones(open_box, tmp_path):
    venv.create(tmp_path, symlinks=True)
    (tmp_path / "conda-meta").mkdir()
    (tmp_path / "share/zoneinfo/Europe").mkdir(parents=True)
    shutil.copy("/usr/share/zoneinfo/Europe/Paris", tmp_path / "share/zoneinfo/Europe")
    code = (
        "import sys, zoneinfo; zoneinfo.reset_tzpath([sys.prefix + '/share/zoneinfo']); "
        "print(zoneinfo.ZoneInfo('Europe/Paris'))"
    )
    box = open_box(python=str(tmp_path / "bin/python"))
    assert box.shell.run_python(code).output == "Europe/Paris\n"


@pytest.mark.heavy
@local_only
def test_office_files_and_virtual_environments_work(box):
    pytest.importorskip("openpyxl")
    script = (
        "python -c 'import openpyxl; openpyxl.Workbook().save(\"a.xlsx\")' && "
        "python -m venv env && env/bin/pip list --disable-pip-version-check"
    )
    result = box.shell.run(script, seconds=300)
    assert (result.exit_code, "pip " in result.output) == (0, True), result.output


def test_users_can_share_folders_with_every_sandbox(open_box, tmp_path, monkeypatch):
    tmp_path.chmod(0o755)
    (tmp_path / "module").write_text("loaded")
    monkeypatch.setenv("HARNESS_GYM_SHARED", str(tmp_path))
    box = open_box()
    assert box.shell.run(f"cat {tmp_path}/module").output == "loaded"
    assert box.shell.run(f"echo x > {tmp_path}/module").exit_code
    monkeypatch.setenv("HARNESS_GYM_SHARED", f"{tmp_path}:{tmp_path}/typo")
    with pytest.raises(UsageError, match=r"HARNESS_GYM_SHARED has .*typo"):
        open_box()


@local_only
def test_only_shared_folders_stay_on_the_library_path(open_box, tmp_path, monkeypatch):
    (tmp_path / "lib").mkdir()
    monkeypatch.setenv("LD_LIBRARY_PATH", f"{tmp_path}/lib:{tmp_path}")
    output = open_box(shared=[tmp_path / "lib"]).shell.run("echo $LD_LIBRARY_PATH").output
    assert output == f"{tmp_path}/lib\n"


KILLED_AT_ONCE = """
import os, sys
from harness_gym.envs import Runtime
from harness_gym.envs.sandbox import Sandboxes, layout
sandboxes = Sandboxes(Runtime())
layout.lock_folder = lambda folder, **_: (print(folder, flush=True), sys.stdin.read())
sandboxes.open()
"""


@pytest.mark.parametrize("daemon_too", [False, True])
def test_a_folder_goes_even_if_its_owner_is_killed_as_it_is_made(tmp_path, monkeypatch, daemon_too):
    require_backend("bubblewrap")
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(factory, "_proven", set())
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", KILLED_AT_ONCE], **pipes) as owner:
        folder = Path(owner.stdout.readline().strip())
        assert folder.is_dir()
        for helper in processes.descendants(owner.pid) * daemon_too:
            os.kill(helper.pid, 9)
        owner.kill()
    if daemon_too:
        assert folder.is_dir()
        Sandboxes(Runtime()).close()
    assert eventually(lambda: not folder.exists())


@local_only
def test_folders_in_use_and_those_of_others_are_left(open_box, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    (tmp_path / "hg-example").mkdir(0o700)
    box = open_box()
    box.shell.run("touch work")
    remove_abandoned_folders()
    assert box.shell.run("ls").output == "work\n"
    assert (tmp_path / "hg-example").is_dir()


def test_each_usual_obstacle_has_its_fix(tmp_path, monkeypatch):
    def advice():
        return " ".join(diagnostics.fixes(["bubblewrap: no permission"]))

    monkeypatch.setattr(diagnostics, "_APPARMOR_SWITCH", tmp_path / "switch")
    monkeypatch.setattr(diagnostics, "_CONTAINER_MARKS", [tmp_path / "dockerenv"])
    monkeypatch.delenv("SLURM_JOB_ID", raising=False)
    words = ("/etc/apparmor.d/bwrap", "seccomp=unconfined", "Slurm")
    assert not any(word in advice() for word in words)
    (tmp_path / "switch").write_text("1\n")
    (tmp_path / "dockerenv").touch()
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    assert all(word in advice() for word in words)
